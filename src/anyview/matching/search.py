"""Looking for an overlap: the cheapest way first, and dearer ones while the evidence is weak."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple, TypeVar

import torch

from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.tilts import slants_of, tilted_all_round, tilted_keypoints
from anyview.matching.features.values import Described
from anyview.matching.geometry import verification
from anyview.matching.geometry.evidence import Evidence, gather_evidence, pooled
from anyview.matching.geometry.fit import Fit
from anyview.matching.matches import Matches
from anyview.matching.options import DEFAULT_KEYPOINTS, Growth, MatchOptions
from anyview.matching.tentative.consistency import globally_consistent, locally_consistent
from anyview.matching.tentative.guided import match_guided
from anyview.matching.tentative.hypotheses import find_hypotheses
from anyview.matching.tentative.nearest import match_nearest

Step = Literal["keypoints", "subpixel", "more keypoints", "tilts", "affine", "guided"]
T = TypeVar("T")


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
    """Keeps the best fit that has passed its threshold."""

    def __init__(self, photos: tuple[LazyFeatures, LazyFeatures], options: MatchOptions, seed: int) -> None:
        self.photos, self.options, self.seed = photos, options, seed
        self.best: Evidence | None = None
        self.tries: list[Evidence] = []
        self.used: dict[Step, None] = {"keypoints": None}

    @property
    def is_settled(self) -> bool:
        is_ample = self.best is not None and verification.is_ample(self.best, self.options.geometry)
        return is_ample and not self.options.exhaustive

    def outcome(self) -> Outcome:
        others = [found for found in self.tries if found is not self.best]
        return Outcome(
            self.best and pooled(self.best, others, self.seed, self.options.geometry), tuple(self.used)
        )

    def strongest(self, counts: list[int]) -> tuple[Described, Described]:
        return for_both(lambda side: self.photos[side].strongest(counts[side]))

    def tilted(self, side: int, limit: int) -> Described:
        photo, options = self.photos[side], self.options.features
        upright = photo.strongest(min(limit, options.first_keypoints))
        return upright + tilted_all_round(photo.picture, photo.describer, limit, options)

    def consistent(self, tentative: Matches) -> Matches:
        return locally_consistent(
            tentative.distinct(self.options.tentative.duplicate), self.options.tentative
        )

    def attempt(self, consistent: Matches, threshold: float, growth: Growth) -> None:
        if self.best and not verification.still_stands(self.best, threshold, self.options.geometry):
            self.best = None
        found = self._verify(consistent, growth)
        if found and verification.weight(found, self.options.geometry) >= threshold:
            self._accept(found)

    def follow(self, hypothesis: Matches, counts: list[int], threshold: float, growth: Growth) -> None:
        """Match again where the hypothesis points, with its slant undone."""
        options = self.options.features
        slants = slants_of(hypothesis, options)

        def describe(side: int) -> Described:
            photo = self.photos[side]
            if slants[side][0] < options.min_tilt:
                return photo.strongest(counts[side])
            self.used["affine"] = None
            return tilted_keypoints(photo.picture, photo.describer, slants[side], counts[side], options)

        tentative = match_guided(*for_both(describe), hypothesis, self.options.tentative)
        self.used["guided"] = None
        found = self._verify(self.consistent(tentative), growth)
        if found and verification.bears_out(len(hypothesis), found, threshold, self.options.geometry):
            self._accept(found)

    def _verify(self, consistent: Matches, growth: Growth) -> Evidence | None:
        seeds, fewest = (
            globally_consistent(consistent, self.options.tentative),
            self.options.geometry.min_support,
        )
        if len(seeds) < fewest:
            return None
        self.used["subpixel"] = None
        found = gather_evidence(
            seeds, self.photos[0].view, self.photos[1].view, growth, self.seed, self.options
        )
        if found is None or found.support < fewest:
            return None
        self.tries.append(found)
        return found

    def _accept(self, found: Evidence) -> None:
        if len(found.fit.inliers) >= self.options.geometry.min_inliers:
            self.best = max(found, self.best or found, key=verification.merit)


def search(
    photo0: LazyFeatures, photo1: LazyFeatures, limits: tuple[int, int], options: MatchOptions, seed: int
) -> Outcome:
    """The best geometry that the evidence bears out, from at most `limits` keypoints in each view."""
    state, counts, growth = _Search((photo0, photo1), options, seed), list(limits), options.growth
    wants_all = max(limits) > DEFAULT_KEYPOINTS  # whoever extracts more than the default wants them used
    if options.first and not (wants_all and growth):
        keypoints = state.strongest(counts if wants_all else [min(n, options.first[0]) for n in counts])
        tentative = match_nearest(*keypoints, options.tentative)
        threshold = verification.threshold(keypoints, options.geometry)
        state.attempt(state.consistent(tentative), threshold, options.first[1])
        fewest, pixels = options.wide_keypoints
        counts = [
            min(n, max(fewest, p.picture.pixels.size // pixels))
            for n, p in zip(counts, state.photos, strict=True)
        ]
    if growth is None or state.is_settled:
        return state.outcome()

    state.used["more keypoints"] = None
    keypoints = state.strongest(counts)
    tentative = match_nearest(*keypoints, options.tentative)
    consistent, threshold = state.consistent(tentative), verification.threshold(keypoints, options.geometry)
    state.attempt(consistent, threshold, growth)
    if state.is_settled:
        return state.outcome()

    if options.tilts:
        state.used["tilts"] = None
        keypoints = for_both(lambda side: state.tilted(side, limits[side]))
        consistent = state.consistent(tentative + match_nearest(*keypoints, options.tentative))
        threshold = verification.threshold(keypoints, options.geometry, tilted=True)
        state.attempt(consistent, threshold, growth)
    for hypothesis in find_hypotheses(consistent, options.hypotheses, options.tentative):
        state.follow(hypothesis, list(limits), threshold, growth)
        if state.is_settled:
            break
    return state.outcome()
