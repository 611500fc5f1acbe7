"""Robust two-view geometry by OpenCV's USAC: MSAC with local optimisation, from a seeded generator."""

from typing import NamedTuple

import cv2
import numpy as np

_CONFIDENCE = 0.9999
_LOCAL_OPTIMISATIONS = 10
_POLISHING_ITERATIONS = 5


class Estimate(NamedTuple):
    matrix: np.ndarray | None  # None if nothing fits
    is_inlier: np.ndarray  # (N,) bool


def usac_settings(tolerance: float, iterations: int, seed: int) -> cv2.UsacParams:
    settings = cv2.UsacParams()
    settings.threshold, settings.maxIterations, settings.confidence = tolerance, iterations, _CONFIDENCE
    settings.randomGeneratorState = seed % 2**31
    settings.score, settings.loMethod = cv2.SCORE_METHOD_MSAC, cv2.LOCAL_OPTIM_INNER_LO
    settings.loIterations = _LOCAL_OPTIMISATIONS
    settings.final_polisher, settings.final_polisher_iterations = cv2.LSQ_POLISHER, _POLISHING_ITERATIONS
    return settings


def estimate_homography(
    points0: np.ndarray, points1: np.ndarray, tolerance: float, iterations: int, seed: int
) -> Estimate:
    """`tolerance` is the transfer error allowed, in pixels of image 1."""
    matrix, _ = cv2.findHomography(points0, points1, usac_settings(tolerance, iterations, seed))
    if matrix is None:
        return Estimate(None, np.zeros(len(points0), bool))
    return Estimate(matrix, _transfer_errors(matrix, points0, points1) < tolerance)


def estimate_fundamental(
    points0: np.ndarray, points1: np.ndarray, tolerance: float, iterations: int, seed: int
) -> Estimate:
    """`tolerance` is the Sampson distance allowed, in pixels."""
    matrix, _ = cv2.findFundamentalMat(points0, points1, usac_settings(tolerance, iterations, seed))
    if matrix is None:
        return Estimate(None, np.zeros(len(points0), bool))
    return Estimate(matrix, epipolar_errors(matrix, points0, points1) < tolerance)


def _transfer_errors(homography: np.ndarray, points0: np.ndarray, points1: np.ndarray) -> np.ndarray:
    return np.hypot(*(cv2.perspectiveTransform(points0[None].astype(float), homography)[0] - points1).T)


def epipolar_errors(fundamental: np.ndarray, points0: np.ndarray, points1: np.ndarray) -> np.ndarray:
    """(N,) Sampson distances, in pixels."""
    return np.abs(sampson_residuals(fundamental, points0, points1))


def sampson_residuals(fundamental: np.ndarray, points0: np.ndarray, points1: np.ndarray) -> np.ndarray:
    """The same with their signs, for least squares."""
    lines1 = points0 @ fundamental[:, :2].T + fundamental[:, 2]
    lines0 = points1 @ fundamental[:2] + fundamental[2]
    residuals = (lines1[:, :2] * points1).sum(1) + lines1[:, 2]
    return residuals / np.sqrt((lines1[:, :2] ** 2).sum(1) + (lines0[:, :2] ** 2).sum(1) + 1e-30)
