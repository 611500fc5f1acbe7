"""The cameras that mapping starts from: a calibration, EXIF's focal length, or a default."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import NamedTuple

import pycolmap

from anyview.errors import AnyviewError
from anyview.reconstruction.job import Job
from anyview.reconstruction.pixel_frames import stored_size
from anyview.reconstruction.sparse import Cameras, SparseModel

DEFAULT_CAMERA_MODEL = "SIMPLE_RADIAL"
FISHEYE_CAMERA_MODEL = "SIMPLE_RADIAL_FISHEYE"
CAMERA_MODELS = tuple(name for name in pycolmap.CameraModelId.__members__ if name != "INVALID")
_ALIASES = {"FISHEYE": "OPENCV_FISHEYE", "SPHERICAL": "EQUIRECTANGULAR"}
_FILM_DIAGONAL_MM = math.hypot(36, 24)
# A wider image than 3:2 is cut from a sensor of 3:2 or 4:3, whose equivalent widths are 36 and 34.6 mm.
_MAX_SENSOR_ASPECT_RATIO = 1.6
_CUT_SENSOR_WIDTH_MM = 35.3


class CameraHypothesis(NamedTuple):
    """A guess at how a group's images were taken.

    Attributes:
        model: The name of one of COLMAP's camera models.
        trusts_exif: If so, EXIF gives the focal lengths, and images of one size share a camera unless EXIF
            tells them apart. If not, each image has a camera of its own, with the default focal length.
    """

    model: str
    trusts_exif: bool


def parse_camera_model(name: str) -> str:
    """Return COLMAP's name for the camera model that a user typed, or raise `AnyviewError`."""
    model = str(name).strip().upper().replace("-", "_")
    model = _ALIASES.get(model, model)
    if model not in CAMERA_MODELS:
        raise AnyviewError(f"camera model {name!r} is not one of {', '.join(CAMERA_MODELS).lower()}")
    return model


def is_wide_angle(model: str) -> bool:
    """Tell a fisheye or spherical camera model from a perspective one."""
    return not new_camera(model, 1, (2, 1)).is_perspective_pinhole()


def new_camera(model: str, focal_length: float, size: tuple[int, int]) -> pycolmap.Camera:
    """Make a camera without distortion, whose principal point is the image's centre."""
    return pycolmap.Camera.create_from_model_name(1, model, focal_length, *size)


def with_camera_id(camera: pycolmap.Camera, camera_id: int) -> pycolmap.Camera:
    """Return a copy of the camera under another id."""
    return pycolmap.Camera(camera.todict() | {"camera_id": camera_id})


def count_images_per_camera(model: SparseModel) -> Counter[int]:
    """Count the images that use each camera id."""
    return Counter(camera.camera_id for camera in model.cameras.values())


def prior_focal_length(job: Job, image: int) -> float:
    """Return EXIF's focal length in full-size pixels, or 0 if it gives none that a lens could have."""
    record = job.images[image]
    key = record.exif.camera, record.size
    if key not in job.prior_focal_lengths:
        job.prior_focal_lengths[key] = _read_focal_length(job, image)
    return job.prior_focal_lengths[key]


def _read_focal_length(job: Job, image: int) -> float:
    options, record = job.options.cameras, job.images[image]
    pixels_per_mm = math.hypot(*record.size) / _FILM_DIAGONAL_MM
    if max(record.size) > _MAX_SENSOR_ASPECT_RATIO * min(record.size):
        pixels_per_mm = max(record.size) / _CUT_SENSOR_WIDTH_MM
    focal_length_35mm = record.exif.focal_35mm
    if record.exif.camera and not focal_length_35mm:
        # COLMAP knows the sensors' sizes, but cannot read every format that we can.
        with suppress(ValueError, RuntimeError):
            inferred = pycolmap.infer_camera_from_image(job.image_folder / record.name)
            if inferred.has_prior_focal_length:
                focal_length_35mm = inferred.mean_focal_length() / pixels_per_mm
    if not options.min_focal_length_35mm <= focal_length_35mm <= options.max_focal_length_35mm:
        return 0
    return focal_length_35mm * pixels_per_mm


def initial_cameras(
    job: Job, images: Sequence[int], hypothesis: CameraHypothesis, *, has_close_ups: bool = False
) -> Cameras:
    """Give each image its initial camera. A camera's id is that of the first image that uses it.

    Among close-ups, the same size does not suggest the same lens, so only EXIF or the user's options do.

    Raises:
        AnyviewError: An image's shape does not fit the calibration, or an equirectangular camera.
    """
    options = job.options
    is_shared_by_size = options.single_camera or options.intrinsics or is_wide_angle(hypothesis.model)
    shared: dict[Hashable, pycolmap.Camera] = {}
    cameras = {}
    for image in images:
        record = job.images[image]
        key: Hashable
        if is_shared_by_size:
            key = stored_size(record)
        elif hypothesis.trusts_exif and (record.exif.camera or not has_close_ups):
            key = record.exif.camera, stored_size(record)
        else:
            key = image
        if key not in shared:
            shared[key] = with_camera_id(_initial_camera(job, image, hypothesis), image + 1)
        cameras[image] = shared[key]
    return cameras


def _initial_camera(job: Job, image: int, hypothesis: CameraHypothesis) -> pycolmap.Camera:
    record = job.images[image]
    width, height = stored_size(record)
    if job.options.intrinsics:
        camera = _calibrated_camera(job, image)
    else:
        camera = _uncalibrated_camera(job, image, hypothesis)
    if camera.is_spherical() and abs(width / height / 2 - 1) > job.options.cameras.max_aspect_ratio_error:
        raise AnyviewError(f"{record.name}: an equirectangular photo is twice as wide as it is high")
    return camera


def _calibrated_camera(job: Job, image: int) -> pycolmap.Camera:
    """Rescale the user's calibration to the image's size."""
    record = job.images[image]
    width, height = stored_size(record)
    camera = pycolmap.Camera(job.options.intrinsics.todict() | {"has_prior_focal_length": True})
    if not camera.width:  # The calibration's file gives no size.
        camera.width, camera.height = width, height
    if abs(camera.width / camera.height * height / width - 1) > job.options.cameras.max_aspect_ratio_error:
        raise AnyviewError(
            f"{record.name}: is stored as {width}x{height}, "
            f"but --intrinsics is for {camera.width}x{camera.height}"
        )
    camera.rescale(width, height)
    return camera


def _uncalibrated_camera(job: Job, image: int, hypothesis: CameraHypothesis) -> pycolmap.Camera:
    options, size = job.options.cameras, stored_size(job.images[image])
    is_wide = is_wide_angle(hypothesis.model)
    factor = options.fisheye_focal_length_factor if is_wide else options.default_focal_length_factor
    prior = prior_focal_length(job, image) if hypothesis.trusts_exif else 0
    camera = new_camera(hypothesis.model, prior or factor * max(size), size)
    camera.has_prior_focal_length = prior > 0 or is_wide
    return camera
