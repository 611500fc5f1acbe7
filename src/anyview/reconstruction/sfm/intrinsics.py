"""Self-calibration: which images really share a camera, and where its principal point lies.

Each step proposes a change, runs a bundle adjustment, and keeps the change if the reprojection error
supports it. So the tracks decide, and not EXIF.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pycolmap

from anyview.reconstruction.job import Job
from anyview.reconstruction.sfm.bundle import bundle_adjust, median_error_px, reprojection_errors_px
from anyview.reconstruction.sfm.cameras import with_camera_id
from anyview.reconstruction.sparse import SparseModel, copy_camera, group_rows


def refine_intrinsics(job: Job, model: SparseModel) -> SparseModel:
    """Merge cameras that are alike, split off images that fit badly, and refine the principal points."""
    is_spherical = any(camera.is_spherical() for camera in model.cameras.values())
    if job.options.intrinsics or is_spherical or not len(model.xyz):
        return model
    if not job.options.single_camera:
        model = _split_cameras(job, _merge_cameras(job, model))
    return _refine_principal_points(job, model)


def corner_distortion_ratio(camera: pycolmap.Camera) -> float:
    """Return the share of its radius by which distortion moves a perspective camera's corner.

    It is infinite where the distortion cannot be inverted, and 0 for other kinds of camera.
    """
    if not camera.is_perspective_pinhole():
        return 0
    corner = np.array([camera.width, camera.height], float)
    undistorted_radius = np.linalg.norm(camera.cam_from_img(corner[None])) * camera.mean_focal_length()
    return float(np.nan_to_num(abs(undistorted_radius / np.linalg.norm(corner / 2) - 1), nan=np.inf))


def count_images_per_camera(model: SparseModel) -> Counter[int]:
    """Count the images that use each camera id."""
    return Counter(camera.camera_id for camera in model.cameras.values())


def _accept_if_error_below(job: Job, model: SparseModel, trial: SparseModel, ratio: float) -> SparseModel:
    return trial if median_error_px(job, trial) < ratio * median_error_px(job, model) else model


def _merge_cameras(job: Job, model: SparseModel) -> SparseModel:
    """Cluster the images that have a camera of their own, greedily by size and focal length."""
    options = job.options.self_calibration
    cameras, num_images = dict(model.cameras), count_images_per_camera(model)
    unshared = [image for image, camera in cameras.items() if num_images[camera.camera_id] == 1]
    has_merged = False
    while len(unshared) >= options.merge_min_num_images:
        sizes = np.array([(cameras[image].width, cameras[image].height) for image in unshared])
        log_focal_lengths = np.log([abs(cameras[image].mean_focal_length()) for image in unshared])
        differences = np.abs(log_focal_lengths - log_focal_lengths[:, None])
        is_alike = (sizes == sizes[:, None]).all(2) & (differences < options.merge_max_log_focal_length_ratio)
        cluster = np.array(unshared)[is_alike[is_alike.sum(1).argmax()]].tolist()
        if len(cluster) < options.merge_min_num_images:
            break
        shared = copy_camera(cameras[cluster[0]])
        shared.params = np.median([cameras[image].params for image in cluster], axis=0)
        cameras |= dict.fromkeys(cluster, shared)
        unshared = [image for image in unshared if image not in cluster]
        has_merged = True
    if not has_merged:
        return model
    trial = bundle_adjust(job, replace(model, cameras=cameras))
    return _accept_if_error_below(job, model, trial, options.merge_max_error_ratio)


def _split_cameras(job: Job, model: SparseModel) -> SparseModel:
    """Give a crop, or a zoom that EXIF does not record, a camera and a principal point of its own."""
    errors = _median_error_of_each_image(job, model)
    candidates = _split_candidates(job, model, errors)
    if not candidates:
        return model
    trial = _adjust_with_own_cameras(job, model, candidates)
    trial_errors = _median_error_of_each_image(job, trial)
    max_ratio = job.options.self_calibration.split_max_error_ratio
    improved = [image for image in candidates if trial_errors[image] < max_ratio * errors[image]]
    if not improved:
        return model
    if improved != candidates:
        trial = _adjust_with_own_cameras(job, model, improved)
    return bundle_adjust(job, trial)


def _median_error_of_each_image(job: Job, model: SparseModel) -> dict[int, float]:
    errors = reprojection_errors_px(job, model)
    return {image: float(np.median(errors[rows])) for image, rows in group_rows(model.observations["image"])}


def _split_candidates(job: Job, model: SparseModel, errors: dict[int, float]) -> list[int]:
    """Select the images that fit badly, and those whose unusual size suggests a crop."""
    options = job.options.self_calibration
    threshold = options.split_min_error_ratio * np.quantile(
        list(errors.values()), options.split_error_quantile
    )
    sizes = {image: tuple(sorted(job.images[image].size)) for image in model.poses}
    num_of_size, num_images = Counter(sizes.values()), count_images_per_camera(model)

    def may_be_cropped(image: int) -> bool:
        has_own_camera = num_images[model.cameras[image].camera_id] == 1
        return has_own_camera and num_of_size[sizes[image]] < len(errors) / 2

    return [image for image, error in errors.items() if error > threshold or may_be_cropped(image)]


def _adjust_with_own_cameras(job: Job, model: SparseModel, images: Sequence[int]) -> SparseModel:
    """Give these images a camera each, and refine only those cameras, with their principal points."""
    cameras = {}
    first_image_of_camera: dict[int, int] = {}
    for image, camera in model.cameras.items():
        owner = image if image in images else first_image_of_camera.setdefault(camera.camera_id, image)
        cameras[image] = with_camera_id(camera, owner + 1)
    return bundle_adjust(job, replace(model, cameras=cameras), [image + 1 for image in images])


def _refine_principal_points(job: Job, model: SparseModel) -> SparseModel:
    """Refine the principal point of each camera that enough images share to determine it."""
    options = job.options.self_calibration
    camera_ids = {
        camera_id
        for camera_id, num_images in count_images_per_camera(model).items()
        if num_images >= options.principal_point_min_num_images
    }
    if not camera_ids:
        return model
    trial = bundle_adjust(job, model, camera_ids)
    refined = (camera for camera in trial.cameras.values() if camera.camera_id in camera_ids)
    if all(_principal_point_offset_ratio(one) < options.principal_point_max_offset_ratio for one in refined):
        return _accept_if_error_below(job, model, trial, options.principal_point_max_error_ratio)
    return model


def _principal_point_offset_ratio(camera: pycolmap.Camera) -> float:
    offset_x = camera.principal_point_x - camera.width / 2
    offset_y = camera.principal_point_y - camera.height / 2
    return np.hypot(offset_x, offset_y) / max(camera.width, camera.height)
