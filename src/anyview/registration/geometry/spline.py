"""The elastic part of an alignment: a free-form deformation by cubic B-splines that never folds."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from anyview.registration.geometry.transforms import cauchy_weights


@dataclass(frozen=True)
class SplineOptions:
    """The limits that keep a displacement field invertible, and the iterations of its solvers."""

    min_stretch: float = 0.1  # the share of its length that a short line keeps
    max_gradient: float = 2.0  # pixels of displacement per pixel
    membrane_weight: float = 0.02  # of the thin-plate energy: the field levels off where no data holds it
    ridge_weight: float = 1e-6  # likewise: it keeps the normal equations regular
    fit_iterations: int = 5
    cauchy_scale: float = 3.0  # times the median residual
    line_search_halvings: int = 6
    max_smoothing_passes: int = 300
    passes_per_widening: int = 20  # after so many, a wider neighbourhood is smoothed
    max_inverse_iterations: int = 2000
    inverse_damping: float = 0.3  # the share of the residual that one iteration takes
    inverse_tolerance_pixels: float = 1e-6


_OPTIONS = SplineOptions()
_SUPPORT = 4  # nodes along each axis that bear on one point


@dataclass(frozen=True, eq=False)
class DisplacementField:
    """A displacement d over the fixed image. What the global transform puts at p + d(p) belongs at p.

    Attributes:
        spacing: The distance between nodes, in pixels.
        nodes: (rows, columns, 2) B-spline coefficients. The first lies at (-spacing, -spacing).
    """

    spacing: float
    nodes: np.ndarray

    @classmethod
    def zeros(cls, size: tuple[int, int], cells: int) -> "DisplacementField":
        """Make the identity field over an image of this size, with so many cells along its longer side."""
        spacing = max(size) / cells
        columns, rows = (int(side / spacing) + _SUPPORT for side in size)
        return cls(spacing, np.zeros((rows, columns, 2)))

    def node_positions(self) -> np.ndarray:
        """Give the (rows, columns, 2) places of the nodes, in pixels."""
        rows, columns = np.indices(self.nodes.shape[:2])
        return (np.dstack([columns, rows]) - 1) * self.spacing

    def at(self, points: np.ndarray) -> np.ndarray:
        """Evaluate the displacements at (..., 2) points."""
        indices = np.moveaxis(np.nan_to_num(points)[..., ::-1] / self.spacing + 1, -1, 0)
        components = [
            ndimage.map_coordinates(self.nodes[..., axis], indices, prefilter=False, mode="nearest")
            for axis in (0, 1)
        ]
        return np.stack(components, -1)

    def basis(self, coordinates: np.ndarray, axis: int) -> np.ndarray:
        """Evaluate the (nodes, coordinates) cubic B-spline basis along y (axis 0) or x (axis 1)."""
        count = self.nodes.shape[axis]
        distances = np.abs((coordinates / self.spacing + 1).clip(1, count - 2) - np.arange(count)[:, None])
        return (((2 - distances).clip(0) ** 3 - 4 * (1 - distances).clip(0) ** 3) / 6).astype(np.float32)

    def on_grid(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Evaluate the (len(y), len(x), 2) displacements on a grid, where the basis is separable."""
        basis_y, basis_x = self.basis(y, 0).T, self.basis(x, 1)
        return np.dstack([basis_y @ self.nodes[..., axis].astype(np.float32) @ basis_x for axis in (0, 1)])

    def inverse(self, targets: np.ndarray) -> np.ndarray:
        """Solve p + d(p) = target by damped fixed-point iteration, which converges on a monotone field."""
        points = targets - self.at(targets)
        active = np.arange(len(targets))
        for _ in range(_OPTIONS.max_inverse_iterations):
            residuals = targets[active] - points[active] - self.at(points[active])
            points[active] += _OPTIONS.inverse_damping * residuals
            active = active[(np.abs(residuals) > _OPTIONS.inverse_tolerance_pixels).any(1)]
            if not len(active):
                break
        return points

    def _monotone_cells(self) -> np.ndarray:
        """Tell for each cell whether the Jacobian's symmetric part is positive definite, so it cannot fold.

        A B-spline's derivatives are convex combinations of its nodes' differences, which so bound them.
        """
        du_dx, dv_dx = np.moveaxis(np.diff(self.nodes, axis=1)[1:] / self.spacing, 2, 0)
        du_dy, dv_dy = np.moveaxis(np.diff(self.nodes, axis=0)[:, 1:] / self.spacing, 2, 0)
        stretch_x = 1 + ndimage.minimum_filter(du_dx, _SUPPORT) - _OPTIONS.min_stretch
        stretch_y = 1 + ndimage.minimum_filter(dv_dy, _SUPPORT) - _OPTIONS.min_stretch
        max_shear = (ndimage.maximum_filter(du_dy, _SUPPORT) + ndimage.maximum_filter(dv_dx, _SUPPORT)) / 2
        min_shear = (ndimage.minimum_filter(du_dy, _SUPPORT) + ndimage.minimum_filter(dv_dx, _SUPPORT)) / 2
        is_bounded = np.abs([du_dx, du_dy, dv_dx, dv_dy]).max(0) < _OPTIONS.max_gradient
        return is_bounded & (stretch_x > 0) & (stretch_x * stretch_y > np.maximum(max_shear**2, min_shear**2))

    def is_invertible(self) -> bool:
        """Tell whether p + d(p) is monotone everywhere, with a margin."""
        return bool(self._monotone_cells().all())

    def unfold(self) -> "DisplacementField":
        """Smooth the nodes by a box filter, only where the field is too steep to be invertible."""
        field = self
        for index in range(_OPTIONS.max_smoothing_passes):
            is_steep = np.pad(~field._monotone_cells(), (1, 0))
            if not is_steep.any():
                break
            is_near = ndimage.maximum_filter(is_steep, 3 + 2 * (index // _OPTIONS.passes_per_widening))
            smoothed = ndimage.uniform_filter(field.nodes, (3, 3, 1))
            field = replace(self, nodes=np.where(is_near[..., None], smoothed, field.nodes))
        return field

    def line_search(self, step: np.ndarray) -> "DisplacementField":
        """Backtrack along a step of the nodes, until the field is invertible."""
        for halvings in range(_OPTIONS.line_search_halvings):
            trial = replace(self, nodes=self.nodes + step / 2**halvings)
            if trial.is_invertible():
                return trial
        return self

    def gauss_newton_step(self, hessian: np.ndarray, descent: np.ndarray, stiffness: float) -> np.ndarray:
        """Solve for the step of the nodes that minimises a data term plus `stiffness` times bending energy.

        Args:
            hessian: The data term's 2x2 block at each node, (rows, columns, 2, 2) or (rows, columns, 4).
            descent: Its negative gradient, (rows, columns, 2).
            stiffness: The weight of the bending energy.
        """
        rows, columns = self.nodes.shape[:2]
        count = rows * columns
        bending = stiffness * _bending_energy(rows, columns)
        data_term = sparse.bsr_array((hessian.reshape(-1, 2, 2), np.arange(count), np.arange(count + 1)))
        step = spsolve((data_term + bending).tocsc(), descent.ravel() - bending @ self.nodes.ravel())
        return step.reshape(self.nodes.shape)

    def fit(self, points: np.ndarray, displacements: np.ndarray, stiffness: float) -> "DisplacementField":
        """Fit the field to scattered displacements, of which some may be outliers, by regularised IRLS."""
        field = self
        basis_y, basis_x = self.basis(points[:, 1], 0), self.basis(points[:, 0], 1)
        for _ in range(_OPTIONS.fit_iterations):
            residuals = displacements - field.at(points)
            weights = cauchy_weights(np.linalg.norm(residuals, axis=1), _OPTIONS.cauchy_scale)
            lumped_weights = (basis_y * weights) @ basis_x.T
            descent = np.dstack([(basis_y * values) @ basis_x.T for values in weights * residuals.T])
            hessian = lumped_weights[..., None, None] * np.eye(2)
            field = field.line_search(field.gauss_newton_step(hessian, descent, stiffness))
        return field


@cache
def _bending_energy(rows: int, columns: int) -> sparse.csr_array:
    """Give the quadratic form of a thin plate's energy on the nodes, with weak membrane and ridge terms."""

    def squared_differences(count: int, order: int) -> sparse.csr_array:
        differences = np.diff(np.eye(count), order, axis=0)
        return sparse.csr_array(differences.T @ differences)

    def energy(order_y: int, order_x: int) -> sparse.csr_array:
        return sparse.kron(squared_differences(rows, order_y), squared_differences(columns, order_x))

    total = (
        energy(2, 0)
        + 2 * energy(1, 1)
        + energy(0, 2)
        + _OPTIONS.membrane_weight * energy(1, 0)
        + _OPTIONS.membrane_weight * energy(0, 1)
        + _OPTIONS.ridge_weight * energy(0, 0)
    )
    return sparse.csr_array(sparse.kron(total, sparse.eye_array(2)))
