"""The surface on which a mosaic is drawn: the central picture's plane or, for a wide panorama, a sphere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anyview.registration.mosaicking.layout import ONE_SPOT, Layout
from anyview.registration.transforms import apply, corners, zoom_at

MAX_SAMPLES = 200_000_000  # pixels times bands; a larger mosaic is drawn smaller
_WIDEST = math.cos(math.radians(62))  # off the axis, that a plane shows
_MOST_STRETCH = 6.0


def _border(size: tuple[int, int]) -> np.ndarray:
    ends = corners(size)
    return np.linspace(ends, np.roll(ends, -1, 0), 16, axis=1).reshape(-1, 2)


def _rays(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    rays = points @ matrix[:, :2].T + matrix[:, 2]
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


@dataclass(frozen=True)
class Canvas:
    size: tuple[int, int]
    matrices: dict[int, np.ndarray]
    sphere: np.ndarray | None  # 3x3, from longitude and latitude to its pixels
    shrunk: float

    def outline(self, index: int, size: tuple[int, int]) -> np.ndarray:
        if self.sphere is None:
            return apply(self.matrices[index], _border(size))
        x, y, z = _rays(self.matrices[index], _border(size)).T
        return apply(self.sphere, np.column_stack([np.arctan2(x, z), np.arcsin(y)]))

    def sources(self, index: int, points: np.ndarray) -> np.ndarray:
        """Its (..., 2) pixels -> those of a picture; NaN behind it."""
        back = np.linalg.inv(self.matrices[index])
        if self.sphere is None:
            return apply(back, points)
        across, down = np.moveaxis(apply(np.linalg.inv(self.sphere), points), -1, 0)
        seen = (
            np.stack([np.cos(down) * np.sin(across), np.sin(down), np.cos(down) * np.cos(across)], -1)
            @ back.T
        )
        return seen[..., :2] / np.where(seen[..., 2:] > 0, seen[..., 2:], np.nan)


def _levelled(matrices: dict[int, np.ndarray], centre: int) -> dict[int, np.ndarray]:
    """People keep a camera's rows level, so down is across all of them."""
    rows = np.array([matrix[:, 0] / np.linalg.norm(matrix[:, 0]) for matrix in matrices.values()])
    down = np.linalg.eigh(rows.T @ rows + 0.01 * np.diag([1, 0, 1]))[1][:, 0]
    down *= np.sign(down @ matrices[centre][:, 1]) or 1
    right = np.cross(down, (0, 0, 1))
    turn = np.array([right := right / np.linalg.norm(right), down, np.cross(right, down)])
    return {index: turn @ matrix for index, matrix in matrices.items()}


def canvas_for(layout: Layout, sizes: Sequence[tuple[int, int]], bands: int) -> Canvas:
    """Without the pictures that its plane would stretch beyond use."""
    matrices, sphere = layout.matrices, None
    if layout.kind == ONE_SPOT:
        to_centre = np.linalg.inv(matrices[layout.centre])
        if (
            min(_rays(matrix, corners(sizes[index]))[:, 2].min() for index, matrix in matrices.items())
            < _WIDEST
        ):
            matrices, sphere = (
                _levelled(matrices, layout.centre),
                np.diag([to_centre[0, 0], to_centre[0, 0], 1]),
            )
        else:
            matrices = {index: to_centre @ matrix for index, matrix in matrices.items()}
    if sphere is None:
        zooms = {
            index: [zoom_at(matrix, point) for point in corners(sizes[index])]
            for index, matrix in matrices.items()
        }
        matrices = {
            index: matrix
            for index, matrix in matrices.items()
            if np.isfinite(apply(matrix, corners(sizes[index]))).all()
            and max(zooms[index]) < _MOST_STRETCH * min(zooms[index])
        }
    points = np.vstack(
        [Canvas((0, 0), matrices, sphere, 1).outline(index, sizes[index]) for index in matrices]
    )
    low, high = np.floor(points.min(0) + 0.6), np.ceil(points.max(0) + 0.4)
    shrunk = min(1, math.sqrt(MAX_SAMPLES / ((high - low).prod() * bands)))
    into = np.array([[shrunk, 0, -shrunk * low[0]], [0, shrunk, -shrunk * low[1]], [0, 0, 1]])
    width, height = np.ceil(shrunk * (high - low)).astype(int).tolist()
    if sphere is not None:
        return Canvas((width, height), matrices, into @ sphere, shrunk)
    matrices = {index: into @ matrix for index, matrix in matrices.items()}
    return Canvas(
        (width, height), {index: matrix / matrix[2, 2] for index, matrix in matrices.items()}, None, shrunk
    )
