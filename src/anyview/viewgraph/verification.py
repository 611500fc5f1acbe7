"""Deciding whether two images overlap: what a verifier offers, and the one for photos of a 3-D scene."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

import numpy as np

from anyview.matching.attempts import Attempts
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.geometry.fit import Fit
from anyview.matching.geometry.fitting import SAME_MATCH_PIXELS
from anyview.matching.indices import keypoint_pairs
from anyview.matching.matcher import checked_effort
from anyview.matching.network.describer import Describer
from anyview.matching.options import EFFORTS, Effort, MatchOptions
from anyview.matching.result import full_size_result
from anyview.matching.search import search
from anyview.matching.tentative.consistency import locally_consistent
from anyview.matching.tentative.nearest import match_nearest
from anyview.matching.verdict.model import coefficients
from anyview.output import digest
from anyview.viewgraph.settings import MIN_MATCHES, Settings
from anyview.viewgraph.store.features import ImageRecord, StoredFeatures
from anyview.viewgraph.store.links import MATCH_ROW, PairGeometry

_REVISION = 6  # raise it when the code, and not its options, changes what verification gives
_RECENT_IMAGES = 8  # those of one task


class PairVerifier(Protocol):
    """A job's own way to judge a pair of images. It is sent to the workers."""

    @property
    def min_keypoints(self) -> int:
        """An image with fewer is left out."""

    @property
    def retries_failed_pairs(self) -> bool:
        """Whether the failed pairs that the graph most needs should be tried again with full effort."""

    def fingerprint(self, full_effort: bool) -> str:
        """A hash of all that a link depends on, apart from the two images' features and the seed."""

    def screen(self, settings: Settings, image0: ImageRecord, image1: ImageRecord) -> int:
        """A quick count of likely matches, by which `Screening` ranks pairs."""

    def verify(
        self, settings: Settings, image0: ImageRecord, image1: ImageRecord, full_effort: bool
    ) -> PairGeometry:
        """Match the pair, and verify its geometry."""


@lru_cache(maxsize=_RECENT_IMAGES)
def recent_features(stored: StoredFeatures, describer: Describer) -> LazyFeatures:
    """An image costs more to load than a pair does to match, so the last few are kept."""
    return stored.load(describer)


def count_consistent_matches(features: tuple[LazyFeatures, LazyFeatures], keypoints: tuple[int, int]) -> int:
    """The nearest-neighbour matches of so many keypoints whose neighbours agree with them."""
    attempts = Attempts(features, seed=0)  # nothing is fitted
    return len(attempts.consistent(attempts.match(keypoints)))


@dataclass(frozen=True)
class TwoViewVerifier:
    """Verifies a pair by a homography or a fundamental matrix, and gives its matches as keypoint indices.

    Every pair gets a quick pass, unless the effort is "thorough". A mirror image never links.

    Attributes:
        effort: As for `match`.
        is_wide_angle: Whether the lens bends straight lines too far for a fundamental matrix.
        min_keypoints: An image with fewer is left out.
        screening_keypoints: How many of each image's keypoints `Screening` compares.
        pixels_per_first_keypoint: In a larger image fewer of the strongest keypoints repeat, so the first
            attempt takes at least one keypoint for so many working pixels.

    Examples:
        >>> graph = build_view_graph("photos", verifier=TwoViewVerifier(effort="thorough"))
    """

    effort: Effort = "auto"
    is_wide_angle: bool = False
    min_keypoints: int = MIN_MATCHES
    screening_keypoints: int = 1536
    pixels_per_first_keypoint: int = 1000

    def __post_init__(self) -> None:
        checked_effort(self.effort)

    @property
    def retries_failed_pairs(self) -> bool:
        return self.effort == "auto"

    def _options(self, full_effort: bool) -> MatchOptions:
        options, fast = EFFORTS[self.effort], EFFORTS["fast"]
        if options.exhaustive:
            return options
        # Most pairs of a set do not overlap, and its images have nearer neighbours than a steep slant.
        options = replace(options, tilts=())
        if full_effort:
            return options
        return replace(
            options,
            first_keypoints=fast.first_keypoints,
            first_growth=fast.first_growth,
            escalates=False,
            tries_mirror=False,
        )

    def fingerprint(self, full_effort: bool) -> str:
        own = self.is_wide_angle, self.pixels_per_first_keypoint
        return digest(_REVISION, self._options(full_effort), coefficients(), own)

    def screen(self, settings: Settings, image0: ImageRecord, image1: ImageRecord) -> int:
        describer = settings.describer()
        features = recent_features(image0.stored, describer), recent_features(image1.stored, describer)
        keypoints = self.screening_keypoints, self.screening_keypoints
        return count_consistent_matches(features, keypoints)

    def verify(
        self, settings: Settings, image0: ImageRecord, image1: ImageRecord, full_effort: bool
    ) -> PairGeometry:
        describer, options = settings.describer(), self._options(full_effort)
        features0 = recent_features(image0.stored, describer)
        features1 = recent_features(image1.stored, describer)
        pixels = min(features0.image.pixels.size, features1.image.pixels.size)
        first_keypoints = max(options.first_keypoints, pixels // self.pixels_per_first_keypoint)
        options = replace(options, first_keypoints=first_keypoints)
        outcome = search(features0, features1, (image0.keypoints, image1.keypoints), options, settings.seed)
        consistent_count = max(
            (
                len(candidate.found.seeds.distinct(SAME_MATCH_PIXELS))
                for candidate in outcome.candidates
                if not candidate.mirrored
            ),
            default=0,
        )
        fit = outcome.fit
        if fit is None or outcome.mirrored:  # no camera sees a scene mirrored
            return PairGeometry(0, consistent_count)

        described = features0.strongest(image0.keypoints), features1.strongest(image1.keypoints)
        if self.is_wide_angle:  # the fit holds in one part of the image alone
            consistent = locally_consistent(match_nearest(*described))
            fit = Fit("homography", np.eye(3), fit.inliers + consistent)
        indices, cosines = keypoint_pairs(fit, features0.image, *described)
        result = full_size_result(outcome, features0.image, features1.image)
        if len(indices) < MIN_MATCHES or result.model is None or result.matrix is None:
            return PairGeometry(0, consistent_count)
        rows = np.rec.fromarrays([*indices.T, cosines.clip(0, 1)], dtype=MATCH_ROW)
        return PairGeometry(len(rows), consistent_count, result.model, result.matrix, rows)
