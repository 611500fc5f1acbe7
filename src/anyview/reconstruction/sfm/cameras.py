"""The cameras that mapping starts from."""

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import NamedTuple

import pycolmap

from anyview.errors import AnyviewError
from anyview.reconstruction.job import Job
from anyview.reconstruction.pixel_frames import stored_size
from anyview.reconstruction.sparse import Cameras

DEFAULT_CAMERA_MODEL, FISHEYE = "SIMPLE_RADIAL", "SIMPLE_RADIAL_FISHEYE"
_ALIASES = {"FISHEYE": "OPENCV_FISHEYE", "SPHERICAL": "EQUIRECTANGULAR"}
_FILM_DIAGONAL = math.hypot(36, 24)
_GUESSED_FOCAL = 1.2  # of the longer side, as COLMAP guesses
_GUESSED_FISHEYE = 0.38  # 150 degrees across it
_SAME_SHAPE = 0.005


class CameraHypothesis(NamedTuple):
    """A guess at how the photos were taken."""

    model: str
    trusts_exif: bool  # if so, photos of one size share a camera unless EXIF tells them apart


def parse_camera_model(name: str) -> str:
    known = [one for one in pycolmap.CameraModelId.__members__ if one != "INVALID"]
    model = str(name).strip().upper().replace("-", "_")
    if (model := _ALIASES.get(model, model)) not in known:
        raise AnyviewError(f"camera model {name!r} is not one of {', '.join(known).lower()}")
    return model


def is_wide_angle(model: str) -> bool:
    return not new_camera(model, 1, (2, 1)).is_perspective_pinhole()


def new_camera(model: str, focal: float, size: tuple[int, int], camera_id: int = 1) -> pycolmap.Camera:
    return pycolmap.Camera.create_from_model_name(camera_id, model, focal, *size)


def with_camera_id(camera: pycolmap.Camera, camera_id: int) -> pycolmap.Camera:
    return pycolmap.Camera(camera.todict() | {"camera_id": camera_id})


def hinted_focal(job: Job, photo: int) -> float:
    """In pixels; 0 when EXIF gives none that a lens could have."""
    entry = job.entries[photo]
    diagonal, focal_35mm = math.hypot(*entry.size), entry.exif.focal_35mm
    if entry.exif.camera and not focal_35mm:
        # COLMAP knows the sensors' sizes, but cannot read every format that we can.
        with suppress(ValueError, RuntimeError):
            inferred = pycolmap.infer_camera_from_image(job.graph.settings.photos / entry.name)
            focal_35mm = (
                inferred.mean_focal_length() * inferred.has_prior_focal_length * _FILM_DIAGONAL / diagonal
            )
    low, high = job.options.lenses.plausible_35mm
    return focal_35mm / _FILM_DIAGONAL * diagonal if low <= focal_35mm <= high else 0


def _calibrated(calibration: pycolmap.Camera, name: str, size: tuple[int, int]) -> pycolmap.Camera:
    camera = pycolmap.Camera(calibration.todict() | {"has_prior_focal_length": True})
    if not camera.width:  # the file does not say
        camera.width, camera.height = size
    if abs(camera.width / camera.height * size[1] / size[0] - 1) > _SAME_SHAPE:
        raise AnyviewError(
            f"{name}: is stored as {size[0]}x{size[1]}, "
            f"but --intrinsics is for {camera.width}x{camera.height}"
        )
    camera.rescale(*size)
    return camera


def initial_cameras(job: Job, photos: Sequence[int], lens: CameraHypothesis) -> Cameras:
    """A camera's id is that of the first image that uses it."""
    options, shared, cameras = job.options, dict[Hashable, pycolmap.Camera](), {}
    wide = is_wide_angle(lens.model)
    for photo in photos:
        entry, size = job.entries[photo], stored_size(job.entries[photo])
        identity: Hashable = (entry.exif.camera, size) if lens.trusts_exif else photo
        if options.single_camera or options.intrinsics or wide:
            identity = size
        if identity not in shared:
            if options.intrinsics:
                camera = _calibrated(options.intrinsics, entry.name, size)
            else:
                hint = hinted_focal(job, photo) if lens.trusts_exif else 0
                camera = new_camera(
                    lens.model, hint or (_GUESSED_FISHEYE if wide else _GUESSED_FOCAL) * max(size), size
                )
                camera.has_prior_focal_length = hint > 0 or wide
            if camera.is_spherical() and abs(size[0] / size[1] / 2 - 1) > _SAME_SHAPE:
                raise AnyviewError(f"{entry.name}: an equirectangular photo is twice as wide as it is high")
            shared[identity] = with_camera_id(camera, photo + 1)
        cameras[photo] = shared[identity]
    return cameras
