"""Self-calibration: which images really share a camera, its distortion and its principal point.

Each step proposes a change, runs a bundle adjustment, and keeps the change if the reprojection error
supports it. So the tracks decide, and not EXIF.
"""

from dataclasses import replace

import numpy as np
import pycolmap

from anyview.reconstruction.job import Job
from anyview.reconstruction.sfm.bundle import bundle_adjust, median_error_px
from anyview.reconstruction.sfm.cameras import DEFAULT_CAMERA_MODEL, count_images_per_camera
from anyview.reconstruction.sfm.lenses import choose_own_cameras
from anyview.reconstruction.sparse import SparseModel, copy_camera


def refine_intrinsics(job: Job, model: SparseModel) -> SparseModel:
    """Merge cameras that are alike, split off images that need their own, and refine each lens."""
    is_spherical = any(camera.is_spherical() for camera in model.cameras.values())
    if job.options.intrinsics or is_spherical or not len(model.xyz):
        return model
    if not job.options.single_camera:
        model = choose_own_cameras(job, _merge_cameras(job, model))
    return _refine_principal_points(job, _refine_distortion(job, model))


def corner_distortion_ratio(camera: pycolmap.Camera) -> float:
    """Return the share of its radius by which distortion moves a perspective camera's corner.

    It is infinite where the distortion cannot be inverted, and 0 for other kinds of camera.
    """
    if not camera.is_perspective_pinhole():
        return 0
    corner = np.array([camera.width, camera.height], float)
    undistorted_radius = np.linalg.norm(camera.cam_from_img(corner[None])) * camera.mean_focal_length()
    return float(np.nan_to_num(abs(undistorted_radius / np.linalg.norm(corner / 2) - 1), nan=np.inf))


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


def _refine_distortion(job: Job, model: SparseModel) -> SparseModel:
    """Add a second radial term, which most wide lenses need. Without it, flat ground comes out as a dome."""
    options, num_images = job.options.self_calibration, count_images_per_camera(model)
    richer = {
        camera.camera_id: pycolmap.Camera(
            camera.todict() | {"model": "RADIAL", "params": [*camera.params, 0]}
        )
        for camera in model.cameras.values()
        if camera.model_name == DEFAULT_CAMERA_MODEL
        and num_images[camera.camera_id] >= options.principal_point_min_num_images
    }
    if job.options.camera_model or not richer:
        return model
    cameras = {image: richer.get(camera.camera_id, camera) for image, camera in model.cameras.items()}
    trial = bundle_adjust(job, replace(model, cameras=cameras))
    return _accept_if_error_below(job, model, trial, options.second_radial_term_max_error_ratio)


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
