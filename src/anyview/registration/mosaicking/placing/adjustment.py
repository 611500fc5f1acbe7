"""Bundle adjustment of a mosaic: every image's transform and the lens, fitted to all the links at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import expm
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from anyview.registration.geometry.transforms import (
    GENERATORS,
    MATRIX_BASIS,
    ROTATION_GENERATOR,
    fit_transform,
)
from anyview.registration.mosaicking.link import Link
from anyview.registration.mosaicking.placing.lens import magnification, undistorted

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
_MAX_POINTS = 40  # of a link
_FIRST_STEP = 0.05  # every parameter starts here, since SciPy takes its first trust region from their size
_MAX_EVALUATIONS = 25
_MAX_DISTORTION = 0.25  # either way; past it, undistorting folds the image's corners back
_DISTORTION_PRIOR_PIXELS = 3.0  # the residual of a distortion of 1, so that matches which cannot tell give 0
_MIN_DEPTH = 1e-6  # a point behind the camera is projected far away, and not mirrored

Sizes = Sequence[tuple[int, int]]


class Lens(NamedTuple):
    focal_ratio: float = 1.0  # of an image's longer side; only a pure rotation has one
    distortion: float = 0.0


class Placed(NamedTuple):
    """Each image's matrix from its undistorted pixels to a common plane or, for a pure rotation, to rays."""

    matrices: dict[int, np.ndarray]
    lens: Lens


def intrinsics(sizes: Sizes | np.ndarray, focal_ratio: float) -> np.ndarray:
    """(N, 3, 3) camera matrices."""
    sides = np.asarray(sizes, float)
    matrices = np.tile(np.eye(3), (len(sides), 1, 1))
    matrices[:, 0, 0] = matrices[:, 1, 1] = focal_ratio * sides.max(1)
    matrices[:, :2, 2] = (sides - 1) / 2
    return matrices


def relative_matrix(kind: str, link: Link, sizes: Sizes, lens: Lens) -> np.ndarray:
    """Fit a link's own transform of this kind, between its two images' undistorted pixels."""
    own_sizes = [sizes[end] for end in link.ends]
    points = [
        undistorted(one, size, lens.distortion) for one, size in zip(link.points, own_sizes, strict=True)
    ]
    if kind == PURE_ROTATION:
        K = intrinsics(own_sizes, lens.focal_ratio)
        rays = np.linalg.solve(K, np.dstack([points, np.ones((2, len(points[0])))]).mT).mT
        rays /= np.linalg.norm(rays, axis=2, keepdims=True)
        return K[1] @ Rotation.align_vectors(rays[1], rays[0])[0].as_matrix() @ np.linalg.inv(K[0])
    # A few matches in a narrow overlap leave a homography free to go anywhere else.
    is_unsafe = kind in ("affine", "homography") and _is_thin(points[0])
    return fit_transform("similarity" if is_unsafe else kind, points[0], points[1])


def _is_thin(points: np.ndarray) -> bool:
    spreads = np.linalg.svd(points - points.mean(0), compute_uv=False)
    return len(points) < 12 or spreads[1] < 0.1 * spreads[0]


class _Observations(NamedTuple):
    """All the links' matches, one a row."""

    links: np.ndarray  # (N,) the index of each one's link
    ends: np.ndarray  # (links, 2)
    points: np.ndarray  # (2, N, 2)
    sizes: np.ndarray  # (2, N, 2) of their images

    @classmethod
    def of(cls, links: Sequence[Link], sizes: Sizes) -> "_Observations":
        points = [np.array(link.points)[:, :: len(link.points[0]) // _MAX_POINTS + 1] for link in links]
        owners = np.repeat(np.arange(len(links)), [one.shape[1] for one in points])
        ends = np.array([link.ends for link in links])
        return cls(owners, ends, np.concatenate(points, 1), np.asarray(sizes)[ends[owners].T])

    def residuals(self, matrices: np.ndarray, distortion: float) -> np.ndarray:
        """(N, 2) transfer errors in each link's own pixels, which no shrinking of the mosaic can reduce."""
        source, target = undistorted(self.points, self.sizes, distortion)
        relative = np.linalg.solve(matrices[self.ends[:, 1]], matrices[self.ends[:, 0]])[self.links]
        projected = np.einsum("nij,nj->ni", relative[..., :2], source) + relative[..., 2]
        errors = projected[:, :2] / np.maximum(projected[:, 2:], _MIN_DEPTH) - target
        return errors / magnification(self.points[1], self.sizes[1], distortion)


def _as_array(matrices: dict[int, np.ndarray], count: int) -> np.ndarray:
    array = np.tile(np.eye(3), (count, 1, 1))
    array[list(matrices)] = list(matrices.values())
    return array


def link_errors(links: Sequence[Link], placed: Placed, sizes: Sizes) -> np.ndarray:
    """Give each link's median transfer error, in pixels."""
    observations = _Observations.of(links, sizes)
    residuals = observations.residuals(_as_array(placed.matrices, len(sizes)), placed.lens.distortion)
    errors = np.linalg.norm(residuals, axis=1)
    counts = np.bincount(observations.links)
    return errors[np.lexsort([errors, observations.links])][np.cumsum(counts) - (counts + 1) // 2]


def adjust(
    kind: str,
    links: Sequence[Link],
    sizes: Sizes,
    start: Placed,
    held: Sequence[int],
    loss_scale: float,
    fits_distortion: bool,
) -> Placed:
    """Minimise a soft L1 loss of the transfer errors, by SciPy's trust-region solver.

    Args:
        kind: The motion model.
        links: The matches.
        sizes: Every image's width and height.
        start: The first guess. Each matrix is multiplied by a transform of the model's own kind.
        held: The images that stay where they are, one in each connected component.
        loss_scale: The residual, in pixels, from which on a match counts for less.
        fits_distortion: Whether the lens's distortion is free.
    """
    generators, observations = MOTION_MODELS[kind], _Observations.of(links, sizes)
    free, count = np.array(sorted(start.matrices.keys() - set(held))), len(generators)
    has_focal = kind == PURE_ROTATION
    # The parameters act on coordinates in which an image's side is about 1, so that all have one scale.
    poses = _as_array(start.matrices, len(sizes)) @ intrinsics(sizes, start.lens.focal_ratio)

    def decoded(parameters: np.ndarray) -> tuple[np.ndarray, Lens]:
        parameters = parameters - _FIRST_STEP
        log_focal, distortion = parameters[-2:] * (has_focal, fits_distortion)
        distortion = np.clip(start.lens.distortion + distortion, -_MAX_DISTORTION, _MAX_DISTORTION)
        lens, moved = Lens(start.lens.focal_ratio * np.exp(log_focal), float(distortion)), poses.copy()
        moved[free] = poses[free] @ expm(np.tensordot(parameters[:-2].reshape(-1, count), generators, 1))
        return moved @ np.linalg.inv(intrinsics(sizes, lens.focal_ratio)), lens

    def residuals(parameters: np.ndarray) -> np.ndarray:
        matrices, lens = decoded(parameters)
        return np.append(
            observations.residuals(matrices, lens.distortion), _DISTORTION_PRIOR_PIXELS * lens.distortion
        )

    touches = sparse.csr_array(observations.ends[:, :1] == free) + sparse.csr_array(
        observations.ends[:, 1:] == free
    )
    by_poses = sparse.kron(touches[observations.links], np.ones((2, count)))
    by_lens = np.ones((by_poses.shape[0] + 1, 2)) * (has_focal, fits_distortion)
    sparsity = sparse.hstack([sparse.vstack([by_poses, sparse.csr_array((1, by_poses.shape[1]))]), by_lens])
    solution = least_squares(
        residuals,
        np.full(sparsity.shape[1], _FIRST_STEP),
        jac_sparsity=sparsity,
        loss="soft_l1",
        f_scale=loss_scale,
        x_scale="jac",
        ftol=1e-4,
        max_nfev=_MAX_EVALUATIONS,
        tr_options={"atol": 1e-8, "btol": 1e-8, "regularize": False},
    )
    matrices, lens = decoded(solution.x)
    return Placed({index: matrices[index] for index in start.matrices}, lens)
