"""What a photo's file says of how it was taken and stored. All of it is a hint, and may be missing."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from PIL import ExifTags

from anyview.errors import AnyviewError
from anyview.media.images.decode import opened_image, orientation_tag

_TAG, _GPS = ExifTags.Base, ExifTags.GPS
_GIMBAL_PITCH = re.compile(rb'GimbalPitchDegree(?:="|>)([-+]?\d+\.?\d*)')
_SAME_SHAPE = 0.01


class Exif(NamedTuple):
    orientation: int = 1  # from the stored pixels to what a viewer shows
    camera: str = ""  # the same for photos from one camera at one focal length and zoom
    focal_35mm: float = 0  # digital zoom included
    longitude: float = math.nan
    latitude: float = math.nan
    altitude: float = math.nan  # metres
    pitch: float = math.nan  # of a drone's gimbal, in degrees: -90 looks straight down


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan


def _degrees(parts: Any, hemisphere: Any, limit: float) -> float:
    parts = parts if isinstance(parts, tuple) else (parts,)
    degrees = sum(_number(part) / 60**place for place, part in enumerate(parts))
    is_negative = str(hemisphere).strip().upper()[:1] in ("S", "W")
    return (-abs(degrees) if is_negative else degrees) if abs(degrees) <= limit else math.nan


def _position(gps: Mapping[int, Any]) -> tuple[float, float, float]:
    longitude = _degrees(gps.get(_GPS.GPSLongitude), gps.get(_GPS.GPSLongitudeRef), 180)
    latitude = _degrees(gps.get(_GPS.GPSLatitude), gps.get(_GPS.GPSLatitudeRef), 90)
    if not abs(longitude) + abs(latitude) > 0:  # receivers without a fix write zeros
        return math.nan, math.nan, math.nan
    is_below_sea = gps.get(_GPS.GPSAltitudeRef) in (1, b"\x01")
    return longitude, latitude, _number(gps.get(_GPS.GPSAltitude)) * (-1 if is_below_sea else 1)


def _is_cropped(tags: Mapping[int, Any], size: tuple[int, int]) -> bool:
    taken = [_number(tags.get(tag)) for tag in (_TAG.ExifImageWidth, _TAG.ExifImageHeight)]
    return min(taken) > 0 and abs(max(taken) / min(taken) * min(size) / max(size) - 1) > _SAME_SHAPE


def read_exif(path: Path) -> Exif:
    """For a file that has decoded. Only JPEG, PNG and WebP have a stored frame apart from the one shown."""
    try:
        with opened_image(path) as image:
            orientation, exif, size = orientation_tag(image), image.getexif(), image.size
            tags, gps = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}, exif.get_ifd(ExifTags.IFD.GPSInfo)
            xmp = image.info.get("xmp")
    except AnyviewError:  # a format that Pillow does not read
        return Exif()
    zoom, focal_35mm = _number(tags.get(_TAG.DigitalZoomRatio)), _number(tags.get(_TAG.FocalLengthIn35mmFilm))
    zoom = zoom if zoom > 1 else 1.0
    lens = [tags.get(tag) for tag in (_TAG.FocalLength, _TAG.FocalLengthIn35mmFilm)]
    is_known = any(lens) and not _is_cropped(tags, size)
    pitch = _GIMBAL_PITCH.search(xmp) if isinstance(xmp, bytes) else None
    return Exif(
        orientation if orientation in range(1, 9) else 1,
        repr([tags.get(_TAG.Make), tags.get(_TAG.Model), *lens, zoom]) if is_known else "",
        focal_35mm * zoom if is_known and focal_35mm > 0 else 0,
        *_position(gps),
        float(pitch[1]) if pitch else math.nan,
    )
