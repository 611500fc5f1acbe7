"""Checks that reject a wrong model, and an image whose registration is too weak to be believed."""

from collections.abc import Sequence

import numpy as np

from anyview.errors import AnyviewError
from anyview.reconstruction.job import Job
from anyview.reconstruction.sfm.bundle import median_error_px
from anyview.reconstruction.sfm.intrinsics import count_images_per_camera
from anyview.reconstruction.sfm.pairs import matched_points, moving_matches, registered_pairs, strongest_pairs
from anyview.reconstruction.sparse import SparseModel, group_rows, pixels_per_radian
from anyview.viewgraph.graph import Pair

_FINITE_DIFFERENCE_STEP = 1e-5
_HESSIAN_DAMPING = 1e-9


class RejectedError(AnyviewError):
    """A group, a model or an image cannot be believed. The message is the reason that the user is given."""


def check_model(job: Job, model: SparseModel, pairs: Sequence[Pair]) -> None:
    """Raise `RejectedError` if a model's reprojection error is large, or it contradicts its own pairs."""
    if median_error_px(job, model) > error_threshold_px(job, model, job.options.validation.max_error_rad):
        raise RejectedError(
            "no cameras of this lens model fit the matches; "
            "try another --camera-model, such as fisheye, or check --intrinsics"
        )
    if contradicts_strongest_pairs(job, model, pairs):
        raise RejectedError(
            "the model contradicts some of its strongest matches, as repeated structure or a wrong lens can "
            "cause; try --single-camera, --intrinsics or --pairs sequential"
        )


def error_threshold_px(job: Job, model: SparseModel, angle: float) -> float:
    """Convert a limit on the median error from radians to working pixels, and keep it above the noise."""
    focal_lengths = [_working_focal_length(job, model, image) for image in model.cameras]
    return max(angle * float(np.median(focal_lengths)), job.options.validation.noise_floor_px)


def contradicts_strongest_pairs(job: Job, model: SparseModel, pairs: Sequence[Pair]) -> bool:
    """Test whether the poses violate the epipolar constraint in too many of the images' strongest pairs.

    A model that repeated structure has folded onto itself fits its own points well, so only this finds it.
    """
    options = job.options.validation
    checked = strongest_pairs(job, registered_pairs(model, pairs), options.num_checked_pairs_per_image)
    is_inconsistent = [
        _epipolar_inliers(job, model, pair).mean() < options.min_epipolar_inlier_ratio for pair in checked
    ]
    return bool(checked) and float(np.mean(is_inconsistent)) > options.max_inconsistent_pair_ratio


def find_weak_registrations(job: Job, model: SparseModel, pairs: Sequence[Pair]) -> dict[int, RejectedError]:
    """Check each image that has few observations, and return those that are rejected, with the reasons."""
    rows_of_image = dict(group_rows(model.observations["image"]))
    distances = np.linalg.norm(model.point_to_camera_vectors(), axis=1)
    rejected = {}
    for image in model.cameras:
        rows = rows_of_image.get(image, np.empty(0, int))
        if len(rows) < job.options.validation.trusted_num_observations:
            try:
                _check_registration(job, model, pairs, image, rows, distances)
            except RejectedError as error:
                rejected[image] = error
    return rejected


def _check_registration(
    job: Job, model: SparseModel, pairs: Sequence[Pair], image: int, rows: np.ndarray, distances: np.ndarray
) -> None:
    """`rows` are the image's observations, and `distances` those of every observation from its camera."""
    options = job.options.validation
    reason = f"could be placed on only {len(rows)} points"
    if len(rows) < options.min_num_observations:
        raise RejectedError(reason)

    points = model.observations["point"][rows]
    is_other_view = np.isin(model.observations["point"], points) & (model.observations["image"] != image)
    distance_of_others = np.median(distances[is_other_view])
    if np.median(distances[rows]) > options.max_distance_ratio * distance_of_others:
        raise RejectedError(f"{reason}, and far from the photos that share them")

    position_std = options.observation_std_px * job.pixel[image] * _position_std(model, image, points)
    if position_std > options.max_position_std_ratio * distance_of_others:
        raise RejectedError(f"{reason}, which do not fix its position")

    inliers = [
        _epipolar_inliers(job, model, pair) for pair in registered_pairs(model, pairs) if image in pair
    ]
    if not inliers or np.concatenate(inliers).mean() < options.min_epipolar_inlier_ratio:
        raise RejectedError(f"{reason}, where most of its matches disagree")


def _working_focal_length(job: Job, model: SparseModel, image: int) -> float:
    return pixels_per_radian(model.cameras[image]) / job.pixel[image]


def _epipolar_inliers(job: Job, model: SparseModel, pair: Pair) -> np.ndarray:
    """Test each match by its Sampson error, which is taken on rays so that any camera model will do."""
    image0, image1, points0, points1 = matched_points(job, pair, moving_matches(job, pair))
    rays0, rays1 = model.rays(image0, points0), model.rays(image1, points1)
    baseline = model.centre(image1) - model.centre(image0)
    normals0, normals1 = np.cross(rays0, baseline), np.cross(rays1, baseline)  # of the epipolar planes
    angles = np.abs((normals0 * rays1).sum(1)) / np.sqrt((normals0**2 + normals1**2).sum(1) + 1e-30)
    focal_length = min(_working_focal_length(job, model, image) for image in pair)
    return angles * focal_length < job.options.validation.max_epipolar_error_px


def _position_std(model: SparseModel, image: int, points: np.ndarray) -> float:
    """Return the standard deviation of a camera's position, for one pixel of noise in these points.

    The covariance is the inverse Gauss-Newton Hessian of the projections, with respect to translation,
    rotation and, unless other images share the camera, the focal length.
    """
    camera = model.cameras[image]
    in_camera = model.poses[image] * model.xyz[points]
    distance = np.median(np.linalg.norm(in_camera, axis=1))
    projected = camera.img_from_cam(in_camera)
    translations = [distance * axis for axis in np.eye(3)]
    rotations = [np.cross(axis, in_camera) for axis in np.eye(3)]
    derivatives = [
        (camera.img_from_cam(in_camera + _FINITE_DIFFERENCE_STEP * motion) - projected)
        / _FINITE_DIFFERENCE_STEP
        for motion in translations + rotations
    ]
    if count_images_per_camera(model)[camera.camera_id] == 1:
        derivatives.append(projected - (camera.width / 2, camera.height / 2))
    jacobian = np.nan_to_num(np.column_stack([derivative.ravel() for derivative in derivatives]))
    covariance = np.linalg.inv(jacobian.T @ jacobian + _HESSIAN_DAMPING * np.eye(len(derivatives)))
    return float(distance * np.sqrt(np.abs(np.trace(covariance[:3, :3]))))
