"""The surface on which a mosaic is drawn: a plane or, for a wide panorama, a sphere."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anyview.media.images import Window
from anyview.registration.geometry.transforms import (
    image_corners,
    local_scale,
    transform_points,
    upsampling_matrix,
)
from anyview.registration.mosaicking.placing.adjustment import PURE_ROTATION, intrinsics
from anyview.registration.mosaicking.placing.layout import MosaicLayout
from anyview.registration.mosaicking.placing.lens import distorted, undistorted
from anyview.registration.sampling.windows import bounding_window

_PLANE_MAX_ANGLE_DEGREES = 62.0  # of a corner from the optical axis; a wider view takes a sphere
_PLANE_MAX_SCALE_RATIO = 6.0  # between an image's most and least magnified corners
_LEVEL_PRIOR_WEIGHT = 0.01  # in images, with which the cameras are taken to be upright
_OUTLINE_POINTS_PER_SIDE = 16
_EDGE_TOLERANCE_PIXELS = 0.1  # an outline that passes a pixel's edge by less adds no pixel


def _border_points(size: tuple[int, int]) -> np.ndarray:
    corners = image_corners(size)
    return np.linspace(corners, np.roll(corners, -1, 0), _OUTLINE_POINTS_PER_SIDE, axis=1).reshape(-1, 2)


def _unit_rays(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    rays = points @ matrix[:, :2].T + matrix[:, 2]
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


@dataclass(frozen=True)
class Canvas:
    """A mosaic's pixel grid, and each image's place on it."""

    size: tuple[int, int]
    matrices: dict[int, np.ndarray]  # from each image, undistorted, to the canvas's pixels or to rays
    sizes: Sequence[tuple[int, int]]  # of every image
    distortion: float
    sphere: np.ndarray | None  # the affine matrix from longitude and latitude, in radians, to its pixels
    origin: np.ndarray  # (2,) where its top-left pixel lies in the layout's own frame

    def outline(self, index: int) -> np.ndarray:
        """Give (N, 2) points along an image's border, on the canvas."""
        border = undistorted(_border_points(self.sizes[index]), self.sizes[index], self.distortion)
        if self.sphere is None:
            return transform_points(self.matrices[index], border)
        x, y, z = _unit_rays(self.matrices[index], border).T
        return transform_points(self.sphere, np.column_stack([np.arctan2(x, z), np.arcsin(y)]))

    def extent(self, index: int) -> np.ndarray:
        """Give points that bound an image on the canvas: its outline, and any pole that it shows."""
        points = self.outline(index)
        if self.sphere is None:
            return points
        (left, top), (right, bottom) = transform_points(self.sphere, np.array([[-2, -1], [2, 1]]) * np.pi / 2)
        if np.ptp(points[:, 0]) > (right - left) / 2:  # it wraps round the back
            points = np.vstack([points, [(left, points[0, 1]), (right, points[0, 1])]])
        poles = np.array([(left, top), (left, bottom)])
        there = self.to_image(index, poles)
        return np.vstack([points, poles[((there > 0) & (there < self.sizes[index])).all(1)]])

    @cached_property
    def footprints(self) -> dict[int, Window]:
        """The part of the canvas that each image may cover."""
        return {index: bounding_window(self.extent(index), 1, self.size) for index in self.matrices}

    def to_image(self, index: int, points: np.ndarray) -> np.ndarray:
        """Project (..., 2) points of the canvas into an image. Those behind its camera become NaN."""
        inverse = np.linalg.inv(self.matrices[index])
        if self.sphere is None:
            return distorted(transform_points(inverse, points), self.sizes[index], self.distortion)
        longitude, latitude = np.moveaxis(transform_points(np.linalg.inv(self.sphere), points), -1, 0)
        radius = np.cos(latitude)
        rays = np.stack([radius * np.sin(longitude), np.sin(latitude), radius * np.cos(longitude)], -1)
        projected = rays @ inverse.T
        ideal = projected[..., :2] / np.where(projected[..., 2:] > 0, projected[..., 2:], np.nan)
        return distorted(ideal, self.sizes[index], self.distortion)


def _levelled(
    matrices: Mapping[int, np.ndarray], sizes: Sequence[tuple[int, int]], centre: int
) -> dict[int, np.ndarray]:
    """Level a panorama as Brown and Lowe (2007) do: down is the normal of all the cameras' x axes.

    Where the cameras were all rolled alike, as on a tripod whose head leans, their axes lie on a cone, and
    down is that cone's axis. So the axes are taken about their mean, as far as they span a circle.
    """
    x_axes, y_axes = (
        np.array([matrix[:, axis] / np.linalg.norm(matrix[:, axis]) for matrix in matrices.values()])
        for axis in (0, 1)
    )
    mean = x_axes.mean(0)
    centred = x_axes - mean * (np.linalg.norm(mean) < 0.5)
    upright = y_axes.mean(0) / (np.linalg.norm(y_axes.mean(0)) + 1e-9)
    scatter = centred.T @ centred - _LEVEL_PRIOR_WEIGHT * np.outer(upright, upright)
    down = np.linalg.eigh(scatter).eigenvectors[:, 0]
    down *= math.copysign(1, down @ upright)
    right = np.cross(down, _unit_rays(matrices[centre], (np.array(sizes[centre]) - 1) / 2))
    right /= np.linalg.norm(right)
    rotation = np.array([right, down, np.cross(right, down)])
    return {index: rotation @ matrix for index, matrix in matrices.items()}


def _is_too_wide_for_plane(matrices: Mapping[int, np.ndarray], sizes: Sequence[tuple[int, int]]) -> bool:
    rays = np.vstack([_unit_rays(matrix, image_corners(sizes[index])) for index, matrix in matrices.items()])
    return bool(rays[:, 2].min() < math.cos(math.radians(_PLANE_MAX_ANGLE_DEGREES)))


def _fits_on_plane(matrix: np.ndarray, size: tuple[int, int]) -> bool:
    corners = image_corners(size)
    scales = [local_scale(matrix, corner) for corner in corners]
    is_before_horizon = bool(np.isfinite(transform_points(matrix, corners)).all())
    return is_before_horizon and max(scales) < _PLANE_MAX_SCALE_RATIO * min(scales)


def canvas_for(layout: MosaicLayout, sizes: Sequence[tuple[int, int]]) -> Canvas:
    """Choose the projection and bound the images. Those that a plane would stretch beyond use are dropped."""
    (matrices, lens), sphere = layout.placed, None
    if layout.kind == PURE_ROTATION:
        K = intrinsics([sizes[layout.centre]], lens.focal_ratio)[0]
        matrices = _levelled(matrices, sizes, layout.centre)
        if _is_too_wide_for_plane(matrices, sizes):
            sphere = np.diag([K[0, 0], K[0, 0], 1])
        else:
            matrices = {index: K @ matrix for index, matrix in matrices.items()}
    if sphere is None:
        matrices = {
            index: matrix for index, matrix in matrices.items() if _fits_on_plane(matrix, sizes[index])
        }

    unbounded = Canvas((0, 0), matrices, sizes, lens.distortion, sphere, np.zeros(2))
    points = np.vstack([np.zeros((0 if matrices else 1, 2)), *map(unbounded.extent, matrices)])
    low = np.floor(points.min(0) + (0.5 + _EDGE_TOLERANCE_PIXELS))
    high = np.ceil(points.max(0) + (0.5 - _EDGE_TOLERANCE_PIXELS))
    width, height = (high - low).astype(int).tolist()
    bounded, to_canvas = replace(unbounded, size=(width, height), origin=low), upsampling_matrix(1, *-low)
    if sphere is not None:
        return replace(bounded, sphere=to_canvas @ sphere)
    return replace(
        bounded, matrices={index: to_canvas @ matrix / matrix[2, 2] for index, matrix in matrices.items()}
    )
