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
from anyview.reconstruction.stereo.depth_maps import DepthMap, read_depth_map
from anyview.reconstruction.stereo.options import FusionOptions
from anyview.reconstruction.stereo.photos import read_small_photo
from anyview.reconstruction.stereo.views import View, pixel_rays, project


class DepthView(NamedTuple):
    """A view, and the file of its depth map."""

    view: View
    depth_map: Path


class _Votes(NamedTuple):
    """What the other views say of each pixel of a depth map."""

    num_confirmations: np.ndarray
    num_seeing_through: np.ndarray
    scales: np.ndarray  # the mean factor on its distance that the confirming views and it itself ask for
    has_finer_view: np.ndarray  # whether one of those views has smaller pixels there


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
    votes = _collect_votes(view, depth, vectors, others, options)
    is_confirmed = votes.num_confirmations >= options.min_num_confirmations
    is_confirmed &= votes.num_confirmations > votes.num_seeing_through
    is_undisputed = (votes.num_confirmations > 0) & (votes.num_seeing_through == 0)
    is_confirmed |= is_undisputed & (depth.correlations > options.two_view_min_ncc)
    is_confirmed = _without_islands(is_confirmed, options.min_island_area_px)
    is_confirmed |= _without_islands(is_undisputed & depth.is_rough, options.two_view_min_rough_area_px)

    vectors *= votes.scales[..., None]
    is_kept = is_confirmed & ~votes.has_finer_view
    is_on_grid = np.zeros_like(is_kept)
    is_on_grid[:: options.rough_spacing_px, :: options.rough_spacing_px] = True
    is_kept &= is_on_grid | ~depth.is_rough
    xyz = vectors[is_kept] + view.centre
    points = np.empty(len(xyz), POINT)
    points["xyz"] = xyz
    points["normal"] = _normals(vectors, is_confirmed, is_kept, options.normal_window_px)
    points["rgb"] = read_small_photo(view.small_photo).rgb[is_kept]
    with replacing(path) as partial:
        np.savez(partial, points=points, on_map=frame.map_from_enu(xyz) if frame and len(xyz) else xyz[:0])
    return len(points), int(is_confirmed.sum())


def _without_islands(mask: np.ndarray, min_area: int) -> np.ndarray:
    _, islands, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return mask & (statistics[:, cv2.CC_STAT_AREA] >= min_area)[islands]


def _collect_votes(
    view: View, depth: DepthMap, vectors: np.ndarray, others: Sequence[DepthView], options: FusionOptions
) -> _Votes:
    shape, is_rough = depth.distances.shape, depth.is_rough
    own_footprints = depth.distances / np.float32(pixels_per_radian(view.camera_for(depth.distances)))
    votes = _Votes(
        np.zeros(shape, np.uint8),
        np.zeros(shape, np.uint8),
        np.ones(shape, np.float32),
        np.zeros(shape, bool),
    )
    num_averaged = np.ones(shape, np.uint8)
    for other, path in others:
        theirs = read_depth_map(path)
        camera = other.camera_for(theirs.distances)
        in_other = cv2.transform(vectors, np.column_stack([other.rotation, other.in_camera(view.centre)]))
        pixels = cv2.split(project(camera, in_other))
        distances = np.sqrt(cv2.transform(in_other * in_other, np.ones((1, 3))))
        excess = cv2.remap(theirs.distances, *pixels, cv2.INTER_LINEAR, borderValue=math.nan) - distances
        is_theirs_rough = cv2.remap(theirs.is_rough.view(np.uint8), *pixels, cv2.INTER_NEAREST).view(bool)
        their_footprints = distances / np.float32(pixels_per_radian(camera))
        tolerances = np.maximum(own_footprints, their_footprints) * np.where(
            is_rough | is_theirs_rough,
            np.float32(options.rough_agreement_px),
            np.float32(options.agreement_px),
        )
        confirms = np.abs(excess) < tolerances
        votes.num_confirmations[:] += confirms
        votes.num_seeing_through[:] += (excess > tolerances) & ~is_theirs_rough
        is_as_good = confirms & (is_rough | ~is_theirs_rough)
        num_averaged += is_as_good
        votes.scales[:] += np.where(is_as_good, 1 + excess / distances, 0)
        votes.has_finer_view[:] |= (
            is_as_good & ~is_theirs_rough & (is_rough | (their_footprints < own_footprints))
        )
    return votes._replace(scales=votes.scales / num_averaged)


def _normals(vectors: np.ndarray, is_valid: np.ndarray, is_wanted: np.ndarray, side: int) -> np.ndarray:
    """Return unit normals that face the camera, from the mean steps between neighbouring pixels' points."""
    vectors = np.where(is_valid[..., None], vectors, np.float32(np.nan))
    steps = (np.diff(vectors, axis=axis, append=np.float32(np.nan)) for axis in (0, 1))
    down, right = (cv2.blur(np.where(np.isnan(step), 0, step), (side, side))[is_wanted] for step in steps)
    normals, towards_camera = np.cross(down, right), -vectors[is_wanted]
    facing = np.einsum("ij,ij->i", normals, towards_camera)[:, None]
    normals = np.where(np.abs(facing) > 0, normals * np.sign(facing), towards_camera).astype(float)
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)
