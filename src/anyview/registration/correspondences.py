"""The places that two rasters share: by their stars, by the matcher, or by the matcher where the map says."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.geometry.fit import epipolar_errors
from anyview.matching.options import DEFAULT_KEYPOINTS, EFFORTS, WORKING_PIXELS, MatchOptions
from anyview.matching.plane import dominant_plane
from anyview.matching.result import full_size_result
from anyview.matching.search import search
from anyview.registration.stars import match_stars
from anyview.registration.subject import Patch, Subject
from anyview.registration.transforms import apply, corners, misses
from anyview.registration.views import bounds

_ON_PLANE = 0.002  # of the longer side
_FEW_STARS, _MORE = 40, 4  # so few may be lamps in a photo, if the matcher finds that many times more
_DEPTH = 30.0  # times further from the plane than from their epipolar lines, the matches show depth


class Correspondences(NamedTuple):
    source: np.ndarray  # (N, 2) in the moving raster
    target: np.ndarray
    mirrored: bool
    are_stars: bool = False
    on_plane: np.ndarray | None = None  # (N,) bool, in a scene with depth


def _matched(
    patches: tuple[Patch, Patch],
    features: tuple[LazyFeatures, LazyFeatures],
    options: MatchOptions,
    seed: int,
) -> Correspondences | str:
    outcome = search(*features, (DEFAULT_KEYPOINTS,) * 2, options, seed)
    result = full_size_result(outcome, features[0].picture, features[1].picture)
    if not result.verified or result.matrix is None:
        return result.reason or ""
    points, size, on_plane = (result.points0, result.points1), features[1].picture.size, None
    if result.model == "fundamental":
        off = misses(dominant_plane(result, size, seed).homography, *points)
        if np.quantile(off, 0.75) > _DEPTH * np.quantile(epipolar_errors(result.matrix, *points), 0.75):
            on_plane = off <= max(_ON_PLANE * max(size), np.sort(off)[min(len(off), 12) - 1])
    source, target = (apply(patch.to_full, one) for patch, one in zip(patches, points, strict=True))
    return Correspondences(source, target, result.mirrored, False, on_plane)


def are_on_the_map(*subjects: Subject) -> bool:
    return all(one.raster.grid.crs and one.raster.grid.geotransform for one in subjects)


def _footprints(moving: Subject, fixed: Subject) -> Iterator[tuple[Patch, Patch]]:
    """What georeferencing says they share, and then its middle at full size."""
    from anyview.media.images.geotiff import claimed_pixels

    grids = moving.raster.grid, fixed.raster.grid
    shared = np.reshape(bounds(claimed_pixels(*grids, corners(moving.size)), 0, fixed.size), (2, 2))
    half = np.diff(shared, axis=0)[0] / 2
    for reach in [1.3 * half] + [np.minimum(half, 600)] * (half.max() > 1000) if half.min() > 0 else []:
        outline, patches = shared.mean(0) + reach * np.sign(corners((2, 2))), []
        for subject, points in ((moving, claimed_pixels(*grids[::-1], outline)), (fixed, outline)):
            left, top, right, bottom = window = bounds(points, 0, subject.size)
            step = max(1, int(math.sqrt((right - left) * (bottom - top) / WORKING_PIXELS)))
            patches.append(subject.patch(window, step))
        if patches[0] is not None and patches[1] is not None:
            yield patches[0], patches[1]


def correspondences(
    moving: Subject, fixed: Subject, options: MatchOptions, seed: int
) -> Correspondences | str:
    """Or why there are none."""
    overviews = moving.overview, fixed.overview
    if len(fixed.stars) and (stars := match_stars(moving.stars, fixed.stars)):
        if len(stars[0]) < _FEW_STARS:
            found = _matched(overviews, (moving.features, fixed.features), EFFORTS["fast"], seed)
            if not isinstance(found, str) and len(found.source) > _MORE * len(stars[0]):
                return found
        return Correspondences(
            apply(overviews[0].to_full, stars[0]), apply(overviews[1].to_full, stars[1]), stars[2], True
        )
    found = _matched(overviews, (moving.features, fixed.features), options, seed)
    for patches in (
        _footprints(moving, fixed) if isinstance(found, str) and are_on_the_map(moving, fixed) else ()
    ):
        near = _matched(
            patches, (moving.features_of(patches[0]), fixed.features_of(patches[1])), options, seed
        )
        if not isinstance(near, str):
            return near
    return found
