"""Fitting a homography or a fundamental matrix to matches, and choosing between them."""

from typing import Literal, NamedTuple

import numpy as np

from anyview.matching.geometry.ransac import estimate_fundamental, estimate_homography
from anyview.matching.matches import Matches

TRANSFER_PER_EPIPOLAR = 2.5  # a transfer error has two dimensions, and both images' noise
_PLANAR_SHARE = 0.9  # a homography wins when it explains this much of what a fundamental matrix does
_HOMOGRAPHY_ITERATIONS = 300  # of RANSAC; the matches are filtered already
_FUNDAMENTAL_ITERATIONS = 3000
_STILL_PIXELS = 0.6
_MOVED_PIXELS = 4.0
_MIN_PARALLAX_SHARE = 0.1  # of the moved inliers lie between those two, when it was the camera that moved

ModelName = Literal["homography", "fundamental"]
_MIN_MATCHES = 8


class Fit(NamedTuple):
    model: ModelName
    matrix: np.ndarray
    inliers: Matches

    def swapped(self) -> "Fit":
        matrix = np.linalg.pinv(self.matrix) if self.model == "homography" else self.matrix.T
        return Fit(self.model, matrix, self.inliers.swapped())


def fit_geometry(matches: Matches, tolerance: float, seed: int) -> Fit | None:
    """`tolerance` is the epipolar error allowed, in pixels of the image that shows less detail."""
    if len(matches) < _MIN_MATCHES:
        return None
    zoom = float(np.median(matches.zooms))
    shrink0, shrink1 = min(zoom, 1), min(1 / zoom, 1)
    points = matches.points0.astype(float) * shrink0, matches.points1.astype(float) * shrink1
    scale0, scale1 = np.diag([shrink0, shrink0, 1]), np.diag([shrink1, shrink1, 1])
    transfer = TRANSFER_PER_EPIPOLAR * tolerance
    homography, on_plane = estimate_homography(*points, transfer, _HOMOGRAPHY_ITERATIONS, seed)
    plane = None
    if homography is not None and on_plane.sum() >= _MIN_MATCHES:
        plane = Fit("homography", np.linalg.inv(scale1) @ homography @ scale0, matches[on_plane])
        if len(plane.inliers) >= _PLANAR_SHARE * len(matches):
            return plane
    fundamental, is_inlier = estimate_fundamental(*points, tolerance, _FUNDAMENTAL_ITERATIONS, seed)
    if plane is not None and len(plane.inliers) >= _PLANAR_SHARE * is_inlier.sum():
        return plane
    if fundamental is None or is_inlier.sum() < _MIN_MATCHES:
        return None
    return Fit("fundamental", scale1 @ fundamental @ scale0, matches[is_inlier])


def without_passers_by(fit: Fit, tolerance: float, seed: int) -> Fit:
    """Before a still camera, a thing that moves straight fits a fundamental matrix, as parallax would.

    But parallax grows smoothly from nothing, where a thing has either stayed or clearly moved.
    """
    moves = np.linalg.norm(fit.inliers.points1 - fit.inliers.points0, axis=1)
    stayed, moved = moves < _STILL_PIXELS, moves > _MOVED_PIXELS
    between = ~moved & (moves > 2 * _STILL_PIXELS)
    if fit.model == "homography" or stayed.mean() < 0.5 or between.sum() > _MIN_PARALLAX_SHARE * moved.sum():
        return fit
    return fit_geometry(fit.inliers[stayed], tolerance, seed) or fit
