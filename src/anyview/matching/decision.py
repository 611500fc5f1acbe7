"""Which of a search's fits to believe, how far, and why not."""

from typing import NamedTuple

from scipy.special import expit

from anyview.matching.attempts import Attempts, Candidate, Step
from anyview.matching.geometry.evidence import pooled
from anyview.matching.geometry.fit import Fit, without_passers_by


class Outcome(NamedTuple):
    fit: Fit | None  # to image 1 flipped left to right, if `mirrored`
    mirrored: bool
    confidence: float
    reason: str | None  # why there is no fit
    used: tuple[Step, ...]
    candidates: list[Candidate]
    best: Candidate | None


def _is_doubtful_mirror(attempts: Attempts, candidate: Candidate) -> bool:
    return candidate.mirrored and candidate.terms["share alike"] < attempts.options.mirror.clean


def _log_odds(attempts: Attempts, candidate: Candidate | None) -> float:
    if candidate is None:
        return -float("inf")
    return attempts.odds(candidate).both - attempts.options.mirror.penalty * _is_doubtful_mirror(
        attempts, candidate
    )


def _best(attempts: Attempts) -> Candidate | None:
    """Among fits that are believed, extent decides: a shift along a row of windows can be believed too."""
    options = attempts.options.decision

    def merit(one: Candidate) -> tuple[float, float]:
        size = len(one.evidence.fit.inliers) + options.support_worth * one.evidence.support
        handicap = attempts.options.mirror.advantage if _is_doubtful_mirror(attempts, one) else 1
        return min(_log_odds(attempts, one), options.verified), size / handicap

    enough = (one for one in attempts.candidates if len(one.evidence.fit.inliers) >= options.min_inliers)
    return max(enough, key=merit, default=None)


def is_verified(attempts: Attempts) -> bool:
    return _log_odds(attempts, _best(attempts)) >= attempts.options.decision.verified


def is_settled(attempts: Attempts) -> bool:
    """Whether a fit is sure, and has matches enough to be precise."""
    best, options = _best(attempts), attempts.options.decision
    if attempts.options.exhaustive or best is None or _log_odds(attempts, best) < options.settled:
        return False
    if _is_doubtful_mirror(attempts, best) and not attempts.is_mirrored:
        return False
    return best.evidence.confirmed >= options.ample[0] or best.evidence.blocks >= options.ample[1]


def decide(attempts: Attempts) -> Outcome:
    best = _best(attempts)
    odds, trail = _log_odds(attempts, best), (tuple(attempts.used), attempts.candidates, best)
    if best is None or odds < attempts.options.decision.verified:
        return Outcome(None, False, float(expit(odds)), _reason(attempts, odds), *trail)
    others = [
        one.evidence for one in attempts.candidates if one is not best and one.mirrored == best.mirrored
    ]
    fit = pooled(best.evidence, others, attempts.seed, attempts.options.geometry)
    fit = without_passers_by(fit, best.evidence.tolerance, attempts.seed, attempts.options.geometry)
    return Outcome(fit, best.mirrored, float(expit(odds)), None, *trail)


def _reason(attempts: Attempts, log_odds: float) -> str:
    options = attempts.options.decision
    for name, features in zip(("first", "second"), attempts.features, strict=True):
        if len(features.strongest(options.min_inliers).points) < options.min_inliers:
            return f"the {name} picture has too little detail to match"
    rivalled = (one for one in attempts.candidates if one.evidence.agreement.rivals >= options.min_inliers)
    if any(attempts.odds(one).beyond_lookalike < options.verified for one in rivalled):
        return "parts of the pictures look alike, but too much differs that would have to be the same"
    if attempts.overlays:
        return "the pictures share only something laid over them, such as a caption, logo or border"
    if log_odds > 0:
        return "some matches agree on a geometry, but too few to rule out chance"
    return "no more matches agree on a geometry than between unrelated pictures"
