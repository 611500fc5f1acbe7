"""A camera's calibration, from OpenCV's or COLMAP's file."""

import re
from pathlib import Path

import cv2
import numpy as np
import pycolmap

from anyview.errors import AnyviewError
from anyview.media.tables import read_text

_MAX_BYTES = 10**7
_MATRIX = ("camera_matrix", "cameramatrix", "k", "mtx", "m1")
_DISTORTION = ("distortion_coefficients", "dist_coeffs", "dist_coeff", "distcoeffs", "d", "dist", "d1")


def read_calibration(path: Path, model: str | None) -> pycolmap.Camera:
    """Its size is 0 when the file gives none. `model` tells a fisheye's coefficients from a pinhole's."""
    text = read_text(path, _MAX_BYTES).strip()
    lines = [line.split() for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    try:
        is_colmap = bool(lines) and lines[0][0].isdecimal()
        camera = _colmap(lines) if is_colmap else _opencv(text, "FISHEYE" in (model or ""))
        if not camera.verify_params() or not np.isfinite(camera.params).all():
            raise ValueError(f"{camera.model_name} takes the numbers {camera.params_info}")
        if not (camera.is_spherical() or min(camera.focal_length_x, camera.focal_length_y) > 0):
            raise ValueError("the focal length must be positive")
    except (ValueError, TypeError) as error:
        raise AnyviewError(f"{path}: {str(error).splitlines()[0]}") from error
    except (cv2.error, SystemError) as error:
        raise AnyviewError(f"{path}: neither COLMAP's cameras.txt nor OpenCV's YAML, XML or JSON") from error
    return camera


def _colmap(lines: list[list[str]]) -> pycolmap.Camera:
    if len(lines) > 1:
        raise ValueError(f"holds {len(lines)} cameras; keep the line of the one that took these photos")
    if len(lines[0]) < 5 or lines[0][1].upper() not in pycolmap.CameraModelId.__members__:
        raise ValueError("a line of cameras.txt is: id, a model such as OPENCV, width, height, parameters")
    _, model, width, height, *params = lines[0]
    if min(int(width), int(height)) < 1:
        raise ValueError("the width and height must be positive")
    return pycolmap.Camera(
        model=model.upper(), width=int(width), height=int(height), params=[*map(float, params)]
    )


def _numbers(node: cv2.FileNode) -> list[float]:
    if node.isMap():
        return _numbers(node.getNode("data"))
    if node.isSeq():
        return [value for index in range(node.size()) for value in _numbers(node.at(index))]
    if not (node.isReal() or node.isInt()):
        raise ValueError("holds something else where a number belongs")
    return [node.real()]


def _opencv(text: str, is_fisheye: bool) -> pycolmap.Camera:
    # ROS writes the same keys without the header that OpenCV asks for.
    text = text if re.match(r"[%<{]", text) else f"%YAML:1.0\n{text}"
    storage = cv2.FileStorage(f"{text}\n", cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    nodes = {key.lower(): storage.getNode(key) for key in storage.root().keys()}  # noqa: SIM118

    def find(*names: str) -> list[float]:
        return next((_numbers(nodes[name]) for name in names if name in nodes), [])

    if len(matrix := find(*_MATRIX)) != 9 or not (k := find(*_DISTORTION)):
        raise ValueError("needs a 3x3 camera_matrix and distortion_coefficients")
    fx, skew, cx, zero, fy, cy, *last = matrix
    if zero or last != [0, 0, 1] or abs(skew) > 1e-3 * abs(fx):
        raise ValueError("camera_matrix must be [fx, 0, cx, 0, fy, cy, 0, 0, 1]")
    named = nodes["distortion_model"].string() if "distortion_model" in nodes else ""
    is_fisheye = is_fisheye or named in ("equidistant", "fisheye") or any(find("fisheye_model"))
    if len(k) not in ((4,) if is_fisheye else (4, 5, 8, 12, 14)) or any(k[8:]):
        raise ValueError("takes 4 distortion coefficients or, but for a fisheye, 5 or 8")
    model = "OPENCV_FISHEYE" if is_fisheye else "FULL_OPENCV" if any(k[4:]) else "OPENCV"
    k = [*k, 0, 0, 0][: 8 if model == "FULL_OPENCV" else 4]
    size = find("image_width", "width") + find("image_height", "height")
    width, height = map(int, size) if len(size) == 2 and min(size) >= 1 else (0, 0)
    # OpenCV puts the first pixel's centre at 0, and COLMAP at a half.
    return pycolmap.Camera(model=model, width=width, height=height, params=[fx, fy, cx + 0.5, cy + 0.5, *k])
