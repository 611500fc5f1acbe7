"""Fitting a homography or a fundamental matrix to matches, and choosing between them."""

from typing import Literal, NamedTuple

import numpy as np
import poselib

from anyview.matching.matches import Matches
from anyview.matching.options import GeometryOptions

ModelName = Literal["homography", "fundamental"]
_MIN_MATCHES = 8


class Fit(NamedTuple):
    model: ModelName
    matrix: np.ndarray
    inliers: Matches

    def swapped(self) -> "Fit":
        matrix = np.linalg.pinv(self.matrix) if self.model == "homography" else self.matrix.T
        return Fit(self.model, matrix, self.inliers.swapped())


def fit_geometry(matches: Matches, tolerance: float, seed: int, options: GeometryOptions) -> Fit | None:
    """`tolerance` is the epipolar error allowed, in pixels of the picture that shows less detail."""
    if len(matches) < _MIN_MATCHES:
        return None
    zoom = float(np.median(matches.zooms))
    shrink0, shrink1 = min(zoom, 1), min(1 / zoom, 1)
    points = matches.points0.astype(float) * shrink0, matches.points1.astype(float) * shrink1
    scale0, scale1 = np.diag([shrink0, shrink0, 1]), np.diag([shrink1, shrink1, 1])
    ransac = {
        "max_epipolar_error": tolerance,
        "max_reproj_error": options.transfer_per_epipolar * tolerance,
        "min_iterations": 50,
        "max_iterations": options.iterations[1],
        "seed": seed,
    }
    bundle = {"max_iterations": 15, "loss_scale": tolerance / 2}
    homography, planar = poselib.estimate_homography(
        *points, {**ransac, "max_iterations": options.iterations[0]}, bundle
    )
    plane = Fit(
        "homography", np.linalg.inv(scale1) @ homography @ scale0, matches[np.array(planar["inliers"])]
    )
    if len(plane.inliers) >= max(options.planar_share * len(matches), _MIN_MATCHES):
        return plane
    fundamental, general = poselib.estimate_fundamental(*points, ransac, bundle)
    if len(plane.inliers) >= max(options.planar_share * general["num_inliers"], _MIN_MATCHES):
        return plane
    if general["num_inliers"] < _MIN_MATCHES:
        return None
    return Fit("fundamental", scale1 @ fundamental @ scale0, matches[np.array(general["inliers"])])


def without_passers_by(fit: Fit, tolerance: float, seed: int, options: GeometryOptions) -> Fit:
    """Before a still camera, a thing that moves straight fits a fundamental matrix, as parallax would.

    But parallax grows smoothly from nothing, where a thing has either stayed or clearly moved.
    """
    moves = np.linalg.norm(fit.inliers.points1 - fit.inliers.points0, axis=1)
    stayed, moved = moves < options.still[0], moves > options.still[1]
    between = ~moved & (moves > 2 * options.still[0])
    if fit.model == "homography" or stayed.mean() < 0.5 or between.sum() > options.parallax * moved.sum():
        return fit
    return fit_geometry(fit.inliers[stayed], tolerance, seed, options) or fit


def epipolar_errors(fundamental: np.ndarray, points0: np.ndarray, points1: np.ndarray) -> np.ndarray:
    """(N,) Sampson distances, in pixels."""
    lines1 = points0 @ fundamental[:, :2].T + fundamental[:, 2]
    lines0 = points1 @ fundamental[:2] + fundamental[2]
    residuals = (lines1[:, :2] * points1).sum(1) + lines1[:, 2]
    return np.abs(residuals) / np.sqrt((lines1[:, :2] ** 2).sum(1) + (lines0[:, :2] ** 2).sum(1) + 1e-30)
