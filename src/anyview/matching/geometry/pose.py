"""The motion between two calibrated cameras."""

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from anyview.errors import AnyviewError
from anyview.matching.geometry.ransac import estimate_homography, run_usac, sampson_residuals

_TOLERANCE = 1.0  # pixels, at a focal length of up to _USUAL_FOCAL
_USUAL_FOCAL = 1200
_NO_PARALLAX = 0.5  # of the tolerance, for nine matches in ten
_ITERATIONS = 5000  # of RANSAC
_RESTARTS = 5  # of RANSAC, since a weak baseline leaves several minima
_REFINEMENT_SLACKS = (2, 1)  # times the tolerance, within which a match is refined on, pass by pass
_MIN_MATCHES = 5

Pose = tuple[np.ndarray, np.ndarray]  # R and t


def _camera_matrix(values: ArrayLike, name: str) -> np.ndarray:
    try:
        matrix = np.array(values, float).reshape(3, 3)
    except (TypeError, ValueError) as error:
        raise AnyviewError(f"{name} must be a 3x3 camera matrix") from error
    if not np.isfinite(matrix).all() or matrix.diagonal().min() <= 0 or np.tril(matrix, -1).any():
        raise AnyviewError(f"{name} must be a camera matrix, [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
    return matrix / matrix[2, 2]


def parallax(rays0: np.ndarray, rays1: np.ndarray) -> np.ndarray:
    """(N,) radians between matched rays (N, 3), once the rotation that best aligns them is undone."""
    rays0, rays1 = (rays / np.linalg.norm(rays, axis=1, keepdims=True) for rays in (rays0, rays1))
    u, _, vt = np.linalg.svd(rays1.T @ rays0)
    rotation = u * (1, 1, np.linalg.det(u @ vt)) @ vt
    return np.linalg.norm(rays0 @ rotation.T - rays1, axis=1)


def relative_pose(points0: np.ndarray, points1: np.ndarray, K0: ArrayLike, K1: ArrayLike) -> Pose:
    """The five-point algorithm in RANSAC, and then robust least squares on the Sampson distances."""
    matrices = _camera_matrix(K0, "K0"), _camera_matrix(K1, "K1")
    rays0, rays1 = (
        np.column_stack([points, np.ones(len(points))]) @ np.linalg.inv(matrix).T
        for points, matrix in zip((points0, points1), matrices, strict=True)
    )
    tolerance = _TOLERANCE / min(matrices[0][0, 0], matrices[1][0, 0], _USUAL_FOCAL)
    if np.quantile(parallax(rays0, rays1), 0.9) < _NO_PARALLAX * tolerance:
        raise AnyviewError("there is no pose: the camera only turned, so there is no baseline to give t")
    points = rays0[:, :2].copy(), rays1[:, :2].copy()
    poses = _first_guesses(*points, tolerance)
    for slack in _REFINEMENT_SLACKS:
        inliers = (_errors(pose, *points) < slack * tolerance for pose in poses)
        poses = [
            _refined(pose, points[0][near], points[1][near], tolerance)
            for pose, near in zip(poses, inliers, strict=True)
            if near.sum() >= _MIN_MATCHES
        ]
    errors = [_errors(pose, *points) for pose in poses]
    best = min(
        range(len(poses)), key=lambda one: np.sum(np.minimum(errors[one], tolerance) ** 2), default=None
    )
    if best is None or np.mean(errors[best] < tolerance) < 1 / 3:
        raise AnyviewError("there is no pose: the matches do not fit these camera matrices")
    return poses[best]


def _first_guesses(points0: np.ndarray, points1: np.ndarray, tolerance: float) -> list[Pose]:
    """Two essential matrices fit a flat scene equally, so the poses of its homography are tried too."""
    guesses, unit, no_distortion = [], np.eye(3), np.zeros(5)
    for seed in range(_RESTARTS):
        arguments = points0, points1, unit, unit, no_distortion, no_distortion
        essential = run_usac(cv2.findEssentialMat, arguments, tolerance, _ITERATIONS, 10 * seed)
        if essential is not None:
            *twisted_pair, direction = cv2.decomposeEssentialMat(essential[:3])
            poses = [(rotation, sign * direction.ravel()) for rotation in twisted_pair for sign in (1, -1)]
            guesses.append(max(poses, key=lambda pose: _is_in_front(pose, points0, points1).sum()))
    homography, on_plane = estimate_homography(points0, points1, 3 * tolerance, _ITERATIONS, 0)
    if homography is not None and on_plane.mean() > 0.5:
        _, rotations, shifts, _ = cv2.decomposeHomographyMat(homography, unit)
        poses = [
            (R, t.ravel() / np.linalg.norm(t)) for R, t in zip(rotations, shifts, strict=True) if t.any()
        ]
        guesses += [pose for pose in poses if _is_in_front(pose, points0, points1).mean() > 0.5]
    return guesses


def _is_in_front(pose: Pose, points0: np.ndarray, points1: np.ndarray) -> np.ndarray:
    """(N,) whether each match triangulates in front of both cameras."""
    rotation, translation = pose
    rays0, rays1 = (np.column_stack([points, np.ones(len(points))]) for points in (points0, points1))
    rotated = rays0 @ rotation.T
    normals = np.cross(rotated, rays1)
    depths = (np.vecdot(np.cross(rays, translation), normals) for rays in (rays1, rotated))
    return np.minimum(*depths) > 0


def _essential(pose: Pose) -> np.ndarray:
    return np.cross(np.eye(3), pose[1]) @ pose[0]


def _errors(pose: Pose, points0: np.ndarray, points1: np.ndarray) -> np.ndarray:
    """Sampson distances, which are infinite for a point behind a camera."""
    distances = np.abs(sampson_residuals(_essential(pose), points0, points1))
    return np.where(_is_in_front(pose, points0, points1), distances, np.inf)


def _refined(pose: Pose, points0: np.ndarray, points1: np.ndarray, tolerance: float) -> Pose:
    from scipy.optimize import least_squares  # which takes long to import

    tangents = np.linalg.svd(pose[1][None])[2][1:]

    def moved(step: np.ndarray) -> Pose:
        translation = pose[1] + step[3:] @ tangents
        return Rotation.from_rotvec(step[:3]).as_matrix() @ pose[0], translation / np.linalg.norm(translation)

    def residuals(step: np.ndarray) -> np.ndarray:
        return sampson_residuals(_essential(moved(step)), points0, points1) / tolerance

    return moved(least_squares(residuals, np.zeros(5), loss="cauchy", f_scale=0.5, max_nfev=30).x)
