"""The elastic part of an alignment: a cubic B-spline of shifts over the fixed picture."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

_CELLS = 40  # along the longer side
_RELAXATIONS = 300
_LEAST_LENGTH, _MOST_SLOPE = 0.1, 2.0  # what is left of a short line; and pixels of shift for each pixel
_INVERSIONS, _DAMPING = 2000, 0.3


class Field(NamedTuple):
    """Where the global transform would put a point at p + shift(p), it really belongs at p."""

    spacing: float
    nodes: np.ndarray  # (rows, columns, 2); the first lies one spacing above and left of (0, 0)

    @classmethod
    def still(cls, size: tuple[int, int], cells: int = _CELLS) -> "Field":
        spacing = max(size) / cells
        return cls(spacing, np.zeros((*(int(side / spacing) + 4 for side in size[::-1]), 2)))

    def shifts(self, points: np.ndarray) -> np.ndarray:
        where = np.moveaxis(np.nan_to_num(points)[..., ::-1] / self.spacing + 1, -1, 0)
        axes = (
            ndimage.map_coordinates(self.nodes[..., n], where, prefilter=False, mode="nearest")
            for n in (0, 1)
        )
        return np.stack(list(axes), -1)

    def weights(self, places: np.ndarray, axis: int) -> np.ndarray:
        """(nodes, places): each node's share at these x (axis 1) or y (axis 0)."""
        count = self.nodes.shape[axis]
        gaps = np.abs((places / self.spacing + 1).clip(1, count - 2) - np.arange(count)[:, None])
        return (((2 - gaps).clip(0) ** 3 - 4 * (1 - gaps).clip(0) ** 3) / 6).astype(np.float32)

    def dense(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(len(y), len(x), 2)"""
        down, across = self.weights(y, 0).T, self.weights(x, 1)
        return np.dstack([down @ self.nodes[..., n].astype(np.float32) @ across for n in (0, 1)])

    def undone(self, targets: np.ndarray) -> np.ndarray:
        """The p for which p + shift(p) is each target. The map is monotone, so damped steps reach it."""
        points, waiting = targets - self.shifts(targets), np.arange(len(targets))
        for _ in range(_INVERSIONS):
            left = targets[waiting] - points[waiting] - self.shifts(points[waiting])
            points[waiting] += _DAMPING * left
            if not len(waiting := waiting[(np.abs(left) > 1e-6).any(1)]):
                break
        return points

    def _is_gentle(self) -> np.ndarray:
        """Whether the Jacobian's symmetric part is positive definite, which rules out any fold.

        A spline's slopes are means of its nodes' differences, so theirs bound it everywhere.
        """
        along_y, along_x = (np.diff(self.nodes, axis=axis) / self.spacing for axis in (0, 1))
        (xx, yx), (xy, yy) = (np.moveaxis(one, 2, 0) for one in (along_x[1:], along_y[:, 1:]))
        wide, tall = (1 + ndimage.minimum_filter(one, 4) - _LEAST_LENGTH for one in (xx, yy))
        most, least = (
            (extreme(xy, 4) + extreme(yx, 4)) / 2
            for extreme in (ndimage.maximum_filter, ndimage.minimum_filter)
        )
        is_bounded = np.abs([xx, xy, yx, yy]).max(0) < _MOST_SLOPE
        return is_bounded & (wide > 0) & (wide * tall > np.maximum(most**2, least**2))

    def is_unfolded(self) -> bool:
        return bool(self._is_gentle().all())

    def relaxed(self) -> "Field":
        """Smoothed only where it is too steep."""
        field = self
        for attempt in range(_RELAXATIONS):
            if not (is_steep := np.pad(~field._is_gentle(), (1, 0))).any():
                break
            near = ndimage.maximum_filter(is_steep, 3 + 2 * (attempt // 20))[..., None]
            field = self._replace(
                nodes=np.where(near, ndimage.uniform_filter(field.nodes, (3, 3, 1)), field.nodes)
            )
        return field

    def stepped(self, change: np.ndarray) -> "Field":
        """By as much of this change as does not fold the picture."""
        trials = (self._replace(nodes=self.nodes + change / 2**halvings) for halvings in range(6))
        return next((trial for trial in trials if trial.is_unfolded()), self)

    def solved(self, curvature: np.ndarray, pull: np.ndarray, stiffness: float) -> np.ndarray:
        """The change that balances each node's `pull` (rows, columns, 2) against bending."""
        bending, count = stiffness * _bending(*self.nodes.shape[:2]), self.nodes.size // 2
        data = sparse.bsr_array((curvature.reshape(-1, 2, 2), np.arange(count), np.arange(count + 1)))
        return spsolve((data + bending).tocsc(), pull.ravel() - bending @ self.nodes.ravel()).reshape(
            self.nodes.shape
        )

    def through(self, points: np.ndarray, shifts: np.ndarray, stiffness: float) -> "Field":
        """Fitted to scattered shifts, of which some may be wrong."""
        field, down, across = self, self.weights(points[:, 1], 0), self.weights(points[:, 0], 1)
        for _ in range(5):
            left = shifts - field.shifts(points)
            off = np.linalg.norm(left, axis=1)
            trust = 1 / (1 + (off / (3 * np.median(off) + 1e-6)) ** 2)
            mass, x, y = ((down * values) @ across.T for values in (trust, *(trust * left.T)))
            field = field.stepped(
                field.solved(mass[..., None, None] * np.eye(2), np.dstack([x, y]), stiffness)
            )
        return field


@cache
def _bending(rows: int, columns: int) -> sparse.csr_array:
    """A thin plate's energy, and a little stretch, so that the field levels off where nothing holds it."""

    def energy(count: int, order: int) -> sparse.csr_array:
        differences = np.diff(np.eye(count), order, axis=0)
        return sparse.csr_array(differences.T @ differences)

    terms = (1, 2, 0), (2, 1, 1), (1, 0, 2), (0.02, 1, 0), (0.02, 0, 1), (1e-6, 0, 0)
    plate = sum(
        weight * sparse.kron(energy(rows, down), energy(columns, across)) for weight, down, across in terms
    )
    return sparse.csr_array(sparse.kron(plate, sparse.eye_array(2)))
