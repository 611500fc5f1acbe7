"""When evidence is enough to believe in an overlap, and when it is enough to stop looking.

Each threshold stands well above what chance reaches on unrelated photos, and rises with how much was tried.
"""

import math

from anyview.matching.features.values import Described
from anyview.matching.geometry.evidence import Evidence
from anyview.matching.options import GeometryOptions


def weight(evidence: Evidence, options: GeometryOptions) -> float:
    return evidence.support + evidence.confirmed / options.confirmed_per_support


def merit(evidence: Evidence) -> float:
    """Ranks rival fits. Extent counts for more here: a shift along a row of windows has support too."""
    return len(evidence.fit.inliers) + 3 * evidence.support


def threshold(
    keypoints: tuple[Described, Described], options: GeometryOptions, tilted: bool = False
) -> float:
    """The weight that unguided evidence must reach."""
    tried = math.sqrt(len(keypoints[0].points) * len(keypoints[1].points))
    least, per_doubling, for_tilts = options.threshold
    return least + per_doubling * math.log2(max(1, tried / 1024)) + for_tilts * tilted


def bears_out(hypothesis: int, guided: Evidence, unguided: float, options: GeometryOptions) -> bool:
    """Whether a hypothesis of so many matches, and what it guided to, prove an overlap."""
    if min(hypothesis, guided.support) + weight(guided, options) < options.guided_factor * unguided:
        return False
    places, apart = options.min_places
    return guided.confirmed >= options.many_confirmed or len(guided.fit.inliers.distinct(apart)) >= places


def still_stands(earlier: Evidence, later: float, options: GeometryOptions) -> bool:
    """Whether evidence that passed a lower threshold may be kept, now that more has been tried."""
    return weight(earlier, options) >= later or earlier.confirmed >= options.many_confirmed


def is_ample(evidence: Evidence, options: GeometryOptions) -> bool:
    least, confirmed, support = options.ample
    return (
        evidence.confirmed >= confirmed and weight(evidence, options) >= least
    ) or evidence.support >= support
