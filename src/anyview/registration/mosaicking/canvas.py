"""The surface on which a mosaic is drawn: the central image's plane or, for a wide panorama, a sphere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anyview.registration.geometry.transforms import image_corners, local_scale, transform_points
from anyview.registration.mosaicking.adjustment import PURE_ROTATION
from anyview.registration.mosaicking.layout import MosaicLayout


@dataclass(frozen=True)
class CanvasOptions:
    """What a plane can show, and how large a mosaic may be."""

    max_samples: int = 200_000_000  # pixels times bands; a larger mosaic is drawn smaller
    plane_max_angle_degrees: float = 62.0  # of a corner from the optical axis; a wider view takes a sphere
    plane_max_scale_ratio: float = 6.0  # between an image's most and least magnified corners
    level_prior_weight: float = 0.01  # in images, with which the central camera is taken to be upright
    outline_points_per_side: int = 16
    edge_tolerance_pixels: float = 0.1  # an outline that passes a pixel's edge by less adds no pixel


_OPTIONS = CanvasOptions()


def _border_points(size: tuple[int, int]) -> np.ndarray:
    corners = image_corners(size)
    following = np.roll(corners, -1, 0)
    return np.linspace(corners, following, _OPTIONS.outline_points_per_side, axis=1).reshape(-1, 2)


def _unit_rays(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    rays = points @ matrix[:, :2].T + matrix[:, 2]
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


def _outline(matrix: np.ndarray, size: tuple[int, int], sphere: np.ndarray | None) -> np.ndarray:
    if sphere is None:
        return transform_points(matrix, _border_points(size))
    x, y, z = _unit_rays(matrix, _border_points(size)).T
    return transform_points(sphere, np.column_stack([np.arctan2(x, z), np.arcsin(y)]))


@dataclass(frozen=True)
class Canvas:
    """A mosaic's pixel grid, and each image's place on it."""

    size: tuple[int, int]
    matrices: dict[int, np.ndarray]  # from each image to the canvas's pixels or, on a sphere, to rays
    sphere: np.ndarray | None  # the affine matrix from longitude and latitude, in radians, to its pixels
    scale: float  # its pixels to one of the central image's; under 1 if it would not fit in memory

    def outline(self, index: int, size: tuple[int, int]) -> np.ndarray:
        """Give (N, 2) points along the border of an image of this size, on the canvas."""
        return _outline(self.matrices[index], size, self.sphere)

    def to_image(self, index: int, points: np.ndarray) -> np.ndarray:
        """Project (..., 2) points of the canvas into an image. Those behind its camera become NaN."""
        inverse = np.linalg.inv(self.matrices[index])
        if self.sphere is None:
            return transform_points(inverse, points)
        longitude, latitude = np.moveaxis(transform_points(np.linalg.inv(self.sphere), points), -1, 0)
        radius = np.cos(latitude)
        rays = np.stack([radius * np.sin(longitude), np.sin(latitude), radius * np.cos(longitude)], -1)
        projected = rays @ inverse.T
        return projected[..., :2] / np.where(projected[..., 2:] > 0, projected[..., 2:], np.nan)


def _straightened(matrices: dict[int, np.ndarray], centre: int) -> dict[int, np.ndarray]:
    """Level a panorama as Brown and Lowe (2007) do: down is the normal of all the cameras' x axes."""
    x_axes = np.array([matrix[:, 0] / np.linalg.norm(matrix[:, 0]) for matrix in matrices.values()])
    scatter = x_axes.T @ x_axes + _OPTIONS.level_prior_weight * np.diag([1, 0, 1])
    down = np.linalg.eigh(scatter).eigenvectors[:, 0]
    if down @ matrices[centre][:, 1] < 0:
        down = -down
    right = np.cross(down, (0, 0, 1))
    right /= np.linalg.norm(right)
    rotation = np.array([right, down, np.cross(right, down)])
    return {index: rotation @ matrix for index, matrix in matrices.items()}


def _is_too_wide_for_plane(layout: MosaicLayout, sizes: Sequence[tuple[int, int]]) -> bool:
    rays = np.vstack([_unit_rays(matrix, image_corners(sizes[i])) for i, matrix in layout.matrices.items()])
    return bool(rays[:, 2].min() < math.cos(math.radians(_OPTIONS.plane_max_angle_degrees)))


def _fits_on_plane(matrix: np.ndarray, size: tuple[int, int]) -> bool:
    corners = image_corners(size)
    scales = [local_scale(matrix, corner) for corner in corners]
    is_before_horizon = bool(np.isfinite(transform_points(matrix, corners)).all())
    return is_before_horizon and max(scales) < _OPTIONS.plane_max_scale_ratio * min(scales)


def canvas_for(layout: MosaicLayout, sizes: Sequence[tuple[int, int]], bands: int) -> Canvas:
    """Choose the projection and bound the images. Those that a plane would stretch beyond use are dropped."""
    matrices, sphere = layout.matrices, None
    if layout.kind == PURE_ROTATION:
        K = np.linalg.inv(matrices[layout.centre])
        if _is_too_wide_for_plane(layout, sizes):
            matrices = _straightened(matrices, layout.centre)
            sphere = np.diag([K[0, 0], K[0, 0], 1])
        else:
            matrices = {index: K @ matrix for index, matrix in matrices.items()}
    if sphere is None:
        matrices = {
            index: matrix for index, matrix in matrices.items() if _fits_on_plane(matrix, sizes[index])
        }

    points = np.vstack([_outline(matrix, sizes[index], sphere) for index, matrix in matrices.items()])
    low = np.floor(points.min(0) + (0.5 + _OPTIONS.edge_tolerance_pixels))
    high = np.ceil(points.max(0) + (0.5 - _OPTIONS.edge_tolerance_pixels))
    scale = min(1, math.sqrt(_OPTIONS.max_samples / ((high - low).prod() * bands)))
    to_canvas = np.array([[scale, 0, -scale * low[0]], [0, scale, -scale * low[1]], [0, 0, 1]])
    width, height = np.ceil(scale * (high - low)).astype(int).tolist()
    if sphere is not None:
        return Canvas((width, height), matrices, to_canvas @ sphere, scale)
    matrices = {index: to_canvas @ matrix for index, matrix in matrices.items()}
    matrices = {index: matrix / matrix[2, 2] for index, matrix in matrices.items()}
    return Canvas((width, height), matrices, None, scale)
