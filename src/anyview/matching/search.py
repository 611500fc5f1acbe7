"""How hard to look for an overlap, and when to believe in one."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from anyview.matching.geometry import Fit
from anyview.matching.matches import Matches
from anyview.matching.neighbours import agreeing
from anyview.matching.pairing import pair_up
from anyview.matching.photo import Photo
from anyview.matching.tilts import tilted_keypoints
from anyview.matching.verify import Evidence, verify

Effort = Literal["fast", "auto", "thorough"]
DEFAULT_KEYPOINTS = 4096
_FIRST_KEYPOINTS = 1024
_TILT, _TILT_DIRECTIONS, _TILT_KEYPOINTS = 3.0, 6, 600
_MIN_INLIERS = 15
_AMPLE_WITNESSES = 50
_GROWTH_ROUNDS = {"fast": 0, "auto": 4, "thorough": 6}


class _Attempt(NamedTuple):
    tentative: Matches
    witnesses_needed: int  # the more keypoints are tried, the more agree by chance
    is_last: bool


def _attempts(photo0: Photo, photo1: Photo, limits: tuple[int, int], effort: Effort) -> Iterator[_Attempt]:
    """Ever dearer sets of tentative matches."""
    first = [min(limit, _FIRST_KEYPOINTS) for limit in limits]
    # Whoever asks for more keypoints than the default wants them used.
    if effort != "thorough" and max(limits) <= DEFAULT_KEYPOINTS:
        yield _Attempt(pair_up(photo0.strongest(first[0]), photo1.strongest(first[1])), 12, effort == "fast")
        if effort == "fast":
            return
    tentative = pair_up(photo0.strongest(limits[0]), photo1.strongest(limits[1]))
    yield _Attempt(tentative, 12, True)
    if effort == "thorough":
        directions = [math.pi * step / _TILT_DIRECTIONS for step in range(_TILT_DIRECTIONS)]
        views0, views1 = (
            sum(
                (tilted_keypoints(photo, _TILT, way, _TILT_KEYPOINTS) for way in directions),
                photo.strongest(count),
            )
            for photo, count in zip((photo0, photo1), first, strict=True)
        )
        yield _Attempt(tentative + pair_up(views0, views1), 18, True)


def search(photo0: Photo, photo1: Photo, limits: tuple[int, int], effort: Effort, seed: int) -> Fit | None:
    """The best geometry that the evidence bears out, from at most `limits` keypoints in each picture."""
    best: Evidence | None = None
    for attempt in _attempts(photo0, photo1, limits, effort):
        seeds = agreeing(attempt.tentative.distinct(2))
        if len(seeds) < (attempt.witnesses_needed if attempt.is_last else _AMPLE_WITNESSES):
            continue
        found = verify(seeds, photo0, photo1, _GROWTH_ROUNDS[effort], seed)
        if (
            found is None
            or found.witnesses < attempt.witnesses_needed
            or len(found.fit.inliers) < _MIN_INLIERS
        ):
            continue
        if best is None or len(found.fit.inliers) > len(best.fit.inliers):
            best = found
        if effort == "auto" and found.witnesses >= _AMPLE_WITNESSES:
            break
    return None if best is None else best.fit
