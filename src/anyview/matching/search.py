"""How hard to look for an overlap, and when to believe in one."""

import math
from collections.abc import Sequence
from typing import Literal

from anyview.matching.geometry import Fit, fit_geometry
from anyview.matching.guided import pair_up_guided
from anyview.matching.matches import Matches
from anyview.matching.neighbours import agreeing, prevailing
from anyview.matching.pairing import pair_up
from anyview.matching.photo import Described, Photo
from anyview.matching.tilts import tilted_keypoints
from anyview.matching.verify import Evidence, verify

Effort = Literal["fast", "auto", "thorough"]
DEFAULT_KEYPOINTS = 4096
_FIRST_KEYPOINTS = 1024
_MIN_WIDE_KEYPOINTS, _PIXELS_PER_KEYPOINT = 2048, 190  # on its second try, auto spends by the picture's size
_TILT, _TILT_DIRECTIONS, _TILT_KEYPOINTS = 3.0, 6, 600
_GROWTH_ROUNDS = {"fast": 0, "auto": 4, "thorough": 6}
_PLAIN_SHARE, _RAW_TOLERANCE, _PLAIN_GROWTH_ROUNDS = 0.7, 1.5, 2

# The verdict. Each bar stands well above what chance reaches on unrelated photos, and the more that
# was tried, the higher it is.
_MIN_WITNESSES, _MIN_INLIERS = 5, 15
_CONFIRMED_PER_WITNESS = 8  # grown matches count for less: one lucky seed breeds several
_BAR, _BAR_PER_DOUBLING, _TILT_PENALTY = 15, 2.5, 5
_GUIDED_FACTOR = 2.1  # on the bar, for witnesses before guidance plus those after it
_AMPLE_WITNESSES, _AMPLE_CONFIRMED = 50, 300  # either is enough to stop looking


def _weight(evidence: Evidence) -> float:
    return evidence.witnesses + evidence.confirmed / _CONFIRMED_PER_WITNESS


def _bar(keypoints: tuple[Described, Described]) -> float:
    tried = math.sqrt(len(keypoints[0].points) * len(keypoints[1].points))
    return _BAR + _BAR_PER_DOUBLING * math.log2(max(1, tried / _FIRST_KEYPOINTS))


def _is_weak(evidence: Evidence) -> bool:
    return evidence.witnesses < _AMPLE_WITNESSES and evidence.confirmed < _AMPLE_CONFIRMED


def _seeds(tentative: Matches) -> Matches:
    return prevailing(agreeing(tentative.distinct(2)))


class _Search:
    """Keeps the largest fit that has passed its bar."""

    def __init__(self, photo0: Photo, photo1: Photo, seed: int) -> None:
        self.photos, self.seed = (photo0, photo1), seed
        self.best: Fit | None = None

    def strongest(self, counts: Sequence[int]) -> tuple[Described, Described]:
        return self.photos[0].strongest(counts[0]), self.photos[1].strongest(counts[1])

    def attempt(self, seeds: Matches, bar: float, rounds: int) -> Evidence | None:
        found = verify(seeds, *self.photos, rounds, self.seed) if len(seeds) >= _MIN_WITNESSES else None
        if found is None or found.witnesses < _MIN_WITNESSES:
            return None
        if _weight(found) >= bar:
            self._accept(found.fit)
        return found

    def follow(self, lead: Evidence, keypoints: tuple[Described, Described], bar: float, rounds: int) -> None:
        found = self.attempt(_seeds(pair_up_guided(*keypoints, lead.fit.inliers)), math.inf, rounds)
        if found and (_weight(lead) >= bar or lead.witnesses + found.witnesses >= _GUIDED_FACTOR * bar):
            self._accept(found.fit)

    def _accept(self, fit: Fit) -> None:
        if len(fit.inliers) >= (_MIN_INLIERS if self.best is None else len(self.best.inliers)):
            self.best = fit


def _tilted_views(photo: Photo, limit: int) -> Described:
    directions = (math.pi * step / _TILT_DIRECTIONS for step in range(_TILT_DIRECTIONS))
    views = (tilted_keypoints(photo, _TILT, direction, _TILT_KEYPOINTS) for direction in directions)
    return sum(views, photo.strongest(min(limit, _FIRST_KEYPOINTS)))


def _is_plain(seeds: Matches, seed: int) -> bool:
    """Whether most of many seeds fit one geometry as they are. If not, look-alikes may outvote the truth."""
    fit = fit_geometry(seeds, _RAW_TOLERANCE, seed) if len(seeds) >= _AMPLE_WITNESSES else None
    return fit is not None and len(fit.inliers) >= max(_AMPLE_WITNESSES, _PLAIN_SHARE * len(seeds))


def search(photo0: Photo, photo1: Photo, limits: tuple[int, int], effort: Effort, seed: int) -> Fit | None:
    """The best geometry that the evidence bears out, from at most `limits` keypoints in each picture."""
    state = _Search(photo0, photo1, seed)
    # Whoever extracts more keypoints than the default wants them used.
    if effort != "thorough" and max(limits) <= DEFAULT_KEYPOINTS:
        seeds = _seeds(pair_up(*state.strongest([min(limit, _FIRST_KEYPOINTS) for limit in limits])))
        if effort == "fast" or _is_plain(seeds, seed):
            state.attempt(seeds, _BAR, 0 if effort == "fast" else _PLAIN_GROWTH_ROUNDS)
            if effort == "fast" or state.best:
                return state.best
        affordable = (
            max(_MIN_WIDE_KEYPOINTS, photo.picture.pixels.size // _PIXELS_PER_KEYPOINT)
            for photo in state.photos
        )
        limits = min(limits[0], next(affordable)), min(limits[1], next(affordable))

    keypoints, rounds = state.strongest(limits), _GROWTH_ROUNDS[effort]
    tentative = pair_up(*keypoints)
    found = state.attempt(_seeds(tentative), _bar(keypoints), rounds)
    if found and (effort == "thorough" or (effort == "auto" and _is_weak(found))):
        state.follow(found, keypoints, _bar(keypoints), rounds)

    if effort == "thorough":
        keypoints = _tilted_views(photo0, limits[0]), _tilted_views(photo1, limits[1])
        bar = _bar(keypoints) + _TILT_PENALTY
        if found := state.attempt(_seeds(tentative + pair_up(*keypoints)), bar, rounds):
            state.follow(found, keypoints, bar, rounds)
    return state.best
