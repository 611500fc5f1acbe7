"""A camera from the 3-D points that it sees, when its picture may have been cropped, turned or resized."""

from typing import NamedTuple

import numpy as np
import pycolmap
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from anyview.media.images import GreyImage
from anyview.reconstruction.sfm.cameras import DEFAULT_CAMERA_MODEL, new_camera

_MIN_INLIERS, _MIN_SHARE = 20, 0.2
_MAX_ERROR = 4.0  # working pixels, before the lens is fitted
_PARAMETER_COST = 20.0  # in squared standard deviations; above BIC's, since neighbours' errors are related
_MAX_LOOSENESS = 0.05  # of the distance to the points: the standard deviation of the position


class Pose(NamedTuple):
    rotation: np.ndarray
    centre: np.ndarray
    inliers: int


class _Fit(NamedTuple):
    pose: pycolmap.Rigid3d
    errors: np.ndarray
    freedom: int
    looseness: float


def _fit(
    pixels: np.ndarray,
    xyz: np.ndarray,
    pose: pycolmap.Rigid3d,
    camera: pycolmap.Camera,
    free: list[list[int]],
    noise: float,
) -> _Fit:
    """Each list in `free` is a set of the camera's parameters that move as one."""
    local, start = pose * xyz, camera.params.copy()
    depth, camera = np.median(np.linalg.norm(local, axis=1)), pycolmap.Camera(camera.todict())

    def misses(values: np.ndarray) -> np.ndarray:
        params = start.copy()
        for indices, value in zip(free, values[6:], strict=True):
            params[indices] += value * (1 if indices[0] in camera.extra_params_idxs() else start[0])
        camera.params = params
        moved = Rotation.from_rotvec(values[:3]).apply(local - depth * values[3:6])
        return np.nan_to_num(camera.img_from_cam(moved) - pixels, nan=1e3).ravel()

    found = least_squares(
        misses, np.zeros(6 + len(free)), loss="soft_l1", f_scale=noise, x_scale="jac", max_nfev=40
    )
    rotation, errors = Rotation.from_rotvec(found.x[:3]), np.linalg.norm(found.fun.reshape(-1, 2), axis=1)
    step = pycolmap.Rigid3d(pycolmap.Rotation3d(rotation.as_quat()), -rotation.apply(depth * found.x[3:6]))
    covariance = np.linalg.pinv(found.jac.T @ found.jac, rcond=1e-14)[3:6, 3:6]
    return _Fit(step * pose, errors, len(free), float(np.median(errors) * np.sqrt(abs(np.trace(covariance)))))


def estimate_absolute_pose(
    pixels: np.ndarray, xyz: np.ndarray, picture: GreyImage, known: pycolmap.Camera, turn: float, seed: int
) -> Pose | None:
    """`pixels` are ours, at full size. `known` is the model's camera, which may have taken this photo too.
    `turn` is the radians from that camera's pictures to this one: if an editor did it, the lens turned along.

    Of the guesses at the lens, the simplest that fits wins: depth and focal length are hard to tell apart.
    """
    if len(pixels) < _MIN_INLIERS:
        return None
    pixels, pixel = pixels.astype(float) + 0.5, picture.mean_enlargement
    other = new_camera(DEFAULT_CAMERA_MODEL, known.mean_focal_length() or max(picture.size), picture.size)
    guesses: list[tuple[pycolmap.Camera, list[list[list[int]]]]] = []
    for angle in (0, turn):
        same = pycolmap.Camera(known.todict())
        if not known.is_spherical():
            offset = complex(
                known.principal_point_x - known.width / 2, known.principal_point_y - known.height / 2
            )
            middle = complex(*picture.size) / 2 + offset * np.exp(1j * angle)
            same.width, same.height = picture.size
            same.principal_point_x, same.principal_point_y = middle.real, middle.imag
        guesses.append((same, [[]] if guesses else [[], [[index] for index in same.principal_point_idxs()]]))
    starts = []
    for camera, choices in (*guesses, (other, [[[0]], [[0], [3]], [[0], [1], [2], [3]]])):
        options = pycolmap.AbsolutePoseEstimationOptions(estimate_focal_length=camera is other)
        options.ransac.max_error, options.ransac.random_seed = _MAX_ERROR * pixel, seed % 2**31
        refinement = pycolmap.AbsolutePoseRefinementOptions(refine_focal_length=camera is other)
        found = pycolmap.estimate_and_refine_absolute_pose(pixels, xyz, camera, options, refinement)
        if found is not None and found["num_inliers"] >= max(_MIN_INLIERS, _MIN_SHARE * len(pixels)):
            starts.append((found, camera, choices))
    if not starts:
        return None
    # Rows of windows give many false sightings, which would drag even a robust fit.
    agree = max((start[0] for start in starts), key=lambda found: found["num_inliers"])["inlier_mask"]
    pixels, xyz = pixels[agree], xyz[agree]
    fits = [
        _fit(pixels, xyz, found["cam_from_world"], camera, free, pixel / 4)
        for found, camera, choices in starts
        for free in choices
    ]
    noise = max(min(np.median(fit.errors) for fit in fits), 0.05 * pixel)
    best = min(
        fits,
        key=lambda fit: (
            np.minimum((fit.errors / noise) ** 2, 9).sum() * min(1, 200 / len(pixels))
            + _PARAMETER_COST * fit.freedom
        ),
    )
    inliers = int((best.errors < _MAX_ERROR / 2 * pixel).sum())
    if inliers < max(_MIN_INLIERS, len(pixels) / 2) or best.looseness > _MAX_LOOSENESS:
        return None
    return Pose(best.pose.rotation.matrix(), best.pose.inverse().translation, inliers)
