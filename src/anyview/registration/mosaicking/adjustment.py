"""Bundle adjustment of a mosaic: every image's transform, fitted to all the links at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import expm, polar
from scipy.sparse.linalg import spsolve

from anyview.registration.geometry.transforms import (
    GENERATORS,
    MATRIX_BASIS,
    ROTATION_GENERATOR,
    fit_transform,
)
from anyview.registration.mosaicking.links import Link
from anyview.registration.mosaicking.spanning_trees import chain_transforms

PURE_ROTATION = "rotation"  # of a camera about its centre
# The generators of each motion model, simplest first.
MOTION_MODELS = {
    "translation": GENERATORS["translation"],
    "rigid": GENERATORS["rigid"],
    "similarity": GENERATORS["similarity"],
    PURE_ROTATION: np.array(
        [ROTATION_GENERATOR, MATRIX_BASIS[2] - MATRIX_BASIS[6], MATRIX_BASIS[5] - MATRIX_BASIS[7]]
    ),
    "affine": GENERATORS["affine"],
    "homography": GENERATORS["homography"],
}


@dataclass(frozen=True)
class MosaicAdjustmentOptions:
    """The solver's settings. Parameters are in normalised coordinates, where a side is about 1."""

    min_focal_ratio: float = 0.3  # of the longer side, in the search for an initial focal length
    max_focal_ratio: float = 8.0
    focal_candidates: int = 40
    min_iterations: int = 5
    max_iterations: int = 12
    # The Cauchy loss's scale is `cauchy_scale` times a quantile of the residuals, plus a floor.
    cauchy_scale: float = 3.0
    cauchy_floor_pixels: float = 0.1
    warm_up_iterations: int = 3  # in these the quantile is high, so that open loops can close
    warm_up_quantile: float = 0.98  # afterwards it is the median
    difference_step: float = 1e-6  # of the forward differences that give the Jacobian
    relative_damping: float = 1e-9  # times the Hessian's diagonal
    absolute_damping: float = 1e-3
    max_step: float = 0.5  # of any parameter
    convergence_step: float = 1e-6


_OPTIONS = MosaicAdjustmentOptions()
_MIN_DEPTH = 1e-6  # a point behind the camera is projected far away, and not mirrored


class MosaicAdjustment:
    """Robust Gauss-Newton on the transfer errors in each link's own pixels, which no shrinking can reduce.

    An image's pose is a 3x3 matrix between normalised coordinates. The central image's is held fixed.
    """

    def __init__(
        self, kind: str, links: Sequence[Link], sizes: Sequence[tuple[int, int]], centre: int
    ) -> None:
        self._kind, self._links, self._sizes, self._centre = kind, links, sizes, centre
        self._generators = MOTION_MODELS[kind]
        # For each point, the indices of its two images.
        self._images0, self._images1 = np.array([link.ends for link in links for _ in link.points[0]]).T
        source = np.vstack([link.points[0] for link in links])
        self._source = np.c_[source, np.ones(len(source))][..., None]
        self._target = np.vstack([link.points[1] for link in links])

    def _intrinsics(self, focal_ratio: float) -> np.ndarray:
        """Give each image's K. On a plane, all share the central image's unit of length."""
        matrices = []
        for width, height in self._sizes:
            side = max(width, height) if self._kind == PURE_ROTATION else max(self._sizes[self._centre])
            focal = focal_ratio * side
            matrices.append([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
        return np.array(matrices)

    def _relative_poses(self, focal_ratio: float) -> list[np.ndarray]:
        K = self._intrinsics(focal_ratio)
        poses = []
        for link in self._links:
            a, b = link.ends
            is_projective = self._kind in (PURE_ROTATION, "homography")
            matrix = link.matrix if is_projective else fit_transform(self._kind, *link.points)
            poses.append(np.linalg.solve(K[b], matrix @ K[a]))
        return poses

    def _initial_focal_ratio(self) -> float:
        """Find the focal length at which the links' homographies are nearest to rotations."""
        if self._kind != PURE_ROTATION:
            return 1.0
        ratios = np.geomspace(_OPTIONS.min_focal_ratio, _OPTIONS.max_focal_ratio, _OPTIONS.focal_candidates)
        return min(ratios, key=lambda ratio: np.log(np.linalg.cond(self._relative_poses(ratio))).mean())

    def _residuals(self, poses0: np.ndarray, poses1: np.ndarray, focal_ratio: float) -> np.ndarray:
        """Give the x and y residuals. A link's first image takes `poses0`, and its second `poses1`."""
        K = self._intrinsics(focal_ratio)
        rays = (poses0 @ np.linalg.inv(K))[self._images0] @ self._source
        projected = (K @ np.linalg.inv(poses1))[self._images1] @ rays
        return (projected[:, :2, 0] / np.maximum(projected[:, 2], _MIN_DEPTH) - self._target).ravel()

    def _weighted_jacobian(
        self, poses: np.ndarray, focal_ratio: float, residuals: np.ndarray, weights: np.ndarray
    ) -> sparse.csr_array:
        """Perturb all images at once, since a residual depends on only two. The focal length is last."""
        step, count = _OPTIONS.difference_step, len(self._generators)
        perturbed_poses = [poses @ perturbation for perturbation in expm(step * self._generators)]
        perturbed = [self._residuals(one, poses, focal_ratio) for one in perturbed_poses]
        perturbed += [self._residuals(poses, one, focal_ratio) for one in perturbed_poses]
        has_focal = self._kind == PURE_ROTATION
        perturbed.append(self._residuals(poses, poses, focal_ratio * (1 + step)) if has_focal else residuals)
        columns = [
            count * images.repeat(2) + parameter
            for images in (self._images0, self._images1)
            for parameter in range(count)
        ]
        columns.append(np.full(len(residuals), count * len(self._sizes)))
        is_free = np.ravel(columns) // count != self._centre
        values = np.ravel((np.array(perturbed) - residuals) * (1 / step) * weights) * is_free
        rows = np.tile(np.arange(len(residuals)), len(columns))
        return sparse.csr_array((values, (rows, np.ravel(columns))))

    def _gauss_newton_step(self, poses: np.ndarray, focal_ratio: float, quantile: float) -> np.ndarray:
        residuals = self._residuals(poses, poses, focal_ratio)
        distances = np.linalg.norm(residuals.reshape(-1, 2), axis=1).repeat(2)
        scale = _OPTIONS.cauchy_scale * np.quantile(distances, quantile) + _OPTIONS.cauchy_floor_pixels
        weights = 1 / np.hypot(1, distances / scale)  # the square roots of the IRLS weights
        jacobian = self._weighted_jacobian(poses, focal_ratio, residuals, weights)
        hessian = jacobian.T @ jacobian
        damping = _OPTIONS.relative_damping * hessian.diagonal() + _OPTIONS.absolute_damping
        step = spsolve((hessian + sparse.diags_array(damping)).tocsc(), -jacobian.T @ (weights * residuals))
        return step / max(1, np.abs(step).max() / _OPTIONS.max_step)

    def solve(self, tree_order: np.ndarray) -> dict[int, np.ndarray]:
        """Start from a spanning tree, and give each image's matrix to the central image's pixels.

        For a pure rotation, the matrices lead to rays in the central camera's frame.
        """
        focal_ratio = self._initial_focal_ratio()
        relative = self._relative_poses(focal_ratio)
        if self._kind == PURE_ROTATION:
            relative = [polar(pose)[0] for pose in relative]
        chained = chain_transforms(self._links, relative, tree_order, self._centre)
        poses = np.tile(np.eye(3), (len(self._sizes), 1, 1))
        poses[list(chained)] = list(chained.values())
        for iteration in range(_OPTIONS.max_iterations):
            quantile = _OPTIONS.warm_up_quantile if iteration < _OPTIONS.warm_up_iterations else 0.5
            step = self._gauss_newton_step(poses, focal_ratio, quantile)
            pose_steps = step[:-1].reshape(-1, len(self._generators))
            poses = poses @ expm(np.tensordot(pose_steps, self._generators, 1))
            focal_ratio = focal_ratio * np.exp(step[-1])
            if iteration + 1 >= _OPTIONS.min_iterations and np.abs(step).max() < _OPTIONS.convergence_step:
                break
        K = self._intrinsics(focal_ratio)
        to_frame = np.eye(3) if self._kind == PURE_ROTATION else K[self._centre]
        return {index: to_frame @ poses[index] @ np.linalg.inv(K[index]) for index in chained}
