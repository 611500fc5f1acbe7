"""Absolute pose (PnP) of a new image that may have been cropped, rotated or resized.

Depth and focal length are hard to tell apart, so the intrinsics are not simply left free. Each of a few
candidate cameras gets a pose from COLMAP's P3P in LO-RANSAC. Each pose is refined with more and more free
intrinsics, and an information criterion selects the simplest camera that fits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pycolmap

from anyview.media.images import GreyImage
from anyview.reconstruction.options import AbsolutePoseOptions
from anyview.reconstruction.sfm.cameras import DEFAULT_CAMERA_MODEL, new_camera
from anyview.reconstruction.sfm.validation import position_std
from anyview.reconstruction.sparse import OBSERVATION, SparseModel, copy_camera, copy_pose


class AbsolutePose(NamedTuple):
    """A camera in a model's world frame.

    Attributes:
        rotation: The 3x3 rotation from the world to the camera.
        centre: The (3,) projection centre.
        inliers: The number of correspondences that fit.
    """

    rotation: np.ndarray
    centre: np.ndarray
    inliers: int


class _FreeIntrinsics(NamedTuple):
    """The parts of a camera that a refinement may change."""

    focal_length: bool = False
    principal_point: bool = False
    distortion: bool = False

    def indices(self, camera: pycolmap.Camera) -> list[int]:
        parts = camera.focal_length_idxs(), camera.principal_point_idxs(), camera.extra_params_idxs()
        return [index for part, is_free in zip(parts, self, strict=True) if is_free for index in part]


class _Candidate(NamedTuple):
    """A guess at the camera, and the sets of its parameters to try refining."""

    camera: pycolmap.Camera
    free_parameter_sets: list[_FreeIntrinsics]
    estimates_focal_length: bool = False


class _InitialPose(NamedTuple):
    candidate: _Candidate
    cam_from_world: pycolmap.Rigid3d
    inlier_mask: np.ndarray


class _RefinedPose(NamedTuple):
    cam_from_world: pycolmap.Rigid3d
    errors: np.ndarray  # (N,) reprojection errors in full-size pixels
    num_free_intrinsics: int
    position_std_ratio: float  # the position's standard deviation, over the distance to the points


def estimate_absolute_pose(
    points2d: np.ndarray,
    points3d: np.ndarray,
    image: GreyImage,
    model_camera: pycolmap.Camera,
    roll: float,
    seed: int,
    options: AbsolutePoseOptions = AbsolutePoseOptions(),  # noqa: B008 (frozen)
) -> AbsolutePose | None:
    """Estimate an image's pose from 2D-3D correspondences, some of which are wrong.

    Args:
        points2d: (N, 2) full-size pixels in our frame.
        points3d: The (N, 3) world points that they show.
        image: The image, for its full and its working size.
        model_camera: A camera of the model, which may have taken this image too.
        roll: The angle in radians from that camera's images to this one, clockwise on screen. If an editor
            rotated the image, the principal point was rotated with it.
        seed: The seed of RANSAC.
        options: The thresholds.

    Returns:
        The pose, or None if it has too few inliers or they do not determine its position.
    """
    if len(points2d) < options.min_num_inliers:
        return None
    points2d = points2d.astype(float) + 0.5  # COLMAP's pixel origin
    working_pixel = image.mean_enlargement
    candidates = _candidate_cameras(model_camera, image.size, roll)
    initial_poses = _ransac_poses(points2d, points3d, candidates, working_pixel, seed, options)
    if not initial_poses:
        return None

    # Rows of windows give many false correspondences, which would drag even a robust fit.
    is_inlier = max((initial.inlier_mask for initial in initial_poses), key=np.count_nonzero)
    points2d, points3d = points2d[is_inlier], points3d[is_inlier]
    refined_poses = [
        _refine_pose(points2d, points3d, initial, free, working_pixel, options)
        for initial in initial_poses
        for free in initial.candidate.free_parameter_sets
    ]
    best = _select_simplest(refined_poses, working_pixel, options)
    num_inliers = int((best.errors < options.refined_max_error_px * working_pixel).sum())
    if num_inliers < max(options.min_num_inliers, options.refined_min_inlier_ratio * len(points2d)):
        return None
    if best.position_std_ratio > options.max_position_std_ratio:
        return None
    pose = best.cam_from_world
    return AbsolutePose(pose.rotation.matrix(), pose.inverse().translation, num_inliers)


def _candidate_cameras(model_camera: pycolmap.Camera, size: tuple[int, int], roll: float) -> list[_Candidate]:
    """List the model's camera (as it is, or cropped), that camera rotated, and an unknown camera."""
    upright = _resize_and_roll(model_camera, size, 0)
    rolled = _resize_and_roll(model_camera, size, roll)
    unknown = new_camera(DEFAULT_CAMERA_MODEL, model_camera.mean_focal_length() or max(size), size)
    return [
        _Candidate(upright, [_FreeIntrinsics(), _FreeIntrinsics(principal_point=True)]),
        _Candidate(rolled, [_FreeIntrinsics()]),
        _Candidate(
            unknown,
            [
                _FreeIntrinsics(focal_length=True),
                _FreeIntrinsics(focal_length=True, distortion=True),
                _FreeIntrinsics(focal_length=True, principal_point=True, distortion=True),
            ],
            estimates_focal_length=True,
        ),
    ]


def _resize_and_roll(camera: pycolmap.Camera, size: tuple[int, int], roll: float) -> pycolmap.Camera:
    """Give a camera another image size about the same centre, and rotate its principal point about that."""
    result = copy_camera(camera)
    if camera.is_spherical():
        return result
    offset = complex(
        camera.principal_point_x - camera.width / 2, camera.principal_point_y - camera.height / 2
    )
    principal_point = complex(*size) / 2 + offset * np.exp(1j * roll)
    result.width, result.height = size
    result.principal_point_x, result.principal_point_y = principal_point.real, principal_point.imag
    return result


def _ransac_poses(
    points2d: np.ndarray,
    points3d: np.ndarray,
    candidates: Sequence[_Candidate],
    working_pixel: float,
    seed: int,
    options: AbsolutePoseOptions,
) -> list[_InitialPose]:
    """Estimate a pose for each candidate. One whose focal length is estimated has its camera changed."""
    min_num_inliers = max(options.min_num_inliers, options.min_inlier_ratio * len(points2d))
    poses = []
    for candidate in candidates:
        estimation = pycolmap.AbsolutePoseEstimationOptions(
            estimate_focal_length=candidate.estimates_focal_length
        )
        estimation.ransac.max_error = options.ransac_max_error_px * working_pixel
        estimation.ransac.random_seed = seed % 2**31
        refinement = pycolmap.AbsolutePoseRefinementOptions(
            refine_focal_length=candidate.estimates_focal_length
        )
        result = pycolmap.estimate_and_refine_absolute_pose(
            points2d, points3d, candidate.camera, estimation, refinement
        )
        if result is not None and result["num_inliers"] >= min_num_inliers:
            poses.append(_InitialPose(candidate, result["cam_from_world"], result["inlier_mask"]))
    return poses


def _refine_pose(
    points2d: np.ndarray,
    points3d: np.ndarray,
    initial: _InitialPose,
    free: _FreeIntrinsics,
    working_pixel: float,
    options: AbsolutePoseOptions,
) -> _RefinedPose:
    """Minimise the reprojection error over the pose and the free intrinsics, under a soft L1 loss.

    This is a bundle adjustment of one image with fixed points, since `pycolmap.refine_absolute_pose` cannot
    move a principal point.
    """
    # COLMAP takes no track of one image, so the image gets a twin that stays out of the adjustment.
    observations = np.zeros((2, len(points2d)), OBSERVATION)
    observations["point"], observations["image"], observations["xy"] = (
        np.arange(len(points2d)),
        [[0], [1]],
        points2d,
    )
    cameras, poses = (
        dict.fromkeys((0, 1), initial.candidate.camera),
        dict.fromkeys((0, 1), initial.cam_from_world),
    )
    model = SparseModel(cameras, poses, points3d, observations.ravel())
    reconstruction, config = model.to_colmap(), pycolmap.BundleAdjustmentConfig()
    config.add_image(1)
    adjustment = pycolmap.BundleAdjustmentOptions(
        refine_focal_length=free.focal_length,
        refine_principal_point=free.principal_point,
        refine_extra_params=free.distortion,
        refine_points3D=False,
        print_summary=False,
    )
    adjustment.ceres.loss_function_type = pycolmap.LossFunctionType.SOFT_L1
    adjustment.ceres.loss_function_scale = options.loss_function_scale_px * working_pixel
    adjustment.ceres.solver_options.max_num_iterations = options.max_num_iterations
    pycolmap.create_default_bundle_adjuster(adjustment, config, reconstruction).solve()

    camera, pose = copy_camera(reconstruction.image(1).camera), copy_pose(reconstruction.image(1))
    errors = SparseModel({0: camera}, {0: pose}, points3d, observations[0]).reprojection_errors()
    in_camera, free_parameters = pose * points3d, free.indices(camera)
    std = np.median(errors) * position_std(camera, in_camera, free_parameters)
    distance = np.median(np.linalg.norm(in_camera, axis=1))
    return _RefinedPose(pose, errors, len(free_parameters), float(std / distance))


def _select_simplest(
    poses: Sequence[_RefinedPose], working_pixel: float, options: AbsolutePoseOptions
) -> _RefinedPose:
    """Select by truncated squared errors plus a penalty for each free parameter, as in Torr's GRIC."""
    noise = max(min(np.median(pose.errors) for pose in poses), options.min_noise_px * working_pixel)

    def score(pose: _RefinedPose) -> float:
        squared_errors = np.minimum((pose.errors / noise) ** 2, options.truncation_std**2)
        weight = min(1, options.max_num_independent_errors / len(pose.errors))
        return squared_errors.sum() * weight + options.parameter_penalty * pose.num_free_intrinsics

    return min(poses, key=score)
