"""Looking for an overlap: the cheapest way first, and dearer ones while the evidence is weak."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple, TypeVar

import torch

from anyview.matching import verdict
from anyview.matching.geometry import Fit
from anyview.matching.grow import Growth
from anyview.matching.guided import pair_up_guided
from anyview.matching.leads import find_leads
from anyview.matching.matches import Matches
from anyview.matching.neighbours import agreeing, prevailing
from anyview.matching.pairing import pair_up
from anyview.matching.photo import FIRST_KEYPOINTS, Described, Photo
from anyview.matching.tilts import slants_of, tilted_all_round, tilted_keypoints
from anyview.matching.verify import Evidence, pooled, verify

Effort = Literal["fast", "auto", "thorough"]
Step = Literal["keypoints", "subpixel", "more keypoints", "tilts", "affine", "guided"]
T = TypeVar("T")
DEFAULT_KEYPOINTS = 4096
_FAST_KEYPOINTS = 768
_MIN_WIDE_KEYPOINTS, _PIXELS_PER_KEYPOINT = 2048, 190  # on its second try, auto spends by the picture's size
_FAST_GROWTH, _FIRST_GROWTH = Growth(2, 500, enough=100), Growth(3, 1000)
_GROWTH, _THOROUGH_GROWTH = Growth(4, 2000), Growth(6, 2000)
_LEADS = 3
_MIN_SLANT = 1.4  # the descriptor bears less without help


class Outcome(NamedTuple):
    fit: Fit | None
    used: tuple[Step, ...]


def for_both(work: Callable[[int], T]) -> tuple[T, T]:
    """`work(0)` and `work(1)`. Two pictures at once use the cores better than torch's threads on each."""
    if torch.get_num_threads() == 1:
        return work(0), work(1)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(work, (0, 1))
    return first, second


class _Search:
    """Keeps the best fit that has passed its bar."""

    def __init__(self, photos: tuple[Photo, Photo], seed: int) -> None:
        self.photos, self.seed = photos, seed
        self.best: Evidence | None = None
        self.tries: list[Evidence] = []
        self.used: dict[Step, None] = {"keypoints": None}

    @property
    def is_settled(self) -> bool:
        return self.best is not None and verdict.is_ample(self.best)

    def outcome(self) -> Outcome:
        others = [found for found in self.tries if found is not self.best]
        return Outcome(pooled(self.best, others, self.seed) if self.best else None, tuple(self.used))

    def strongest(self, counts: list[int]) -> tuple[Described, Described]:
        return for_both(lambda side: self.photos[side].strongest(counts[side]))

    def attempt(self, agreed: Matches, bar: float, growth: Growth) -> None:
        if self.best and not verdict.still_stands(self.best, bar):
            self.best = None
        found = self._verify(agreed, growth)
        if found and verdict.weight(found) >= bar:
            self._accept(found)

    def follow(self, lead: Matches, counts: list[int], bar: float, growth: Growth) -> None:
        """Match again where the lead points, with its slant undone."""
        slants = slants_of(lead)

        def describe(side: int) -> Described:
            photo, (tilt, direction) = self.photos[side], slants[side]
            if tilt < _MIN_SLANT:
                return photo.strongest(counts[side])
            self.used["affine"] = None
            return tilted_keypoints(photo, tilt, direction, counts[side])

        tentative = pair_up_guided(*for_both(describe), lead)
        self.used["guided"] = None
        found = self._verify(_agreed(tentative), growth)
        if found and verdict.bears_out(len(lead), found, bar):
            self._accept(found)

    def _verify(self, agreed: Matches, growth: Growth) -> Evidence | None:
        seeds = prevailing(agreed)
        if len(seeds) < verdict.MIN_WITNESSES:
            return None
        self.used["subpixel"] = None
        found = verify(seeds, *self.photos, growth, self.seed)
        if found is None or found.witnesses < verdict.MIN_WITNESSES:
            return None
        self.tries.append(found)
        return found

    def _accept(self, found: Evidence) -> None:
        if len(found.fit.inliers) >= verdict.MIN_INLIERS:
            self.best = max(found, self.best or found, key=verdict.merit)


def _agreed(tentative: Matches) -> Matches:
    return agreeing(tentative.distinct(2))


def search(
    photo0: Photo, photo1: Photo, limits: tuple[int, int], effort: Effort, seed: int, *, tilts: bool = True
) -> Outcome:
    """The best geometry that the evidence bears out, from at most `limits` keypoints in each view."""
    state, counts = _Search((photo0, photo1), seed), list(limits)
    is_thorough = effort == "thorough"
    wants_all = max(limits) > DEFAULT_KEYPOINTS  # whoever extracts more than the default wants them used
    if effort == "fast":
        keypoints = state.strongest(counts if wants_all else [min(n, _FAST_KEYPOINTS) for n in counts])
        state.attempt(_agreed(pair_up(*keypoints)), verdict.bar(keypoints), _FAST_GROWTH)
        return state.outcome()
    if not is_thorough and not wants_all:
        keypoints = state.strongest([min(count, FIRST_KEYPOINTS) for count in counts])
        state.attempt(_agreed(pair_up(*keypoints)), verdict.bar(keypoints), _FIRST_GROWTH)
        if state.is_settled:
            return state.outcome()
        counts = [min(count, _affordable(photo)) for count, photo in zip(counts, state.photos, strict=True)]

    state.used["more keypoints"] = None
    keypoints, growth = state.strongest(counts), _THOROUGH_GROWTH if is_thorough else _GROWTH
    tentative, bar = pair_up(*keypoints), verdict.bar(keypoints)
    state.attempt(_agreed(tentative), bar, growth)
    if state.is_settled and not is_thorough:
        return state.outcome()

    counts = list(limits)
    if tilts:
        state.used["tilts"] = None
        keypoints = for_both(lambda side: tilted_all_round(state.photos[side], counts[side]))
        tentative, bar = tentative + pair_up(*keypoints), verdict.bar(keypoints, tilted=True)
    agreed = _agreed(tentative)
    if tilts:
        state.attempt(agreed, bar, growth)
    for lead in find_leads(agreed, _LEADS):
        state.follow(lead, counts, bar, growth)
        if state.is_settled and not is_thorough:
            break
    return state.outcome()


def _affordable(photo: Photo) -> int:
    return max(_MIN_WIDE_KEYPOINTS, photo.picture.pixels.size // _PIXELS_PER_KEYPOINT)
