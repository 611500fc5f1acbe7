"""Fusion: the points of one depth map that other views confirm, and that no finer view gives as well.

Each image is fused by itself, against a few neighbours, so the memory does not grow with their number.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from anyview.output import replacing
from anyview.reconstruction.georeference.earth import LocalFrame
from anyview.reconstruction.sparse import pixels_per_radian
from anyview.reconstruction.stereo.clouds import POINT
from anyview.reconstruction.stereo.depth.maps import DepthMap, read_depth_map
from anyview.reconstruction.stereo.options import FusionOptions
from anyview.reconstruction.stereo.photos import read_small_photo
from anyview.reconstruction.stereo.views import View, pixel_rays, project

# A step between two pixels that exceeds this share of their distance is an edge, and gives no normal.
_MAX_STEP_RATIO = 0.03


class DepthView(NamedTuple):
    """A view, and the file of its depth map."""

    view: View
    depth_map: Path


class _Votes(NamedTuple):
    """What the other views say of each pixel of a depth map."""

    num_confirmations: np.ndarray
    num_seeing_through: np.ndarray
    scales: np.ndarray  # the mean factor on its distance that the confirming views and it itself ask for
    has_finer_view: np.ndarray  # whether one of those views samples the surface more finely there


def fuse_view(
    reference: DepthView,
    others: Sequence[DepthView],
    frame: LocalFrame | None,
    options: FusionOptions,
    path: Path,
) -> tuple[int, int]:
    """Write one image's share of the cloud. This runs on a worker.

    The file holds `points`, an array of `POINT`, and for a model on the map their (N, 3) `on_map` positions.

    Returns:
        The number of those points, and that of the image's confirmed pixels, which finer views may give.
    """
    view, depth = reference.view, read_depth_map(reference.depth_map)
    camera = view.camera_for(depth.distances)
    # In the world's axes but about the camera, since float32 is too coarse far from the origin.
    vectors = pixel_rays(camera) @ view.rotation.astype(np.float32) * depth.distances[..., None]
    normals = _normals(vectors, options.normal_window_px)
    votes = _collect_votes(view, depth, vectors, normals, others, options)
    is_confirmed = votes.num_confirmations >= options.min_num_confirmations
    is_confirmed &= votes.num_confirmations > votes.num_seeing_through
    is_undisputed = (votes.num_confirmations > 0) & (votes.num_seeing_through == 0)
    is_confirmed |= is_undisputed & (depth.correlations > options.two_view_min_ncc)
    is_confirmed = _without_islands(is_confirmed, options.min_island_area_px)
    is_confirmed |= _without_islands(is_undisputed & depth.is_rough, options.two_view_min_rough_area_px)

    is_kept = is_confirmed & ~votes.has_finer_view
    is_on_grid = np.zeros_like(is_kept)
    is_on_grid[:: options.rough_spacing_px, :: options.rough_spacing_px] = True
    is_kept &= is_on_grid | ~depth.is_rough
    xyz = vectors[is_kept] * votes.scales[is_kept, None] + view.centre
    points = np.empty(len(xyz), POINT)
    points["xyz"], points["normal"] = xyz, normals[is_kept]
    points["rgb"] = read_small_photo(view.small_photo).rgb[is_kept]
    with replacing(path) as partial:
        np.savez(partial, points=points, on_map=frame.map_from_enu(xyz) if frame and len(xyz) else xyz[:0])
    return len(points), int(is_confirmed.sum())


def _without_islands(mask: np.ndarray, min_area: int) -> np.ndarray:
    _, islands, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return mask & (statistics[:, cv2.CC_STAT_AREA] >= min_area).take(np.asarray(islands, np.int32))


def _collect_votes(
    view: View,
    depth: DepthMap,
    vectors: np.ndarray,
    normals: np.ndarray,
    others: Sequence[DepthView],
    options: FusionOptions,
) -> _Votes:
    shape, is_rough = depth.distances.shape, depth.is_rough
    own_footprints = depth.distances / np.float32(pixels_per_radian(view.camera_for(depth.distances)))
    own_heights = -_dot(normals, vectors)  # of the camera above each point's tangent plane
    own_densities = own_heights / (depth.distances * own_footprints**2)  # of pixels on the surface
    num_confirmations, num_seeing_through = np.zeros((2, *shape), np.uint8)
    scale_sums, num_averaged, has_finer_view = (
        np.ones(shape, np.float32),
        np.ones(shape, np.uint8),
        np.zeros(shape, bool),
    )
    for other, path in others:
        theirs = read_depth_map(path)
        camera = other.camera_for(theirs.distances)
        in_other = cv2.transform(vectors, np.column_stack([other.rotation, other.in_camera(view.centre)]))
        x, y = cv2.split(project(camera, in_other))
        distances = np.sqrt(_dot(in_other, in_other))
        footprints = distances / np.float32(pixels_per_radian(camera))
        is_theirs_rough = cv2.remap(theirs.is_rough.view(np.uint8), x, y, cv2.INTER_NEAREST).view(bool)
        excess = cv2.remap(theirs.distances, x, y, cv2.INTER_LINEAR, borderValue=math.nan) - distances
        excess_px = excess / np.maximum(own_footprints, footprints)

        tolerances = np.where(
            is_rough | is_theirs_rough,
            np.float32(options.rough_agreement_px),
            np.float32(options.agreement_px),
        )
        confirms = np.abs(excess_px) < tolerances
        num_confirmations += confirms
        num_seeing_through += (excess_px > tolerances) & ~is_theirs_rough
        is_averaged = confirms & (is_rough | (~is_theirs_rough & (np.abs(excess_px) < options.averaging_px)))
        num_averaged += is_averaged
        scale_sums += np.where(is_averaged, 1 + excess / distances, 0)
        heights = own_heights + cv2.transform(normals, (other.centre - view.centre)[None])
        is_finer = heights / (distances * footprints**2) > options.finer_view_density_ratio * own_densities
        has_finer_view |= is_averaged & ~is_theirs_rough & (is_rough | is_finer)
    return _Votes(num_confirmations, num_seeing_through, scale_sums / num_averaged, has_finer_view)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return cv2.transform(first * second, np.ones((1, 3)))


def _normals(vectors: np.ndarray, side: int) -> np.ndarray:
    """Return (h, w, 3) unit normals that face the camera, from the mean steps between neighbouring points."""
    distances, means = np.sqrt(_dot(vectors, vectors)), []
    for axis in (0, 1):
        steps = np.diff(vectors, axis=axis, append=np.float32(np.nan)) / distances[..., None]
        steps[~(_dot(steps, steps) < _MAX_STEP_RATIO**2)] = 0
        means.append(cv2.blur(steps, (side, side)))
    normals = np.cross(*means)
    facing = -_dot(normals, vectors)[..., None]
    normals = np.where(np.abs(facing) > 0, normals * np.sign(facing), -vectors)
    return normals / np.sqrt(np.maximum(_dot(normals, normals), np.finfo(np.float32).tiny))[..., None]
