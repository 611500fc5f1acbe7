"""Which photos really share a camera, and where its principal point lies. The tracks decide, not EXIF."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pycolmap

from anyview.reconstruction.job import Job
from anyview.reconstruction.sfm.bundle import adjusted, typical_error, working_errors
from anyview.reconstruction.sfm.cameras import with_camera_id
from anyview.reconstruction.sparse import SparseModel, group_rows


def _users(model: SparseModel) -> Counter[int]:
    return Counter(camera.camera_id for camera in model.cameras.values())


def _merged(job: Job, model: SparseModel) -> SparseModel:
    """Photos with cameras of their own share one, where those came out alike."""
    options, users, cameras = job.options.lenses, _users(model), dict(model.cameras)
    waiting = [photo for photo, camera in cameras.items() if users[camera.camera_id] == 1]
    while len(waiting) > 2:
        sizes = np.array([complex(cameras[photo].width, cameras[photo].height) for photo in waiting])
        focals = np.log([abs(cameras[photo].mean_focal_length()) for photo in waiting])
        is_alike = (sizes == sizes[:, None]) & (np.abs(focals - focals[:, None]) < options.same_focal)
        members = np.array(waiting)[is_alike[is_alike.sum(1).argmax()]].tolist()
        if len(members) < 3:
            break
        shared = with_camera_id(cameras[members[0]], cameras[members[0]].camera_id)
        shared.params = np.median([cameras[photo].params for photo in members], axis=0)
        cameras |= dict.fromkeys(members, shared)
        waiting = [photo for photo in waiting if photo not in members]
    if len(_users(trial := replace(model, cameras=cameras))) == len(users):
        return model
    return _if_better(job, model, adjusted(job, trial), options.sharing_cost)


def _if_better(job: Job, model: SparseModel, trial: SparseModel, ratio: float) -> SparseModel:
    return trial if typical_error(job, trial) < ratio * typical_error(job, model) else model


def _centred(job: Job, model: SparseModel) -> SparseModel:
    options = job.options.lenses
    free = {key for key, count in _users(model).items() if count >= options.centre_photos}
    if not free:
        return model
    trial = adjusted(job, model, free)
    is_near = all(
        _off_centre(camera) < options.centre_reach
        for camera in trial.cameras.values()
        if camera.camera_id in free
    )
    return _if_better(job, model, trial, options.centre_gain) if is_near else model


def _off_centre(camera: pycolmap.Camera) -> float:
    offset = np.hypot(
        camera.principal_point_x - camera.width / 2, camera.principal_point_y - camera.height / 2
    )
    return offset / max(camera.width, camera.height)


def _photo_errors(job: Job, model: SparseModel) -> dict[int, float]:
    errors = working_errors(job, model)
    return {photo: float(np.median(errors[rows])) for photo, rows in group_rows(model.observations["image"])}


def _freed(job: Job, model: SparseModel) -> SparseModel:
    """A crop, or a zoom that EXIF does not record, needs a camera and a principal point of its own."""
    options, errors, users = job.options.lenses, _photo_errors(job, model), _users(model)
    sizes = Counter(tuple(sorted(job.entries[photo].size)) for photo in model.poses)
    usual = np.quantile(list(errors.values()), 0.4)
    misfits = [
        photo
        for photo, error in errors.items()
        if error > options.misfit * usual
        or (
            users[model.cameras[photo].camera_id] == 1
            and 2 * sizes[tuple(sorted(job.entries[photo].size))] < len(errors)
        )
    ]
    if not misfits:
        return model

    def trial(photos: list[int]) -> SparseModel:
        cameras, firsts = dict(model.cameras), dict[int, int]()
        for photo, camera in model.cameras.items():
            owner = photo if photo in photos else firsts.setdefault(camera.camera_id, photo)
            cameras[photo] = with_camera_id(camera, owner + 1)
        return adjusted(job, replace(model, cameras=cameras), [photo + 1 for photo in photos])

    after = _photo_errors(job, freed := trial(misfits))
    cured = [photo for photo in misfits if after[photo] < options.better * errors[photo]]
    if not cured:
        return model
    return adjusted(job, freed if cured == misfits else trial(cured))


def with_true_lenses(job: Job, model: SparseModel) -> SparseModel:
    if (
        job.options.intrinsics
        or not len(model.xyz)
        or any(one.is_spherical() for one in model.cameras.values())
    ):
        return model
    return _centred(job, model if job.options.single_camera else _freed(job, _merged(job, model)))


def bend(camera: pycolmap.Camera) -> float:
    """The share by which distortion moves a corner; infinite where it folds the picture over."""
    if not camera.is_perspective_pinhole():
        return 0
    corner = np.array([camera.width, camera.height]) / 2
    radius = np.linalg.norm(camera.cam_from_img(np.array([2 * corner]))) * camera.mean_focal_length()
    return float(np.nan_to_num(abs(radius / np.linalg.norm(corner) - 1), nan=np.inf))
