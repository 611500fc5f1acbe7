"""Whether an image needs a camera of its own, as after a crop or a zoom that EXIF does not record.

A lower reprojection error is no evidence by itself. Over flat ground a free focal length and principal point
can imitate any homography, such as a rolling shutter's, and do so by moving the camera. So a camera of its
own must explain parallax that no homography does, and must not take the image away from its GPS fix.

A close-up without EXIF is the exception. Its long lens sees too little parallax to beat a homography, or to
tell a shift of the principal point from a rotation. So it keeps its focal length if that lowers its error,
and its principal point stays in the middle, unless an unusual size shows that it was cropped.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

import cv2
import numpy as np
import pycolmap

from anyview.reconstruction.job import Job
from anyview.reconstruction.pixel_frames import stored_size
from anyview.reconstruction.sfm.bundle import bundle_adjust, reprojection_errors_px, retriangulate
from anyview.reconstruction.sfm.cameras import count_images_per_camera, with_camera_id
from anyview.reconstruction.sfm.links import gps_residuals
from anyview.reconstruction.sparse import SparseModel, group_rows

_MIN_NUM_HOMOGRAPHY_POINTS = 8
_WIDE_LENS_QUANTILE = 0.2


def choose_own_cameras(job: Job, model: SparseModel) -> SparseModel:
    """Give a camera of its own to each image that proves to need one, and take it from the others."""
    return _split_cameras(job, _rejoin_cameras(job, model))


def _rejoin_cameras(job: Job, model: SparseModel) -> SparseModel:
    """Take back each camera that the mapper gave to one image alone, unless the image proves to need it."""

    def exif_key(image: int) -> Hashable:
        return job.images[image].exif.camera, stored_size(job.images[image])

    num_images = count_images_per_camera(model)
    by_use = sorted(model.cameras.items(), key=lambda item: num_images[item[1].camera_id])
    most_used = {exif_key(image): camera for image, camera in by_use if num_images[camera.camera_id] > 1}
    shared = {
        image: most_used[exif_key(image)]
        for image, camera in model.cameras.items()
        if num_images[camera.camera_id] == 1 and exif_key(image) in most_used
    }
    if not shared:
        return model
    trial = _adjust_with_cameras(job, model, shared)
    proven = _images_with_evidence(job, trial, model, shared, _close_ups(job, model))
    if not proven:
        return trial
    unproven = {image: camera for image, camera in shared.items() if image not in proven}
    return _adjust_with_cameras(job, model, unproven) if unproven else model


def _adjust_with_cameras(job: Job, model: SparseModel, cameras: dict[int, pycolmap.Camera]) -> SparseModel:
    """Change these images' cameras. Another focal length moves a pose far, so each is first refined alone."""
    poses = dict(model.poses)
    for image, camera in cameras.items():
        observed = model.observations[model.observations["image"] == image]
        is_inlier = np.ones(len(observed), bool)
        xy, xyz = np.ascontiguousarray(observed["xy"]), model.xyz[observed["point"]]
        if refined := pycolmap.refine_absolute_pose(poses[image], xy, xyz, is_inlier, camera):
            poses[image] = refined["cam_from_world"]
    return bundle_adjust(
        job, retriangulate(replace(model, cameras={**model.cameras, **cameras}, poses=poses))
    )


def _split_cameras(job: Job, model: SparseModel) -> SparseModel:
    """Try the images that fit badly with a focal length and a principal point of their own."""
    errors = _median_error_of_each_image(job, model)
    candidates = _split_candidates(job, model, errors)
    if not candidates:
        return model
    trial = _adjust_with_own_cameras(job, model, candidates)
    proven = _images_with_evidence(job, model, trial, candidates)
    if not proven:
        return model
    if proven != candidates:
        trial = _adjust_with_own_cameras(job, model, proven)
    return bundle_adjust(job, trial)


def _images_with_evidence(
    job: Job, shared: SparseModel, own: SparseModel, images: Collection[int], close_ups: Collection[int] = ()
) -> list[int]:
    """Select the images that the model `own`, in which they have their own cameras, explains better."""
    options = job.options.self_calibration
    own_errors = _median_error_of_each_image(job, own)
    # An image that has a size of its own cannot share a camera, so it has only its error to lower.
    num_images, shared_errors = count_images_per_camera(shared), _median_error_of_each_image(job, shared)

    def error_to_beat(image: int) -> float:
        if num_images[shared.cameras[image].camera_id] == 1 or image in close_ups:
            return shared_errors[image]
        return min(shared_errors[image], _error_after_homography(job, shared, image))

    gps_before, gps_after = (gps_residuals(job, model, images) for model in (shared, own))
    return [
        image
        for image in images
        if image in own_errors
        and own_errors[image] < options.split_max_error_ratio * error_to_beat(image)
        and gps_after.get(image, 0) <= gps_before.get(image, np.inf) + options.split_max_gps_increase_m
    ]


def _close_ups(job: Job, model: SparseModel) -> set[int]:
    """Select the images without an EXIF camera whose lens is much longer than the model's wide ones."""
    factors = {
        image: camera.mean_focal_length() / max(camera.width, camera.height)
        for image, camera in model.cameras.items()
    }
    options = job.options.cameras
    limit = options.close_up_min_magnification * np.quantile(list(factors.values()), _WIDE_LENS_QUANTILE)
    return {
        image for image, factor in factors.items() if factor > limit and not job.images[image].exif.camera
    }


def _error_after_homography(job: Job, model: SparseModel, image: int) -> float:
    """Return the median error in working pixels that is left once a homography has moved the projections."""
    observed = model.observations[model.observations["image"] == image]
    projected = model.project(image, model.xyz[observed["point"]])
    is_in_front = np.isfinite(projected).all(1)
    projected, xy = projected[is_in_front], observed["xy"][is_in_front]
    if len(xy) < _MIN_NUM_HOMOGRAPHY_POINTS:
        return np.inf
    homography, _ = cv2.findHomography(projected, xy, cv2.LMEDS)
    if homography is None:
        return np.inf
    moved = cv2.perspectiveTransform(projected[None], homography)[0]
    return float(np.median(np.linalg.norm(moved - xy, axis=1)) / job.pixel[image])


def _median_error_of_each_image(job: Job, model: SparseModel) -> dict[int, float]:
    errors = reprojection_errors_px(job, model)
    return {image: float(np.median(errors[rows])) for image, rows in group_rows(model.observations["image"])}


def _split_candidates(job: Job, model: SparseModel, errors: dict[int, float]) -> list[int]:
    """Select the images that fit badly, and those whose unusual size suggests a crop."""
    options = job.options.self_calibration
    typical_error = np.quantile(list(errors.values()), options.split_error_quantile)
    sizes = {image: tuple(sorted(job.images[image].size)) for image in model.poses}
    num_of_size, num_images = Counter(sizes.values()), count_images_per_camera(model)
    with_own_camera = {image for image in errors if num_images[model.cameras[image].camera_id] == 1}
    may_be_cropped = {image for image in with_own_camera if num_of_size[sizes[image]] < len(errors) / 2}
    settled = with_own_camera & _close_ups(job, model)
    threshold = options.split_min_error_ratio * typical_error
    return [
        image
        for image, error in errors.items()
        if image in may_be_cropped or (error > threshold and image not in settled)
    ]


def _adjust_with_own_cameras(job: Job, model: SparseModel, images: Sequence[int]) -> SparseModel:
    """Give these images a camera each, and refine only those cameras, with their principal points."""
    cameras = {}
    first_image_of_camera: dict[int, int] = {}
    for image, camera in model.cameras.items():
        owner = image if image in images else first_image_of_camera.setdefault(camera.camera_id, image)
        cameras[image] = with_camera_id(camera, owner + 1)
    return bundle_adjust(job, replace(model, cameras=cameras), [image + 1 for image in images])
