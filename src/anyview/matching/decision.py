"""Which of a search's fits to believe, how far, and why not."""

from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import expit, logit

from anyview.matching.attempts import Attempts, Step
from anyview.matching.geometry.fit import Fit, without_passers_by
from anyview.matching.geometry.fitting import Found, pooled
from anyview.matching.verdict.candidates import Candidate
from anyview.matching.verdict.model import Doubt, LogOdds, overall, weigh

MIN_INLIERS = 15  # what COLMAP asks of a pair
_VERIFIED = float(logit(0.9))
_SETTLED = float(logit(0.97))  # past which looking further would hardly change the answer
_POOLED = float(logit(0.75))  # for a fit to lend its matches to the best one
_AMPLE_SUPPORT = 20  # inliers that the descriptor found
_AMPLE_CONFIRMED = 140  # matches that make a fit precise enough
_AMPLE_BLOCKS = 50  # likewise, between sensors
_ON_AN_OVERLAY = "the pictures share only something laid over them, such as a caption, logo or border"
_ONLY_ALIKE = "parts of the pictures look alike, but too much differs that would have to be the same"
_REASONS: dict[Doubt, str] = {
    "lookalike": _ONLY_ALIKE,
    "twin": _ONLY_ALIKE,
    "deformation": "parts of the pictures look alike, as two faces do, but their shapes differ",
    "rival": "parts of the pictures look alike, as rows of windows do, and the pair is ambiguous: "
    "two different geometries fit about as well",
    "badge": _ON_AN_OVERLAY,
    "watermark": _ON_AN_OVERLAY,
}


class Outcome(NamedTuple):
    fit: Fit | None  # to image 1 flipped left to right, if `mirrored`
    mirrored: bool
    confidence: float
    reason: str | None  # why there is no fit
    used: tuple[Step, ...]
    candidates: list[Candidate]


class Judged(NamedTuple):
    candidate: Candidate
    odds: LogOdds

    @property
    def log_odds(self) -> float:
        return overall(self.odds)


def judge(candidates: Sequence[Candidate]) -> list[Judged]:
    return list(map(Judged, candidates, weigh(candidates)))


def best_of(judged: Sequence[Judged]) -> Judged | None:
    """The likeliest fit or, among those that are believed, the one with the most inliers."""
    return max(
        (one for one in judged if len(one.candidate.found.fit.inliers) >= MIN_INLIERS),
        key=lambda one: (min(one.log_odds, _VERIFIED), len(one.candidate.found.fit.inliers)),
        default=None,
    )


def _is_ample(found: Found) -> bool:
    """Whether a fit has matches enough to be precise. Those that grew from a few seeds cover too little."""
    has_grown = found.confirmed >= _AMPLE_CONFIRMED and found.is_support.sum() >= _AMPLE_SUPPORT
    return bool(has_grown or found.blocks >= _AMPLE_BLOCKS)


def is_settled(candidates: Sequence[Candidate]) -> bool:
    """Whether a fit is both sure and precise."""
    if not any(_is_ample(one.found) for one in candidates):
        return False
    return any(one.log_odds >= _SETTLED and _is_ample(one.candidate.found) for one in judge(candidates))


def decide(attempts: Attempts) -> Outcome:
    judged, trail = judge(attempts.candidates), (tuple(attempts.used), attempts.candidates)
    best = best_of(judged)
    confidence = 0.0 if best is None else float(expit(best.log_odds))
    if best is None or best.log_odds < _VERIFIED:
        return Outcome(None, False, confidence, _reason(attempts, best), *trail)
    chosen = best.candidate
    others = [
        one.candidate.found
        for one in judged
        if one is not best and one.candidate.mirrored == chosen.mirrored and one.log_odds > _POOLED
    ]
    fit = without_passers_by(
        pooled(chosen.found, others, attempts.seed), chosen.found.tolerance, attempts.seed
    )
    return Outcome(fit, chosen.mirrored, confidence, None, *trail)


def _reason(attempts: Attempts, best: Judged | None) -> str:
    for name, features in zip(("first", "second"), attempts.features, strict=True):
        if len(features.strongest(MIN_INLIERS).points) < MIN_INLIERS:
            return f"the {name} picture has too little detail to match"
    if (
        best is not None
        and (doubt := min(best.odds, key=best.odds.__getitem__)) != "chance"
        and best.odds["chance"] > 0
    ):
        return _REASONS[doubt]
    if attempts.overlay is not None:
        return _ON_AN_OVERLAY
    if best is not None and best.log_odds > 0:
        return "some matches agree on a geometry, but too few to rule out chance"
    return "no more matches agree on a geometry than between unrelated pictures"
