"""Fitting the verdict's model to searched pairs: weighted logistic regression, with each weight's sign fixed.

Real scenes are untidier than simulated ones, and must not meet a weight whose sign only suits the simulation.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import torch
from simulation.searches import Searched

from anyview.matching.decision import MIN_INLIERS, judge
from anyview.matching.verdict.candidates import Candidate
from anyview.matching.verdict.model import overall
from anyview.matching.verdict.rivalry import Case, cases_of


class Part(NamedTuple):
    units: int
    raising: tuple[str, ...]
    lowering: tuple[str, ...] = ()


_PIXELS = "cells alike", "share alike", "mean correlation"
PARTS = {
    "chance": Part(
        4,
        (
            *("explained", "explained weight", "share explained", "distinctness", "corroborated"),
            *("confirmed", "strongly confirmed", "blocks", "places", *_PIXELS),
            *("keypoints won", "free probes won", "share won", "extent", "foreshortening"),
        ),
        ("guided", "mirrored", "overlay", "keypoints", "affine misfit"),
    ),
    "lookalike": Part(
        4,
        (
            *("explained weight", "share explained", "corroborated", *_PIXELS, "share won", "margin"),
            *("coverage", "extent", "foreshortening", "bending"),
        ),
        ("displaced", "cosine elsewhere", "mirrored", "contradicted", "affine misfit", "likeness"),
    ),
    "badge": Part(
        3,
        (
            *("not one shift", "rest agrees", "unmoved", "extent", "coverage", "bending"),
            *("explained", "share explained", "share alike", "share won", "margin"),
        ),
        ("overlay", "displaced", "likeness"),
    ),
    "watermark": Part(
        2,
        ("turned", *_PIXELS, "share won", "margin", "explained", "coverage", "blocks"),
        ("overlay", "displaced"),
    ),
    "merit": Part(
        1,
        (
            *("explained weight", "share explained", "corroborated", "confirmed"),
            *("cells alike", "mean correlation", "keypoints won", "margin", "coverage"),
        ),
        ("mirrored", "affine misfit"),
    ),
    "contest": Part(1, ("share disputed", "extent disputed", "share lost")),
}
# These are fitted afterwards, with the others held, on pairs among which close lookalikes are far commoner.
LATER_PARTS = {
    "deformation": Part(
        1, ("confirmed", "places", "blocks", "cells alike", "share alike"), ("affine misfit",)
    ),
    "twin": PARTS["lookalike"]._replace(units=1),
}
_GATES = (
    "not one shift",
    "rest agrees",
    "turned",
)  # which say whether a doubt arises at all, and bear no ridge penalty
# How much each fit counts. The simulated scenes repeat themselves far more than users' do, so their false
# fits count for little, and users' hard pairs are more often ones of night, season or sensor. Most pairs of a
# collection are unrelated, and a still camera must not be refused.
_WEIGHT_OF_KIND = {
    "unrelated": 2,
    "shared_overlay": 5,
    "shared_logo": 6,
    "other_page": 2,
    "other_face": 1,
    "other_sensor": 1,
    "other_tiles": 0.2,
}
_WEIGHT_OF_OTHER_FALSE = 0.04
_LATER_WEIGHT_OF_OTHER_FALSE = 0.3
_WEIGHT_OF_FALSE_MIRROR = 20  # symmetric things are common, and mirror images are rare
_WEIGHT_OF_RIVALLED = 0.8  # a false fit that looks true, but has a rival: these teach the model ambiguity
_RIVALLED_SHARE = 0.5  # of its probes are disputed
_LOOKS_TRUE_SHARE = 0.5  # of its probes are won
_WEIGHT_OF_TRUE = {
    **dict.fromkeys(("still", "bracket", "tiles", "same_page", "moved_under_overlay"), 6),
    **dict.fromkeys(("season", "sensor", "facade_at_night", "studded_object"), 3),
    **dict.fromkeys(("room", "viewpoint", "slant"), 2),
}
_FALSE_SHARE = 0.2  # of a fit's inliers are right, or fewer
_TRUE_SHARE = 0.45  # or more; a fit in between is partly both
_MIN_GATE_WEIGHT = 2.5  # standardised; a weaker gate would let its doubt do the work of the others
_RIDGE = 1e-4
_STEPS = 600
_LATER_STEPS = 2000
_LEARNING_RATE = 0.08


class Samples(NamedTuple):
    """Every candidate, at every point at which its search could have ended."""

    terms: list[dict[str, float]]
    truths: torch.Tensor
    weights: torch.Tensor
    contests: list[dict[str, float]]
    contestants: torch.Tensor  # (contests, 2) the rows of a candidate and of its rival


def _weight(
    pair: Searched, candidate: Candidate, share_right: float, case: Case, other_false: float
) -> float:
    if pair.kind in _WEIGHT_OF_KIND:
        return _WEIGHT_OF_KIND[pair.kind]
    if share_right > _FALSE_SHARE:
        return _WEIGHT_OF_TRUE.get(pair.kind, 1)
    if candidate.mirrored:
        return _WEIGHT_OF_FALSE_MIRROR
    is_rivalled = any(terms["share disputed"] > _RIVALLED_SHARE for terms in case.rivals.values())
    return _WEIGHT_OF_RIVALLED if is_rivalled and case.terms["share won"] > _LOOKS_TRUE_SHARE else other_false


def samples_of(pairs: list[Searched], other_false: float = _WEIGHT_OF_OTHER_FALSE) -> Samples:
    terms, truths, weights, contests, contestants = [], [], [], [], []
    for pair in pairs:
        for stop in pair.stops:
            first_row = len(terms)
            for case, candidate, share in zip(
                cases_of(pair.candidates[:stop]), pair.candidates, pair.shares_right, strict=False
            ):
                has_enough = len(candidate.found.fit.inliers) >= MIN_INLIERS
                # A pair's many samples are far from independent, and share their weight.
                weight = _weight(pair, candidate, share, case, other_false) * has_enough
                weights.append(weight / len(pair.stops) ** 0.7 / stop**0.5)
                truths.append(np.interp(share, (_FALSE_SHARE, _TRUE_SHARE), (0, 1)))
                contests += case.rivals.values()
                contestants += [(len(terms), first_row + rival) for rival in case.rivals]
                terms.append(case.terms)
    return Samples(terms, torch.tensor(truths), torch.tensor(weights), contests, torch.tensor(contestants))


class _Units:
    """One part of the model. Its terms are standardised and signed, so that all its weights are positive."""

    def __init__(self, part: Part, rows: list[dict[str, float]], generator: torch.Generator) -> None:
        self.names = [*part.raising, *part.lowering]
        values = torch.tensor(
            [[float(row[name]) for name in self.names] for row in rows], dtype=torch.float64
        )
        signs = torch.tensor([1] * len(part.raising) + [-1] * len(part.lowering))
        self.means, self.scales = values.mean(0), signs / values.std(0)
        self.values = (values - self.means) * self.scales
        self.is_gate = torch.tensor([name in _GATES for name in self.names])[:, None]
        random = {"generator": generator, "dtype": torch.float64}
        self.weights = (
            0.3 * torch.rand(len(self.names), part.units, **random) + 3 * self.is_gate
        ).requires_grad_()
        self.biases = (2 + 0.5 * torch.randn(part.units, **random) + 8 * self.is_gate.any()).requires_grad_()

    def log_odds(self) -> torch.Tensor:
        return torch.logsumexp(self.values @ self.weights + self.biases, 1)

    def coefficients(self) -> list[dict[str, float]]:
        weights = self.weights.detach() * self.scales[:, None]
        rows = torch.vstack([self.biases.detach() - self.means @ weights, weights]).T.tolist()
        named = (zip(["constant", *self.names], row, strict=True) for row in rows)
        return [{name: round(weight, 3) for name, weight in unit if round(weight, 3)} for unit in named]


def _optimiser(parts: Collection[_Units]) -> torch.optim.Adam:
    return torch.optim.Adam([one for part in parts for one in (part.weights, part.biases)], _LEARNING_RATE)


def _descend(
    optimiser: torch.optim.Adam, parts: Collection[_Units], log_odds: torch.Tensor, samples: Samples
) -> None:
    """Take one step down the cross-entropy, and put the weights back within their bounds."""
    losses = torch.nn.functional.binary_cross_entropy_with_logits(log_odds, samples.truths, reduction="none")
    ridge = sum((part.weights**2 * ~part.is_gate).sum() for part in parts)
    optimiser.zero_grad()
    ((samples.weights * losses).sum() / samples.weights.sum() + _RIDGE * ridge).backward()
    optimiser.step()
    for part in parts:
        part.weights.data.clamp_(min=_MIN_GATE_WEIGHT * part.is_gate.double())


def fit_model(samples: Samples) -> dict[str, list[dict[str, float]]]:
    """Minimise the cross-entropy by projected Adam, on one thread, so that a second run gives the same."""
    torch.set_num_threads(1)
    generator = torch.Generator().manual_seed(0)
    parts = {
        name: _Units(part, samples.contests if name == "contest" else samples.terms, generator)
        for name, part in PARTS.items()
    }
    parts["contest"].biases.data -= 7  # at first, no rival is a threat
    optimiser = _optimiser(parts.values())
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _STEPS)
    own, rival = samples.contestants.T
    for _ in range(_STEPS):
        odds = {name: part.log_odds() for name, part in parts.items()}
        merits, contests = odds.pop("merit"), odds.pop("contest")
        threats = torch.full_like(merits, -50).scatter_reduce(
            0, own, merits[rival] - merits[own] + contests, "amax"
        )
        log_odds = -torch.logsumexp(torch.stack([threats, *(-values for values in odds.values())]), 0)
        _descend(optimiser, parts.values(), log_odds, samples)
        schedule.step()
    return {name: part.coefficients() for name, part in parts.items()}


def fit_later_doubts(pairs: list[Searched]) -> dict[str, list[dict[str, float]]]:
    """Fit `LATER_PARTS`, given the odds that the loaded model gives against the other doubts."""
    samples, generator = samples_of(pairs, _LATER_WEIGHT_OF_OTHER_FALSE), torch.Generator().manual_seed(0)
    others = torch.tensor(
        [
            overall({doubt: odds for doubt, odds in one.odds.items() if doubt not in LATER_PARTS})
            for pair in pairs
            for stop in pair.stops
            for one in judge(pair.candidates[:stop])
        ]
    )
    parts = {name: _Units(part, samples.terms, generator) for name, part in LATER_PARTS.items()}
    optimiser = _optimiser(parts.values())
    for _ in range(_LATER_STEPS):
        against = [-others, *(-part.log_odds() for part in parts.values())]
        _descend(optimiser, parts.values(), -torch.logsumexp(torch.stack(against), 0), samples)
    return {name: part.coefficients() for name, part in parts.items()}
