"""Checks that reject a wrong model, and an image whose registration is too weak to be believed."""

from collections.abc import Sequence

import numpy as np
import pycolmap

from anyview.errors import AnyviewError
from anyview.reconstruction.job import Job
from anyview.reconstruction.sfm.bundle import median_error_px
from anyview.reconstruction.sfm.cameras import count_images_per_camera
from anyview.reconstruction.sfm.links import (
    Agreement,
    contested_images,
    contradicted_links,
    contradicted_strong_share,
    name_links,
)
from anyview.reconstruction.sparse import SparseModel, copy_camera, group_rows, pixels_per_radian

_FINITE_DIFFERENCE_STEP = 1e-5
_HESSIAN_DAMPING = 1e-9


class RejectedError(AnyviewError):
    """A group, a model or an image cannot be believed. The message is the reason that the user is given."""


def check_model(job: Job, model: SparseModel, agreement: Agreement) -> None:
    """Raise `RejectedError` if a model's reprojection error is large, or it contradicts too many links."""
    if median_error_px(job, model) > error_threshold_px(job, model, job.options.validation.max_error_rad):
        raise RejectedError(
            "no cameras of this lens model fit the matches; "
            "try another --camera-model, such as fisheye, or check --intrinsics"
        )
    if contradicts_strongest_pairs(job, agreement):
        raise RejectedError(
            "the model contradicts many of its strongest links "
            f"({name_links(job, contradicted_links(job, agreement))}), as repeated structure or a wrong lens "
            "can cause; try --single-camera, --intrinsics or --pairs sequential"
        )


def error_threshold_px(job: Job, model: SparseModel, angle: float) -> float:
    """Convert a limit on the median error from radians to working pixels, and keep it above the noise."""
    focal_lengths = [_working_focal_length(job, model, image) for image in model.cameras]
    return max(angle * float(np.median(focal_lengths)), job.options.validation.noise_floor_px)


def contradicts_strongest_pairs(job: Job, agreement: Agreement) -> bool:
    """Test whether too many strong links contradict a model for them to be taken as the false ones."""
    return contradicted_strong_share(job, agreement) > job.options.links.max_inconsistent_pair_ratio


def find_weak_registrations(job: Job, model: SparseModel, agreement: Agreement) -> dict[int, RejectedError]:
    """Return the images that too few points hold, or that their own links contradict, with the reasons."""
    rows_of_image = dict(group_rows(model.observations["image"]))
    distances = np.linalg.norm(model.point_to_camera_vectors(), axis=1)
    rejected = {}
    for image in model.cameras:
        rows = rows_of_image.get(image, np.empty(0, int))
        if len(rows) < job.options.validation.trusted_num_observations:
            try:
                _check_registration(job, model, image, rows, distances)
            except RejectedError as error:
                rejected[image] = error
    contradicted = contradicted_links(job, agreement)
    for image in contested_images(job, agreement):
        links = name_links(job, [pair for pair in contradicted if image in pair])
        rejected[image] = RejectedError(f"its links disagree on where it is; against the model are {links}")
    return rejected


def _check_registration(
    job: Job, model: SparseModel, image: int, rows: np.ndarray, distances: np.ndarray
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

    # A mirror image of a wall fits a camera behind that wall.
    others = model.observations[is_other_view]
    towards = [
        centres - model.xyz[others["point"]]
        for centres in (model.centres(others["image"]), model.centre(image))
    ]
    cosines = (towards[0] * towards[1]).sum(1) / np.linalg.norm(towards, axis=2).prod(0)
    if np.median(cosines) < np.cos(np.radians(options.max_viewing_angle_deg)):
        raise RejectedError(f"{reason}, which it would see from behind")

    camera = model.cameras[image]
    has_own_camera = count_images_per_camera(model)[camera.camera_id] == 1
    free_parameters = camera.focal_length_idxs() if has_own_camera else []
    std_per_pixel = position_std(camera, model.poses[image] * model.xyz[points], free_parameters)
    if (
        options.observation_std_px * job.pixel[image] * std_per_pixel
        > options.max_position_std_ratio * distance_of_others
    ):
        raise RejectedError(f"{reason}, which do not fix its position")


def _working_focal_length(job: Job, model: SparseModel, image: int) -> float:
    return pixels_per_radian(model.cameras[image]) / job.pixel[image]


def position_std(camera: pycolmap.Camera, in_camera: np.ndarray, free_parameters: Sequence[int]) -> float:
    """Return the standard deviation of a camera's position, for one pixel of noise in its observations.

    The covariance is the inverse Gauss-Newton Hessian of the projections of the (N, 3) points `in_camera`,
    with respect to translation, rotation and the intrinsics whose indices are `free_parameters`.
    """
    distance = np.median(np.linalg.norm(in_camera, axis=1))
    translations = [distance * axis for axis in np.eye(3)]
    rotations = [np.cross(axis, in_camera) for axis in np.eye(3)]
    moved = [
        camera.img_from_cam(in_camera + _FINITE_DIFFERENCE_STEP * one) for one in translations + rotations
    ]
    for index in free_parameters:
        changed = copy_camera(camera)
        changed.params[index] += _FINITE_DIFFERENCE_STEP * max(1, abs(camera.params[index]))
        moved.append(changed.img_from_cam(in_camera))
    differences = np.array(moved) - camera.img_from_cam(in_camera)
    jacobian = np.nan_to_num(differences.reshape(len(moved), -1).T) / _FINITE_DIFFERENCE_STEP
    covariance = np.linalg.inv(jacobian.T @ jacobian + _HESSIAN_DAMPING * np.eye(len(moved)))
    return float(distance * np.sqrt(np.abs(np.trace(covariance[:3, :3]))))
