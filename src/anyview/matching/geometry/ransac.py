"""Robust two-view geometry: OpenCV's USAC from a seeded generator, and then IRLS with a Cauchy loss.

USAC alone ends with an algebraic fit, which leaves out some of the matches that a geometric one keeps.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import cv2
import numpy as np

_CONFIDENCE = 1 - 1e-8  # a sample of inliers alone is often too noisy to lead to the best model
_LOCAL_OPTIMISATIONS = 10
_SEEDS_TRIED = 3
_IRLS_ITERATIONS = 8
_IRLS_REACH = 1.5  # times the tolerance; a match further off has no weight
_EPIPOLAR_LOSS_SCALE = 0.5  # of the tolerance
_TRANSFER_LOSS_SCALE = 0.2  # of the tolerance, which is wider for a homography


class Estimate(NamedTuple):
    matrix: np.ndarray | None  # None if nothing fits
    is_inlier: np.ndarray  # (N,) bool


def run_usac(
    estimator: Callable[..., Any],
    arguments: tuple[np.ndarray, ...],
    tolerance: float,
    iterations: int,
    seed: int,
) -> np.ndarray | None:
    """The matrix that one of OpenCV's estimators finds by MSAC with local optimisation, or None."""
    settings = cv2.UsacParams()
    settings.threshold, settings.maxIterations, settings.confidence = tolerance, iterations, _CONFIDENCE
    settings.score, settings.loMethod = cv2.SCORE_METHOD_MSAC, cv2.LOCAL_OPTIM_INNER_LO
    settings.loIterations = _LOCAL_OPTIMISATIONS
    for attempt in range(_SEEDS_TRIED):
        settings.randomGeneratorState = (seed + attempt) % 2**31
        # After some draws of nearly degenerate samples, USAC fails an assertion on an empty model.
        with suppress(cv2.error):
            return estimator(*arguments, settings)[0]
    return None


def estimate_homography(
    points0: np.ndarray, points1: np.ndarray, tolerance: float, iterations: int, seed: int
) -> Estimate:
    """`tolerance` is the transfer error allowed, in pixels of image 1."""
    matrix = run_usac(cv2.findHomography, (points0, points1), tolerance, iterations, seed)
    if matrix is None:
        return Estimate(None, np.zeros(len(points0), bool))
    return _best_of(
        [matrix, _refined_homography(matrix, points0, points1, tolerance)],
        _transfer_errors,
        points0,
        points1,
        tolerance,
    )


def estimate_fundamental(
    points0: np.ndarray, points1: np.ndarray, tolerance: float, iterations: int, seed: int
) -> Estimate:
    """`tolerance` is the Sampson distance allowed, in pixels."""
    matrix = run_usac(cv2.findFundamentalMat, (points0, points1), tolerance, iterations, seed)
    if matrix is None:
        return Estimate(None, np.zeros(len(points0), bool))
    return _best_of(
        [matrix, _refined_fundamental(matrix, points0, points1, tolerance)],
        epipolar_errors,
        points0,
        points1,
        tolerance,
    )


def _best_of(
    matrices: list[np.ndarray],
    measure: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
    points0: np.ndarray,
    points1: np.ndarray,
    tolerance: float,
) -> Estimate:
    """The matrix with the least truncated Cauchy loss. Refinement can go astray on degenerate matches."""
    errors = np.array([measure(matrix, points0, points1) for matrix in matrices])
    best = np.log1p((np.fmin(errors / tolerance, 1) / _TRANSFER_LOSS_SCALE) ** 2).sum(1).argmin()
    return Estimate(matrices[best], errors[best] < tolerance)


def _normalised(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hartley's normalisation: (N, 3) homogeneous points, and the 3x3 matrix that made them."""
    centre = points.mean(0)
    scale = 1 / max(float(np.std(points - centre)), 1e-6)
    matrix = np.array([[scale, 0, -scale * centre[0]], [0, scale, -scale * centre[1]], [0, 0, 1]])
    return np.column_stack([scale * (points - centre), np.ones(len(points))]), matrix


def _cauchy_weights(errors: np.ndarray, loss_scale: float) -> np.ndarray:
    """`errors` are in tolerances."""
    return np.where(errors < _IRLS_REACH, 1 / (1 + (errors / loss_scale) ** 2), 0)


def _refined_homography(
    matrix: np.ndarray, points0: np.ndarray, points1: np.ndarray, tolerance: float
) -> np.ndarray:
    """The DLT, with each match's equations weighted so that they measure its transfer error."""
    (rays0, normaliser0), (rays1, normaliser1) = _normalised(points0), _normalised(points1)
    zeros = np.zeros_like(rays0)
    design = np.array(
        [np.hstack([rays0, zeros, -rays1[:, :1] * rays0]), np.hstack([zeros, rays0, -rays1[:, 1:2] * rays0])]
    )
    entries = (normaliser1 @ matrix @ np.linalg.inv(normaliser0)).ravel()
    for _ in range(_IRLS_ITERATIONS // 2):
        depths = np.maximum(np.abs(rays0 @ entries[6:]), 1e-12)
        errors = np.hypot(*(design @ entries)) / (depths * normaliser1[0, 0] * tolerance)
        weighted = design * (np.sqrt(_cauchy_weights(errors, _TRANSFER_LOSS_SCALE)) / depths)[:, None]
        entries = np.linalg.eigh((weighted.mT @ weighted).sum(0))[1][:, 0]
    return np.linalg.inv(normaliser1) @ entries.reshape(3, 3) @ normaliser0


def _refined_fundamental(
    matrix: np.ndarray, points0: np.ndarray, points1: np.ndarray, tolerance: float
) -> np.ndarray:
    """Gauss-Newton on the Sampson distances, in the tangent space of the matrices of rank 2."""
    (rays0, normaliser0), (rays1, normaliser1) = _normalised(points0), _normalised(points1)
    design = (rays1[:, :, None] * rays0[:, None]).reshape(-1, 9)
    current = np.linalg.inv(normaliser1).T @ matrix @ np.linalg.inv(normaliser0)
    for _ in range(_IRLS_ITERATIONS):
        u, singular, vt = np.linalg.svd(current)
        current = u * (1, singular[1] / singular[0], 0) @ vt
        # Of the nine products of singular vectors, the first changes only the scale, and the last the rank.
        tangents = np.kron(u, vt.T)[:, 1:8]
        lines = np.hstack(
            [rays0 @ current[:2].T * normaliser1[0, 0], rays1 @ current[:, :2] * normaliser0[0, 0]]
        )
        rows = design / np.sqrt(np.vecdot(lines, lines) + 1e-30)[:, None]
        residuals, jacobian = rows @ current.ravel(), rows @ tangents
        weighted = jacobian.T * _cauchy_weights(np.abs(residuals) / tolerance, _EPIPOLAR_LOSS_SCALE)
        step = np.linalg.lstsq(weighted @ jacobian, weighted @ residuals)[0]
        current = current - (tangents @ step).reshape(3, 3)
    u, singular, vt = np.linalg.svd(current)
    return normaliser1.T @ (u * (*singular[:2], 0) @ vt) @ normaliser0


def _transfer_errors(homography: np.ndarray, points0: np.ndarray, points1: np.ndarray) -> np.ndarray:
    return np.hypot(*(cv2.perspectiveTransform(points0[None].astype(float), homography)[0] - points1).T)


def epipolar_errors(fundamental: np.ndarray, points0: np.ndarray, points1: np.ndarray) -> np.ndarray:
    """(N,) Sampson distances, in pixels."""
    return np.abs(sampson_residuals(fundamental, points0, points1))


def sampson_residuals(fundamental: np.ndarray, points0: np.ndarray, points1: np.ndarray) -> np.ndarray:
    """(N,) signed Sampson distances, for least squares."""
    lines1 = points0 @ fundamental[:, :2].T + fundamental[:, 2]
    lines0 = points1 @ fundamental[:2] + fundamental[2]
    residuals = (lines1[:, :2] * points1).sum(1) + lines1[:, 2]
    return residuals / np.sqrt((lines1[:, :2] ** 2).sum(1) + (lines0[:, :2] ** 2).sum(1) + 1e-30)
