"""The global transforms as 3x3 matrices, and their robust fit to matched points."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from anyview.errors import AnyviewError

Transform = Literal["auto", "translation", "rigid", "similarity", "affine", "homography", "elastic"]
GLOBAL_TRANSFORMS = ("translation", "rigid", "similarity", "affine", "homography")  # simplest first

MATRIX_BASIS = np.eye(9).reshape(9, 3, 3)  # one matrix for each entry, in row-major order
ROTATION_GENERATOR = MATRIX_BASIS[3] - MATRIX_BASIS[1]
_SCALE_GENERATOR = MATRIX_BASIS[0] + MATRIX_BASIS[4]
# A basis of each group's Lie algebra: the exponential of any combination is a transform of that kind.
GENERATORS = {
    "translation": MATRIX_BASIS[[2, 5]],
    "rigid": np.array([MATRIX_BASIS[2], MATRIX_BASIS[5], ROTATION_GENERATOR]),
    "similarity": np.array([MATRIX_BASIS[2], MATRIX_BASIS[5], ROTATION_GENERATOR, _SCALE_GENERATOR]),
    "affine": MATRIX_BASIS[:6],
    "homography": MATRIX_BASIS[:8],
}
_REFLECTION = np.diag([-1.0, 1, 1])
_ERROR_PAST_HORIZON = 1e9  # pixels


@dataclass(frozen=True)
class IrlsOptions:
    """How iteratively reweighted least squares discounts outliers."""

    iterations: int = 6
    cauchy_scale: float = 2.5  # times the median residual


_IRLS = IrlsOptions()


def checked_transform(transform: str) -> str:
    """Return the name of a kind of transform, or refuse an unknown one."""
    if transform not in get_args(Transform):
        raise AnyviewError(f"transform must be one of {', '.join(get_args(Transform))}, not {transform!r}")
    return transform


def transform_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a homography to (..., 2) points. Those past its horizon become NaN, not a mirrored ghost."""
    homogeneous = points @ matrix[:, :2].T + matrix[:, 2]
    return homogeneous[..., :2] / np.where(homogeneous[..., 2:] > 0, homogeneous[..., 2:], np.nan)


def transfer_errors(matrix: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Measure the distance from each transformed source point to its target, in the target's pixels."""
    distances = np.linalg.norm(transform_points(matrix, source) - target, axis=1)
    return np.nan_to_num(distances, nan=_ERROR_PAST_HORIZON)


def upsampling_matrix(step: float, left: float = 0, top: float = 0) -> np.ndarray:
    """Give the affine matrix from a window that was downsampled by `step` to the whole image."""
    offset = (step - 1) / 2
    return np.array([[step, 0, left + offset], [0, step, top + offset], [0, 0, 1]])


def image_corners(size: tuple[int, ...]) -> np.ndarray:
    """Give the (4, 2) outer corners of an image of this width and height, clockwise from the top left."""
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size - 0.5


def local_scale(matrix: np.ndarray, point: np.ndarray) -> float:
    """Give a homography's magnification at a point: the square root of its Jacobian's determinant."""
    return float(np.sqrt(abs(np.linalg.det(matrix) / (matrix[2] @ (*point, 1)) ** 3)))


def cauchy_weights(residuals: np.ndarray, scale: float) -> np.ndarray:
    """Give the IRLS weights of the Cauchy loss, whose scale is this multiple of the median residual."""
    return 1 / (1 + (residuals / (scale * np.median(residuals) + 1e-6)) ** 2)


def _procrustes(source: np.ndarray, target: np.ndarray, weights: np.ndarray, is_rigid: bool) -> np.ndarray:
    """Fit the 2x2 rotation and scale between centred points, as one complex factor."""
    z0, z1 = source @ (1, 1j), target @ (1, 1j)
    factor = (weights * z1 * z0.conj()).sum() / max((weights * abs(z0) ** 2).sum(), 1e-12)
    if factor == 0:
        return np.eye(2)
    if is_rigid:
        factor = factor / abs(factor)
    return np.array([[factor.real, -factor.imag], [factor.imag, factor.real]])


def _direct_linear_transform(source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit a homography between normalised points by the weighted DLT, with its last entry fixed at 1."""
    rows = np.zeros((len(source), 2, 8))
    rows[:, 0, :3] = rows[:, 1, 3:6] = np.c_[source, np.ones(len(source))]
    rows[..., 6:] = -target[..., None] * source[:, None]
    roots = weights**0.5
    design = (rows * roots[:, None, None]).reshape(-1, 8)
    observations = (target * roots[:, None]).ravel()
    return np.append(np.linalg.lstsq(design, observations)[0], 1).reshape(3, 3)


def _weighted_least_squares(
    kind: str, source: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Fit a transform in closed form, on points that are centred and scaled as Hartley advises."""
    centroid0, centroid1 = np.average(source, 0, weights), np.average(target, 0, weights)
    spread = max(float(source.std(0).sum()), 1e-9)
    points0, points1 = (source - centroid0) / spread, (target - centroid1) / spread
    matrix = np.eye(3)
    if kind in ("rigid", "similarity"):
        matrix[:2, :2] = _procrustes(points0, points1, weights, is_rigid=kind == "rigid")
    elif kind == "affine":
        roots = weights[:, None] ** 0.5
        matrix[:2, :2] = np.linalg.lstsq(points0 * roots, points1 * roots)[0].T
    elif kind == "homography":
        matrix = _direct_linear_transform(points0, points1, weights)
    return (
        denormalising_matrix(spread, centroid1)
        @ matrix
        @ np.linalg.inv(denormalising_matrix(spread, centroid0))
    )


def denormalising_matrix(scale: float, origin: np.ndarray) -> np.ndarray:
    """Give the affine matrix to pixels from coordinates with this origin and this unit length."""
    return np.array([[scale, 0, origin[0]], [0, scale, origin[1]], [0, 0, 1]])


def fit_transform(
    kind: str, source: np.ndarray, target: np.ndarray, mirrored: bool = False, options: IrlsOptions = _IRLS
) -> np.ndarray:
    """Fit a global transform to verified matches by IRLS with a Cauchy loss. Most must be inliers.

    With `mirrored`, every kind but a translation includes a reflection.
    """
    reflection = _REFLECTION if mirrored and kind != "translation" else np.eye(3)
    reflected = transform_points(reflection, source)
    weights = np.ones(len(source))
    for _ in range(options.iterations):
        matrix = _weighted_least_squares(kind, reflected, target, weights)
        weights = cauchy_weights(transfer_errors(matrix, reflected, target), options.cauchy_scale)
    return matrix @ reflection
