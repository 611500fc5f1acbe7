"""How hard to look for an overlap, and when to believe in one."""

import math
from typing import Literal

from anyview.matching.geometry import Fit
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
_TILT, _TILT_DIRECTIONS, _TILT_KEYPOINTS = 3.0, 6, 600
_GROWTH_ROUNDS = {"fast": 0, "auto": 4, "thorough": 6}

# The verdict. Each bar stands well above what chance reaches on unrelated photos, and the more that
# was tried, the higher it is.
_MIN_WITNESSES, _MIN_INLIERS = 5, 15
_CONFIRMED_PER_WITNESS = 8  # grown matches count for less: one lucky seed breeds several
_FIRST_BAR, _WIDE_BAR, _TILTED_BAR = 15, 20, 26
_GUIDED_BAR = 42  # witnesses before guidance plus those after it
_AMPLE_WITNESSES = 50  # enough to stop looking


def _weight(evidence: Evidence) -> float:
    return evidence.witnesses + evidence.confirmed / _CONFIRMED_PER_WITNESS


class _Search:
    def __init__(self, photo0: Photo, photo1: Photo, effort: Effort, seed: int) -> None:
        self.photos, self.rounds, self.seed = (photo0, photo1), _GROWTH_ROUNDS[effort], seed
        self.best: Fit | None = None

    def strongest(self, counts: tuple[int, int]) -> tuple[Described, Described]:
        return self.photos[0].strongest(counts[0]), self.photos[1].strongest(counts[1])

    def weigh(self, tentative: Matches, min_seeds: int = _MIN_WITNESSES) -> Evidence | None:
        seeds = prevailing(agreeing(tentative.distinct(2)))
        found = verify(seeds, *self.photos, self.rounds, self.seed) if len(seeds) >= min_seeds else None
        return found if found and found.witnesses >= _MIN_WITNESSES else None

    def accept(self, fit: Fit) -> None:
        if len(fit.inliers) >= (_MIN_INLIERS if self.best is None else len(self.best.inliers)):
            self.best = fit

    def attempt(self, tentative: Matches, bar: float, min_seeds: int = _MIN_WITNESSES) -> Evidence | None:
        found = self.weigh(tentative, min_seeds)
        if found and _weight(found) >= bar:
            self.accept(found.fit)
        return found

    def follow(self, lead: Evidence, keypoints: tuple[Described, Described], bar: float) -> None:
        found = self.weigh(pair_up_guided(*keypoints, lead.fit.inliers))
        if found and (
            _weight(lead) >= bar or lead.witnesses + found.witnesses >= _GUIDED_BAR * bar / _WIDE_BAR
        ):
            self.accept(found.fit)


def _tilted_views(photo: Photo, limit: int) -> Described:
    directions = (math.pi * step / _TILT_DIRECTIONS for step in range(_TILT_DIRECTIONS))
    views = (tilted_keypoints(photo, _TILT, direction, _TILT_KEYPOINTS) for direction in directions)
    return sum(views, photo.strongest(min(limit, _FIRST_KEYPOINTS)))


def search(photo0: Photo, photo1: Photo, limits: tuple[int, int], effort: Effort, seed: int) -> Fit | None:
    """The best geometry that the evidence bears out, from at most `limits` keypoints in each picture."""
    state = _Search(photo0, photo1, effort, seed)
    # Whoever extracts more keypoints than the default wants them used.
    if effort != "thorough" and max(limits) <= DEFAULT_KEYPOINTS:
        tentative = pair_up(
            *state.strongest((min(limits[0], _FIRST_KEYPOINTS), min(limits[1], _FIRST_KEYPOINTS)))
        )
        found = state.attempt(tentative, _FIRST_BAR, _MIN_WITNESSES if effort == "fast" else _AMPLE_WITNESSES)
        if effort == "fast" or (found and found.witnesses >= _AMPLE_WITNESSES):
            return state.best

    keypoints = state.strongest(limits)
    tentative = pair_up(*keypoints)
    found = state.attempt(tentative, _WIDE_BAR)
    if found and (effort == "thorough" or (effort == "auto" and found.witnesses < _AMPLE_WITNESSES)):
        state.follow(found, keypoints, _WIDE_BAR)

    if effort == "thorough":
        keypoints = _tilted_views(photo0, limits[0]), _tilted_views(photo1, limits[1])
        if found := state.attempt(tentative + pair_up(*keypoints), _TILTED_BAR):
            state.follow(found, keypoints, _TILTED_BAR)
    return state.best
