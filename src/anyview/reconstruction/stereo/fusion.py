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
from anyview.reconstruction.stereo.depth_maps import read_depth_map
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
    votes = _collect_votes(view, vectors, depth.distances / pixels_per_radian(camera), others, options)
    is_confirmed = votes.num_confirmations >= options.min_num_confirmations
    is_confirmed |= (
        (votes.num_confirmations > 0)
        & (votes.num_seeing_through == 0)
        & (depth.correlations > options.two_view_min_ncc)
    )
    _, islands, statistics, _ = cv2.connectedComponentsWithStats(is_confirmed.view(np.uint8))
    is_confirmed &= statistics[islands, cv2.CC_STAT_AREA] >= options.min_island_area_px

    vectors *= votes.scales[..., None]
    is_kept = is_confirmed & ~votes.has_finer_view
    xyz = vectors[is_kept] + view.centre
    points = np.empty(len(xyz), POINT)
    points["xyz"] = xyz
    points["normal"] = _normals(vectors, is_confirmed, is_kept, options.normal_window_px)
    points["rgb"] = read_small_photo(view.small_photo).rgb[is_kept]
    with replacing(path) as partial:
        np.savez(partial, points=points, on_map=frame.map_from_enu(xyz) if frame and len(xyz) else xyz[:0])
    return len(points), int(is_confirmed.sum())


def _collect_votes(
    view: View,
    vectors: np.ndarray,
    footprints: np.ndarray,
    others: Sequence[DepthView],
    options: FusionOptions,
) -> _Votes:
    has_depth = np.isfinite(footprints)
    own_vectors, own_footprints = vectors[has_depth], footprints[has_depth]
    num_confirmations, num_seeing_through = np.zeros((2, len(own_vectors)), np.uint8)
    scale_sums, has_finer_view = np.ones(len(own_vectors), np.float32), np.zeros(len(own_vectors), bool)
    for other, path in others:
        their_distances = read_depth_map(path).distances
        camera = other.camera_for(their_distances)
        in_other = (own_vectors + (view.centre - other.centre).astype(np.float32)) @ other.rotation.T.astype(
            np.float32
        )
        distances = np.sqrt(np.einsum("ij,ij->i", in_other, in_other))
        excess = _sample(their_distances, project(camera, in_other)) - distances
        their_footprints = distances / np.float32(pixels_per_radian(camera))
        tolerances = options.agreement_px * np.maximum(own_footprints, their_footprints)
        confirms = np.abs(excess) < tolerances
        num_confirmations += confirms
        num_seeing_through += excess > tolerances
        scale_sums += np.where(confirms, 1 + excess / distances, 0)
        has_finer_view |= confirms & (their_footprints < own_footprints)

    def as_image(values: np.ndarray) -> np.ndarray:
        image = np.zeros(has_depth.shape, values.dtype)
        image[has_depth] = values
        return image

    scales = scale_sums / (1 + num_confirmations)
    return _Votes(*map(as_image, (num_confirmations, num_seeing_through, scales, has_finer_view)))


def _sample(distances: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Read a depth map at (N, 2) pixels. `cv2.remap` takes no side over 32,767, so they are folded into rows."""
    side = math.isqrt(len(pixels)) + 1
    folded = np.resize(pixels, (side, side, 2))  # which fills the last row with copies, or zeros
    found = cv2.remap(distances, folded, None, cv2.INTER_LINEAR, borderValue=math.nan)  # type: ignore[call-overload]
    return found.ravel()[: len(pixels)]


def _normals(vectors: np.ndarray, is_valid: np.ndarray, is_wanted: np.ndarray, side: int) -> np.ndarray:
    """Return unit normals that face the camera, from the mean steps between neighbouring pixels' points."""
    vectors = np.where(is_valid[..., None], vectors, np.float32(np.nan))
    steps = (np.diff(vectors, axis=axis, append=np.float32(np.nan)) for axis in (0, 1))
    down, right = (cv2.blur(np.where(np.isnan(step), 0, step), (side, side))[is_wanted] for step in steps)
    normals, towards_camera = np.cross(down, right), -vectors[is_wanted]
    facing = np.einsum("ij,ij->i", normals, towards_camera)[:, None]
    normals = np.where(np.abs(facing) > 0, normals * np.sign(facing), towards_camera).astype(float)
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)
