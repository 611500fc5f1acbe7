"""The motion between two calibrated cameras."""

import numpy as np
import poselib
from numpy.typing import ArrayLike

from anyview.errors import AnyviewError

_TOLERANCE = 1.0  # pixels, at a focal length of up to _USUAL_FOCAL
_USUAL_FOCAL = 1200
_NO_PARALLAX = 0.5  # of the tolerance, for nine matches in ten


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


def relative_pose(
    points0: np.ndarray, points1: np.ndarray, K0: ArrayLike, K1: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    matrices = _camera_matrix(K0, "K0"), _camera_matrix(K1, "K1")
    rays0, rays1 = (
        np.column_stack([points, np.ones(len(points))]) @ np.linalg.inv(matrix).T
        for points, matrix in zip((points0, points1), matrices, strict=True)
    )
    tolerance = _TOLERANCE / min(matrices[0][0, 0], matrices[1][0, 0], _USUAL_FOCAL)
    if np.quantile(parallax(rays0, rays1), 0.9) < _NO_PARALLAX * tolerance:
        raise AnyviewError("there is no pose: the camera only turned, so there is no baseline to give t")
    unit = {"model": "SIMPLE_PINHOLE", "width": 0, "height": 0, "params": [1, 0, 0]}
    ransac, bundle = {"max_epipolar_error": tolerance, "seed": 0}, {"loss_scale": tolerance / 2}
    pose, found = poselib.estimate_relative_pose(rays0[:, :2], rays1[:, :2], unit, unit, ransac, bundle)
    if found["num_inliers"] < len(points0) / 3:
        raise AnyviewError("there is no pose: the matches do not fit these camera matrices")
    return pose.R, pose.t / np.linalg.norm(pose.t)
