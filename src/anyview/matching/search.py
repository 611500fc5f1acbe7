"""Looking for an overlap: the cheapest way first, and dearer ones while the evidence is weak."""

import numpy as np

from anyview.matching.attempts import Attempts
from anyview.matching.decision import Outcome, decide, is_settled, is_verified
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.matches import Matches
from anyview.matching.options import DEFAULT_KEYPOINTS, MatchOptions
from anyview.matching.tentative.hypotheses import find_hypotheses
from anyview.threads import at_once


def search(
    features0: LazyFeatures,
    features1: LazyFeatures,
    limits: tuple[int, int],
    options: MatchOptions,
    seed: int,
) -> Outcome:
    """The best geometry that the evidence bears out, from at most `limits` keypoints in each view."""
    direct = Attempts((features0, features1), options, seed)
    wants_all = max(limits) > DEFAULT_KEYPOINTS  # whoever extracts more than the default wants them used
    counts = limits if wants_all else _at_most(limits, options.first_keypoints)
    consistent = direct.consistent(direct.match(direct.strongest(counts)))
    sides, mirrored, probed = [direct], direct.mirrored(), _at_most(counts, options.first_keypoints)

    # Verifying often leaves a core idle, which the mirror's probe can use.
    _, mirror_odds = at_once(
        lambda: direct.verify(consistent, options.first_growth),
        lambda: _mirror_odds(direct, mirrored, probed, consistent),
    )
    if mirror_odds > (
        options.mirror.advantage if is_verified(direct) else options.mirror.unverified_advantage
    ):
        mirrored.verify(mirrored.consistent(mirrored.match(mirrored.strongest(counts))), options.first_growth)
        sides.append(mirrored)
    for attempts in sides if options.escalates else ():
        if not is_settled(attempts):
            _escalate(attempts, limits if wants_all or options.exhaustive else _affordable(direct, limits))
    return decide(direct)


def _at_most(counts: tuple[int, int], limit: int) -> tuple[int, int]:
    return min(counts[0], limit), min(counts[1], limit)


def _affordable(attempts: Attempts, limits: tuple[int, int]) -> tuple[int, int]:
    fewest, pixels = attempts.options.wide_keypoints
    count0, count1 = (max(fewest, image.pixels.size // pixels) for image in attempts.images)
    return min(limits[0], count0), min(limits[1], count1)


def _mirror_odds(direct: Attempts, mirrored: Attempts, counts: tuple[int, int], matches: Matches) -> float:
    """The odds that image 1's strongest keypoints match flipped, over their odds in `matches`."""
    options = direct.options.mirror
    if len(matches) > options.never_above * min(counts):
        return 0
    probe = direct.features[1].strongest(min(counts[1], options.probes[len(matches) < options.weak])).points
    as_they_are = np.isin(matches.points1 @ (1, 1j), probe @ (1, 1j)).sum()
    flipped = len(mirrored.consistent(mirrored.match(mirrored.strongest((counts[0], len(probe))))))
    if flipped < options.min_matches:
        return 0
    return flipped * (len(probe) - as_they_are) / max(as_they_are * (len(probe) - flipped), 1)


def _escalate(attempts: Attempts, counts: tuple[int, int]) -> None:
    options = attempts.options
    attempts.used["more keypoints"] = None
    upright = attempts.match(attempts.strongest(counts))
    consistent = attempts.consistent(upright)
    attempts.verify(consistent, options.growth)
    for tilts in options.tilts:
        if is_settled(attempts) or (tilts.hint and not _hypotheses(consistent, tilts.hint, options)):
            break
        slanted = attempts.match(attempts.tilted(_at_most(counts, tilts.upright), tilts))
        consistent = attempts.consistent(upright + slanted)
        if _hypotheses(consistent, options.min_hypothesis, options):
            attempts.verify(consistent, options.growth)
    for hypothesis in _hypotheses(consistent, options.min_hypothesis, options):
        if not is_settled(attempts):
            attempts.follow(hypothesis, counts, options.growth)


def _hypotheses(consistent: Matches, fewest: int, options: MatchOptions) -> list[Matches]:
    return [
        one
        for one in find_hypotheses(consistent, options.hypotheses, options.tentative)
        if len(one) >= fewest
    ]
