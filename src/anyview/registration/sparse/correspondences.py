"""The points that two images share: by stars, by keypoints, or by keypoints where georeferencing points."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anyview.errors import AnyviewError
from anyview.matching.decision import Outcome, judge
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.geometry.ransac import epipolar_errors
from anyview.matching.options import DEFAULT_KEYPOINTS, EFFORTS, WORKING_PIXELS, MatchOptions
from anyview.matching.plane import dominant_plane
from anyview.matching.result import MatchResult, full_size_result
from anyview.matching.search import search
from anyview.media.maps import claimed_pixels
from anyview.registration.geometry.transforms import image_corners, transfer_errors, transform_points
from anyview.registration.sampling.windows import bounding_window
from anyview.registration.sampling.working_image import Patch, WorkingImage
from anyview.registration.sparse.coarse_check import borne_out
from anyview.registration.sparse.star_matching import match_stars


@dataclass(frozen=True)
class CorrespondenceOptions:
    """When stars are trusted, when a scene has depth, and where georeferenced images are searched."""

    min_trusted_stars: int = 40  # fewer may be the lamps in a photo, so keypoints are tried too
    keypoints_over_stars_ratio: float = 4.0  # keypoints then win if they give so many times more matches
    parallax_quantile: float = 0.75  # of the residuals that are compared
    min_parallax_ratio: float = 30.0  # of the plane's residual to the epipolar one, in a scene with depth
    plane_threshold_ratio: float = 0.002  # of the image's longer side
    min_plane_inliers: int = 12
    doubted_fits: int = 3  # of a pair that is not verified, which the pixels may still bear out
    footprint_padding_ratio: float = 1.3  # the claimed overlap is enlarged so, since it may be off
    large_footprint_pixels: int = 2000  # a longer overlap is also tried in its middle, at full resolution
    middle_side_pixels: int = 1200


_OPTIONS = CorrespondenceOptions()


class NotAlignedError(AnyviewError):
    """Two readable images could not be registered. The message is the reason that the user is given."""


class _UnverifiedError(NotAlignedError):
    """The matcher believes none of its fits, which `doubted` holds, the likeliest first."""

    def __init__(self, reason: str, doubted: Sequence["Correspondences"]) -> None:
        super().__init__(reason)
        self.doubted = doubted


class Correspondences(NamedTuple):
    """Verified matches, in the full-size pixels of both images."""

    source: np.ndarray  # (N, 2) in the moving image
    target: np.ndarray  # (N, 2) in the fixed image
    mirrored: bool
    are_stars: bool = False
    on_plane: np.ndarray | None = None  # (N,) bool: the dominant plane's inliers, if the scene has depth

    def planar_points(self) -> tuple[np.ndarray, np.ndarray]:
        """The source and target points on the dominant plane, which are all of them in a flat scene."""
        chosen = slice(None) if self.on_plane is None else self.on_plane
        return self.source[chosen], self.target[chosen]


def _plane_inliers(result: MatchResult, size: tuple[int, int], seed: int) -> np.ndarray | None:
    """Give the inliers of the dominant plane, or None unless the matches show clear parallax."""
    if result.model != "fundamental" or result.matrix is None:
        return None
    homography = dominant_plane(result, size, seed).homography
    residuals = transfer_errors(homography, result.points0, result.points1)
    epipolar = epipolar_errors(result.matrix, result.points0, result.points1)
    quantile = _OPTIONS.parallax_quantile
    if np.quantile(residuals, quantile) <= _OPTIONS.min_parallax_ratio * np.quantile(epipolar, quantile):
        return None
    enough_inliers = np.sort(residuals)[: _OPTIONS.min_plane_inliers][-1]
    return residuals <= max(_OPTIONS.plane_threshold_ratio * max(size), enough_inliers)


def _doubted(
    outcome: Outcome, to_full: tuple[np.ndarray, np.ndarray], features: tuple[LazyFeatures, LazyFeatures]
) -> list[Correspondences]:
    image0, image1 = features[0].image, features[1].image
    likeliest = sorted(judge(outcome.candidates), key=lambda one: -one.odds["chance"])[
        : _OPTIONS.doubted_fits
    ]
    found = []
    for candidate, _ in likeliest:
        inliers = candidate.found.fit.inliers
        points1 = image1.flipped(inliers.points1) if candidate.mirrored else inliers.points1
        source = transform_points(to_full[0], image0.full_size(inliers.points0))
        found.append(
            Correspondences(
                source, transform_points(to_full[1], image1.full_size(points1)), candidate.mirrored
            )
        )
    return found


def _match_keypoints(
    to_full: tuple[np.ndarray, np.ndarray],
    features: tuple[LazyFeatures, LazyFeatures],
    options: MatchOptions,
    seed: int,
) -> Correspondences:
    outcome = search(*features, (DEFAULT_KEYPOINTS, DEFAULT_KEYPOINTS), options, seed)
    result = full_size_result(outcome, features[0].image, features[1].image)
    if not result.verified or result.matrix is None:
        raise _UnverifiedError(result.reason or "", _doubted(outcome, to_full, features))
    return Correspondences(
        source=transform_points(to_full[0], result.points0),
        target=transform_points(to_full[1], result.points1),
        mirrored=result.mirrored,
        on_plane=_plane_inliers(result, features[1].image.size, seed),
    )


def _match_overviews(
    moving: WorkingImage, fixed: WorkingImage, options: MatchOptions, seed: int
) -> Correspondences:
    return _match_keypoints(
        (moving.features_to_full, fixed.features_to_full), (moving.features, fixed.features), options, seed
    )


def match_star_fields(moving: WorkingImage, fixed: WorkingImage, seed: int) -> Correspondences | None:
    """Match the stars, if both images have the same. Over a ground, they win whatever keypoints say."""
    stars = match_stars(moving.stars, fixed.stars) if len(fixed.stars) else None
    if stars is None:
        return None
    if len(stars.points0) < _OPTIONS.min_trusted_stars and not fixed.sky.has_ground:
        with suppress(NotAlignedError):
            keypoints = _match_overviews(moving, fixed, EFFORTS["fast"], seed)
            if len(keypoints.source) > _OPTIONS.keypoints_over_stars_ratio * len(stars.points0):
                return keypoints
    return Correspondences(
        source=transform_points(moving.overview.to_full, stars.points0),
        target=transform_points(fixed.overview.to_full, stars.points1),
        mirrored=stars.mirrored,
        are_stars=True,
    )


def _working_patch(image: WorkingImage, outline: np.ndarray | None) -> Patch | None:
    if outline is None:
        return None
    window = bounding_window(outline, 0, image.size)
    return image.patch(window, max(1, int(math.sqrt(window.width * window.height / WORKING_PIXELS))))


def _claimed_overlaps(moving: WorkingImage, fixed: WorkingImage) -> Iterator[tuple[Patch, Patch]]:
    """Give the patches that georeferencing says they share, and then the middle of a large overlap."""
    footprint = claimed_pixels(moving.original.grid, fixed.original.grid, image_corners(moving.size))
    if footprint is None:
        return
    left, top, right, bottom = bounding_window(footprint, 0, fixed.size)
    centre = np.array([left + right, top + bottom]) / 2
    extent = np.array([right - left, bottom - top])
    if extent.min() <= 0:
        return
    extents = [_OPTIONS.footprint_padding_ratio * extent]
    if extent.max() > _OPTIONS.large_footprint_pixels:
        extents.append(np.minimum(extent, _OPTIONS.middle_side_pixels))
    for extent in extents:
        outline = centre + extent / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        moving_patch = _working_patch(
            moving, claimed_pixels(fixed.original.grid, moving.original.grid, outline)
        )
        fixed_patch = _working_patch(fixed, outline)
        if moving_patch is not None and fixed_patch is not None:
            yield moving_patch, fixed_patch


def find_correspondences(
    moving: WorkingImage, fixed: WorkingImage, options: MatchOptions, seed: int
) -> Correspondences:
    """Match two images by their stars, else by keypoints, else by keypoints in their claimed overlap.

    Raises:
        NotAlignedError: None of these gives verified matches.
    """
    if (star_field := match_star_fields(moving, fixed, seed)) is not None:
        return star_field
    try:
        return _match_overviews(moving, fixed, options, seed)
    except _UnverifiedError as error:
        for doubted in error.doubted:
            if (blocks := borne_out(moving, fixed, doubted.source, doubted.target)) is not None:
                return Correspondences(blocks.source, blocks.target, doubted.mirrored)
        for moving_patch, fixed_patch in _claimed_overlaps(moving, fixed):
            features = moving.features_of(moving_patch), fixed.features_of(fixed_patch)
            with suppress(NotAlignedError):
                return _match_keypoints((moving_patch.to_full, fixed_patch.to_full), features, options, seed)
        raise
