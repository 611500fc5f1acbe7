"""Looking for an overlap: the cheapest way first, and dearer ones while the evidence is weak."""

from collections.abc import Callable, Sequence

import numpy as np

from anyview.matching import decision
from anyview.matching.attempts import Attempts
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.matches import Matches
from anyview.matching.options import DEFAULT_KEYPOINTS, MatchOptions
from anyview.matching.tentative.hypotheses import find_hypotheses
from anyview.matching.tentative.nearest import match_nearest
from anyview.matching.verdict.candidates import Candidate
from anyview.threads import at_once

StopRule = Callable[[Sequence[Candidate]], bool]

_MIN_WIDE_KEYPOINTS = 2048  # in the second attempt
_PIXELS_PER_WIDE_KEYPOINT = 190  # a larger image gets more
_MAX_HYPOTHESES = 3  # that are followed by guided matching
_MIN_HYPOTHESIS_MATCHES = 6  # for one to be worth it; chance gives up to about 8
_NO_MIRROR_SHARE = 0.4  # of the keypoints match directly: symmetric details alone give fewer
_MIRROR_PROBES = 192  # keypoints that are described flipped
_HARD_PAIR_MATCHES = 25  # with fewer direct matches, a mirror image would be a hard pair too
_HARD_PAIR_MIRROR_PROBES = 512
_MIN_MIRROR_MATCHES = 9  # among the probes; chance seldom gives more
_MIN_MIRROR_ODDS = 3.0  # over those of the direct matches, for the flipped image to be searched too


def search(
    features0: LazyFeatures,
    features1: LazyFeatures,
    limits: tuple[int, int],
    options: MatchOptions,
    seed: int,
    is_settled: StopRule = decision.is_settled,
) -> decision.Outcome:
    """The best geometry that the evidence bears out, from at most `limits` keypoints in each view.

    `is_settled` says when to look no further. Fitting the verdict's model needs a rule without that model.
    """
    direct = Attempts((features0, features1), seed)
    wants_all = max(limits) > DEFAULT_KEYPOINTS  # whoever extracts more than the default wants them used
    counts = limits if wants_all else _at_most(limits, options.first_keypoints)
    consistent = direct.consistent(direct.match(counts))
    sides, mirrored, probed = [direct], direct.mirrored(), _at_most(counts, options.first_keypoints)

    # Verifying often leaves a core idle, which the mirror's probe can use.
    _, mirror_odds = at_once(
        lambda: direct.verify(consistent, counts, options.first_growth),
        lambda: _mirror_odds(direct, mirrored, probed, consistent) if options.tries_mirror else 0,
    )
    if mirror_odds > _MIN_MIRROR_ODDS:
        mirrored.verify(mirrored.consistent(mirrored.match(counts)), counts, options.first_growth)
        sides.append(mirrored)

    def is_done() -> bool:
        return not options.escalates or (not options.exhaustive and is_settled(direct.candidates))

    counts = limits if wants_all or options.exhaustive else _affordable(direct, limits)
    for attempts in sides:
        if not is_done():
            _escalate(attempts, counts, options, is_done)
    return decision.decide(direct)


def _at_most(counts: tuple[int, int], limit: int) -> tuple[int, int]:
    return min(counts[0], limit), min(counts[1], limit)


def _affordable(attempts: Attempts, limits: tuple[int, int]) -> tuple[int, int]:
    count0, count1 = (
        max(_MIN_WIDE_KEYPOINTS, image.pixels.size // _PIXELS_PER_WIDE_KEYPOINT) for image in attempts.images
    )
    return min(limits[0], count0), min(limits[1], count1)


def _mirror_odds(direct: Attempts, mirrored: Attempts, counts: tuple[int, int], matches: Matches) -> float:
    """The odds that image 1's strongest keypoints match flipped, over their odds in `matches`."""
    if len(matches) > _NO_MIRROR_SHARE * min(counts):
        return 0
    probes = _HARD_PAIR_MIRROR_PROBES if len(matches) < _HARD_PAIR_MATCHES else _MIRROR_PROBES
    points = direct.features[1].strongest(min(counts[1], probes)).points
    as_they_are = np.isin(matches.points1 @ (1, 1j), points @ (1, 1j)).sum()
    flipped = len(mirrored.consistent(mirrored.match((counts[0], len(points)))))
    if flipped < _MIN_MIRROR_MATCHES:
        return 0
    return flipped * (len(points) - as_they_are) / max(as_they_are * (len(points) - flipped), 1)


def _escalate(
    attempts: Attempts, counts: tuple[int, int], options: MatchOptions, is_done: Callable[[], bool]
) -> None:
    attempts.used["more keypoints"] = None
    upright = attempts.match(counts)
    consistent = attempts.consistent(upright)
    attempts.verify(consistent, counts, options.growth)
    for tilts in options.tilts:
        if is_done() or (tilts.hint and not _hypotheses(consistent, tilts.hint)):
            break
        slanted = match_nearest(*attempts.tilted(_at_most(counts, tilts.upright), tilts))
        consistent = attempts.consistent(upright + slanted)
        if _hypotheses(consistent, _MIN_HYPOTHESIS_MATCHES):
            attempts.verify(consistent, counts, options.growth)
    if is_done():
        return
    for hypothesis in _hypotheses(consistent, _MIN_HYPOTHESIS_MATCHES):
        guided = attempts.consistent(attempts.guided(hypothesis, counts))
        attempts.verify(consistent, counts, options.growth, guided)
        if is_done():
            return


def _hypotheses(consistent: Matches, fewest: int) -> list[Matches]:
    return [one for one in find_hypotheses(consistent, _MAX_HYPOTHESES) if len(one) >= fewest]
