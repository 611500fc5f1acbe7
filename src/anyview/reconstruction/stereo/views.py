"""One registered image, as the workers of dense stereo and of the orthophoto are given it."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pycolmap

from anyview.output import content_hash, digest
from anyview.reconstruction.sparse import copy_camera
from anyview.reconstruction.stereo.photos import Photo

# The coordinate of a ray that a camera does not see. It is finite, so that it can be interpolated.
OUTSIDE = -1e5
# A distortion polynomial may fold back into the image beyond its corners, so rays past this margin are cut.
_CORNER_MARGIN_RAD = 0.06
_CACHED_CAMERAS = 4


@dataclass(frozen=True, eq=False)
class View:
    """A posed camera and its image.

    Attributes:
        name: The image's name in the model.
        camera: Its camera at full size.
        rotation: The 3x3 rotation from the world to the camera.
        centre: The (3,) projection centre.
        photo: Its pixels.
        small_photo: Where the cache holds their shrunk copy, once that has been made.
    """

    name: str
    camera: pycolmap.Camera
    rotation: np.ndarray
    centre: np.ndarray
    photo: Photo
    small_photo: Path

    def fingerprint(self) -> str:
        """Return a hash of the pixels, the camera and the pose."""
        numbers = np.concatenate([self.camera.params, self.rotation.ravel(), self.centre])
        return digest(self.small_photo.name, self.camera.model_name, content_hash(numbers))

    def camera_for(self, pixels: np.ndarray) -> pycolmap.Camera:
        """Return the camera of a resized copy of the image."""
        camera = copy_camera(self.camera)
        if camera.is_perspective() and len(camera.focal_length_idxs()) == 1:
            camera = _with_two_focal_lengths(camera)
        camera.rescale(pixels.shape[1], pixels.shape[0])
        return camera

    def in_camera(self, xyz: np.ndarray) -> np.ndarray:
        """Move (..., 3) world points into the camera's frame."""
        return (xyz - self.centre) @ self.rotation.T


def _with_two_focal_lengths(camera: pycolmap.Camera) -> pycolmap.Camera:
    """Rounding a resized image's sides changes its aspect ratio, which one focal length cannot follow."""
    models = {
        "SIMPLE_PINHOLE": ("PINHOLE", 4),
        "SIMPLE_RADIAL": ("OPENCV", 8),
        "RADIAL": ("OPENCV", 8),
        "SIMPLE_RADIAL_FISHEYE": ("OPENCV_FISHEYE", 8),
        "RADIAL_FISHEYE": ("OPENCV_FISHEYE", 8),
        "SIMPLE_DIVISION": ("DIVISION", 5),
        "SIMPLE_FISHEYE": ("FISHEYE", 4),
    }
    model, num_params = models[camera.model_name]
    params = [camera.params[0], *camera.params]
    return pycolmap.Camera(
        camera.todict() | {"model": model, "params": params + [0] * (num_params - len(params))}
    )


def project(camera: pycolmap.Camera, in_camera: np.ndarray) -> np.ndarray:
    """Project (..., 3) points to float32 (..., 2) pixels for `cv2.remap`, whose first centre is at (0, 0)."""
    x, y, z = (in_camera[..., axis].astype(np.float32) for axis in range(3))
    squared_radii = x * x + y * y
    is_seen = np.isfinite(z)
    if not camera.is_spherical():
        corners = camera.cam_ray_from_img(
            np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]) * (camera.width, camera.height)
        )
        widest = float(np.arccos(np.nan_to_num(corners[:, 2]).min())) + _CORNER_MARGIN_RAD
        is_seen = z > max(0.01, math.cos(widest)) * np.sqrt(squared_radii + z * z)
    if (radial := _radial_terms(camera)) is None:
        pixels = (
            camera.img_from_cam(np.ascontiguousarray(in_camera, float).reshape(-1, 3)).astype(np.float32)
            - 0.5
        )
        x, y = pixels.T.reshape(2, *z.shape)
        is_seen &= np.isfinite(x)
    else:  # Most of a run's time would otherwise go to pycolmap's conversions to and from float64.
        factors = 1 / np.where(is_seen, z, np.float32(np.inf))
        squared_radii *= factors * factors
        factors *= 1 + squared_radii * (radial[0] + radial[1] * squared_radii)
        x = x * factors * camera.focal_length_x + (camera.principal_point_x - 0.5)
        y = y * factors * camera.focal_length_y + (camera.principal_point_y - 0.5)
    return np.stack([np.where(is_seen, one, np.float32(OUTSIDE)) for one in (x, y)], -1)


def _radial_terms(camera: pycolmap.Camera) -> list[float] | None:
    """Return k1 and k2 of a perspective camera whose distortion has no other terms."""
    if camera.model_name not in ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV"):
        return None
    terms = [*camera.params[camera.extra_params_idxs()].tolist(), 0.0, 0.0]
    return None if any(terms[2:]) else terms[:2]


def pixel_rays(camera: pycolmap.Camera) -> np.ndarray:
    """Return the (h, w, 3) float32 unit ray of each pixel. The array is shared, and must not be changed."""
    return _pixel_rays(camera.model_name, camera.width, camera.height, tuple(camera.params))


@lru_cache(_CACHED_CAMERAS)
def _pixel_rays(model: str, width: int, height: int, params: tuple[float, ...]) -> np.ndarray:
    camera = pycolmap.Camera(model=model, width=width, height=height, params=params)
    pixels = np.dstack(np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5))
    return camera.cam_ray_from_img(pixels.reshape(-1, 2)).astype(np.float32).reshape(height, width, 3)
