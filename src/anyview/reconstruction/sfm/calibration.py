"""Reading a camera's calibration from COLMAP's cameras.txt, or from OpenCV's or ROS's YAML, XML or JSON."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import cv2
import pycolmap
import yaml

from anyview.errors import AnyviewError
from anyview.media.tables import read_text
from anyview.reconstruction.sfm.cameras import CAMERA_MODELS

_MAX_BYTES = 10**7
_MAX_DASHED_BYTES = 10**5  # PyYAML is slow
# No size, focal length or coefficient of a real camera comes near this.
_MAX_MAGNITUDE = 10**7
# A smaller focal length was normalised by the image's size.
_MIN_FOCAL_LENGTH_PX = 2
# COLMAP has no skew, so it must be below this share of the focal length.
_MAX_SKEW_RATIO = 1e-3
# An entry is a matrix, which holds a list, which may hold rows.
_MAX_NESTING = 4
_MAX_LIST_LENGTH = 14
# OpenCV 4 recurses at each of these marks, and crashes when its stack overflows.
_NESTING_MARKS = ("[", "{", "<", ":", "- ")
_MAX_NESTING_MARKS = 20_000

# The keys that OpenCV's samples, ROS and common scripts use, in lower case.
_MATRIX_KEYS = ("camera_matrix", "cameramatrix", "k", "mtx", "m1")
_DISTORTION_KEYS = ("distortion_coefficients", "dist_coeffs", "dist_coeff", "distcoeffs", "d", "dist", "d1")
_WIDTH_KEYS = ("image_width", "width")
_HEIGHT_KEYS = ("image_height", "height")
_SIZE_KEYS = ("cameraresolution",)
_FISHEYE_NAMES = ("equidistant", "fisheye")


class _CalibrationError(AnyviewError):
    """The file's content is wrong. `read_calibration` adds the file's name."""


def read_calibration(path: Path, model: str | None) -> pycolmap.Camera:
    """Read one camera's intrinsics, in COLMAP's pixel frame.

    Args:
        path: The calibration file. Its format is told by its content.
        model: The camera model that the user named, which tells a fisheye's coefficients from a pinhole's.

    Returns:
        The camera. Its width and height are 0 if the file gives none.

    Raises:
        AnyviewError: The file is unreadable, ambiguous, or describes no possible camera.
    """
    text = "\n".join(read_text(path, _MAX_BYTES).strip().splitlines())
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    try:
        if lines and lines[0][0].isdecimal():
            camera = _parse_colmap(lines)
        else:
            camera = _parse_opencv(_OpenCVFile(text), is_fisheye="FISHEYE" in (model or ""))
        _check_parameters(camera)
    except _CalibrationError as error:
        raise AnyviewError(f"{path}: {error}") from error
    except (
        cv2.error,
        SystemError,
        yaml.YAMLError,
    ) as error:  # OpenCV wraps a constructor's error in SystemError.
        raise AnyviewError(
            f"{path}: is damaged, or is neither COLMAP's cameras.txt nor OpenCV's YAML, XML or JSON"
        ) from error
    return camera


def _check_parameters(camera: pycolmap.Camera) -> None:
    if not camera.verify_params():
        raise _CalibrationError(f"{camera.model_name} takes the numbers {camera.params_info}")
    if not camera.is_spherical() and min(camera.focal_length_x, camera.focal_length_y) < _MIN_FOCAL_LENGTH_PX:
        raise _CalibrationError("the focal length must be positive, and in pixels")


def _checked_number(number: float) -> float:
    if not math.isfinite(number) or abs(number) > _MAX_MAGNITUDE:
        raise _CalibrationError(f"holds the number {number:g}, which no camera has")
    return number


def _checked_size(size: Sequence[float]) -> tuple[int, int]:
    if len(size) != 2 or not all(side >= 1 and side.is_integer() for side in size):
        raise _CalibrationError("the width and the height must both be positive whole numbers")
    return int(size[0]), int(size[1])


def _parse_colmap(lines: Sequence[str]) -> pycolmap.Camera:
    if len(lines) > 1:
        raise _CalibrationError(
            f"holds {len(lines)} cameras; keep the line of the one that took these photos"
        )
    fields = lines[0].split()
    if len(fields) < 5 or fields[1].upper() not in CAMERA_MODELS:
        raise _CalibrationError(
            "a line of cameras.txt is: id, a model such as OPENCV, width, height, parameters"
        )
    numbers = []
    for field in fields[2:]:
        try:
            numbers.append(_checked_number(float(field)))
        except ValueError as error:
            raise _CalibrationError(f"{field[:40]!r} is not a number with a decimal point") from error
    width, height = _checked_size(numbers[:2])
    return pycolmap.Camera(model=fields[1].upper(), width=width, height=height, params=numbers[2:])


def _with_bracketed_lists(text: str) -> str:
    """PyYAML writes a list as lines that start with dashes, and indents them less than OpenCV can read."""
    if len(text) > _MAX_DASHED_BYTES or not re.search(r"^- ", text, re.MULTILINE):
        return text
    events = list(yaml.parse(text, yaml.SafeLoader))
    for event in events:
        if isinstance(event, yaml.SequenceStartEvent):
            event.flow_style = True
    return yaml.emit(events, width=_MAX_BYTES)


class _OpenCVFile:
    """The top-level entries of a `cv2.FileStorage`, whatever the letter case of their keys."""

    def __init__(self, text: str) -> None:
        if sum(map(text.count, _NESTING_MARKS)) > _MAX_NESTING_MARKS:
            raise _CalibrationError("has too many entries; keep only the matrix, the distortion and the size")
        if not text.startswith(("%", "<", "{")):  # ROS and PyYAML write no header, which OpenCV asks for.
            text = f"%YAML:1.0\n{_with_bracketed_lists(text)}"
        self._storage = cv2.FileStorage(f"{text}\n", cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        self._keys = self._storage.root().keys()

    def node(self, *names: str) -> cv2.FileNode | None:
        """Return the entry under the first of these names that the file has."""
        for name in names:
            keys = [key for key in self._keys if key.lower() == name]
            if len(keys) > 1:
                raise _CalibrationError(f"gives {keys[0]} more than once; keep one")
            if keys:
                return self._storage.getNode(keys[0])
        return None

    def numbers(self, *names: str) -> list[float]:
        """Return an entry's numbers row by row, or none if there is no such entry."""
        node = self.node(*names)
        return [] if node is None else _flatten(node, names[0], _MAX_NESTING)


def _flatten(node: cv2.FileNode, name: str, max_nesting: int) -> list[float]:
    if node.isReal() or node.isInt():
        return [_checked_number(node.real())]
    if max_nesting and node.isMap():
        return _flatten(node.getNode("data"), name, max_nesting - 1)
    if max_nesting and node.isSeq() and node.size() <= _MAX_LIST_LENGTH:
        items = (node.at(index) for index in range(node.size()))
        return [number for item in items for number in _flatten(item, name, max_nesting - 1)]
    raise _CalibrationError(f"{name} is not a number, or a list or a matrix of a few numbers")


def _parse_opencv(file: _OpenCVFile, *, is_fisheye: bool) -> pycolmap.Camera:
    matrix, distortion = file.numbers(*_MATRIX_KEYS), file.numbers(*_DISTORTION_KEYS)
    if len(matrix) != 9 or not distortion:
        raise _CalibrationError("needs a 3x3 camera_matrix and distortion_coefficients")
    fx, skew, cx, zero, fy, cy, *last_row = matrix
    if zero or last_row != [0, 0, 1] or abs(skew) > _MAX_SKEW_RATIO * abs(fx):
        raise _CalibrationError("camera_matrix must be [fx, 0, cx, 0, fy, cy, 0, 0, 1]")

    named_model = file.node("distortion_model")
    is_named_fisheye = named_model is not None and named_model.string().lower() in _FISHEYE_NAMES
    is_fisheye = is_fisheye or is_named_fisheye or any(file.numbers("fisheye_model"))
    model, coefficients = _colmap_distortion(distortion, is_fisheye=is_fisheye)
    size = file.numbers(*_WIDTH_KEYS) + file.numbers(*_HEIGHT_KEYS) or file.numbers(*_SIZE_KEYS)
    width, height = _checked_size(size) if any(size) else (0, 0)
    # OpenCV puts the first pixel's centre at 0, and COLMAP at a half.
    params = [fx, fy, cx + 0.5, cy + 0.5, *coefficients]
    return pycolmap.Camera(model=model, width=width, height=height, params=params)


def _colmap_distortion(coefficients: list[float], *, is_fisheye: bool) -> tuple[str, list[float]]:
    """Choose the simplest of COLMAP's models that holds OpenCV's k1, k2, p1, p2, k3, k4, k5 and k6.

    OpenCV may add thin-prism and tilt coefficients after those, which must be zero.
    """
    if len(coefficients) not in ((4,) if is_fisheye else (4, 5, 8, 12, 14)) or any(coefficients[8:]):
        raise _CalibrationError("takes 4 distortion coefficients or, but for a fisheye, 5 or 8")
    if is_fisheye:
        return "OPENCV_FISHEYE", coefficients
    if any(coefficients[4:]):
        return "FULL_OPENCV", [*coefficients, 0, 0, 0][:8]
    return "OPENCV", coefficients[:4]
