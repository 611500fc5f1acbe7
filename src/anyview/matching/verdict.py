"""When evidence is enough to believe in an overlap, and when it is enough to stop looking.

Each bar stands well above what chance reaches on unrelated photos, and rises with how much was tried.
"""

import math

from anyview.matching.photo import FIRST_KEYPOINTS, Described
from anyview.matching.verify import Evidence

MIN_WITNESSES, MIN_INLIERS = 5, 15
_CONFIRMED_PER_WITNESS = 8  # grown matches count for less: one lucky seed breeds several
_BAR, _BAR_PER_DOUBLING, _TILT_PENALTY = 15, 2.5, 5
_GUIDED_FACTOR = 2.35
_MANY_CONFIRMED = 100  # lookalikes, such as two faces, stay below this
_MIN_PLACES, _PLACE = 28, 16.0  # a wrong guide's finds crowd on one window or word; a place is in pixels
_AMPLE_WEIGHT, _AMPLE_CONFIRMED, _AMPLE_WITNESSES = 44, 120, 100


def weight(evidence: Evidence) -> float:
    return evidence.witnesses + evidence.confirmed / _CONFIRMED_PER_WITNESS


def merit(evidence: Evidence) -> float:
    """Ranks rival fits. Extent counts for more here: a shift along a row of windows has witnesses too."""
    return len(evidence.fit.inliers) + 3 * evidence.witnesses


def bar(keypoints: tuple[Described, Described], *, tilted: bool = False) -> float:
    """The weight that unguided evidence must reach."""
    tried = math.sqrt(len(keypoints[0].points) * len(keypoints[1].points))
    return _BAR + _BAR_PER_DOUBLING * math.log2(max(1, tried / FIRST_KEYPOINTS)) + _TILT_PENALTY * tilted


def bears_out(lead: int, guided: Evidence, unguided_bar: float) -> bool:
    """Whether a lead of so many matches, and what it guided to, prove an overlap. Any guide finds some."""
    if min(lead, guided.witnesses) + weight(guided) < _GUIDED_FACTOR * unguided_bar:
        return False
    return guided.confirmed >= _MANY_CONFIRMED or len(guided.fit.inliers.distinct(_PLACE)) >= _MIN_PLACES


def still_stands(earlier: Evidence, later_bar: float) -> bool:
    """Whether evidence that passed a lower bar may be kept, now that more has been tried."""
    return weight(earlier) >= later_bar or earlier.confirmed >= _MANY_CONFIRMED


def is_ample(evidence: Evidence) -> bool:
    is_grown = evidence.confirmed >= _AMPLE_CONFIRMED and weight(evidence) >= _AMPLE_WEIGHT
    return is_grown or evidence.witnesses >= _AMPLE_WITNESSES
