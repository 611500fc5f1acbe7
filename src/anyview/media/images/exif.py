"""What a photo's file says of how it was taken and stored. All of it is a hint, and may be missing."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any, BinaryIO, NamedTuple

import PIL.Image
from PIL import ExifTags

_TAG = ExifTags.Base
_GPS = ExifTags.GPS
_MAX_ASPECT_CHANGE = 0.01  # past this share, a photo has been cropped since it was taken
_MAX_TAG_VALUE = 65_535
_EXPOSURE_TAGS = (
    _TAG.DateTimeOriginal,
    _TAG.ExposureTime,
    _TAG.FNumber,
    _TAG.FocalLength,
    _TAG.ISOSpeedRatings,
)
_BELOW_ZERO = (1, 3, b"\x01", b"\x03")  # EXIF 3 has 0 and 1 for the ellipsoid, and 2 and 3 for sea level


class Exif(NamedTuple):
    """What the camera recorded. A number that it did not record is NaN, or 0 for the focal length."""

    orientation: int = 1  # from the stored pixels to what a viewer shows
    camera: str = ""  # the same for photos from one camera at one focal length and zoom
    focal_35mm: float = 0  # digital zoom included
    longitude: float = math.nan
    latitude: float = math.nan
    altitude: float = math.nan  # metres
    pitch: float = math.nan  # of a drone's gimbal, in degrees: -90 looks straight down
    relative_altitude: float = math.nan  # a drone's metres above the spot where it took off
    horizontal_accuracy: float = math.nan  # the standard deviations of the fix, in metres
    vertical_accuracy: float = math.nan
    time: float = math.nan  # seconds on the camera's own clock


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
    is_below = gps.get(_GPS.GPSAltitudeRef) in _BELOW_ZERO
    return longitude, latitude, _number(gps.get(_GPS.GPSAltitude)) * (-1 if is_below else 1)


def _xmp_number(xmp: object, name: str) -> float:
    """XMP allows a property as an attribute or as an element, and a number as a fraction."""
    pattern = rb""":%s\s*(?:=\s*["']|>)\s*([-+]?\d+\.?\d*)(?:/([1-9]\d*))?""" % name.encode()
    found = re.search(pattern, xmp) if isinstance(xmp, bytes) else None
    return float(found[1]) / float(found[2] or 1) if found else math.nan


def _accuracy(gps: Mapping[int, Any], xmp: object) -> tuple[float, float]:
    """The horizontal and vertical accuracy, by DJI's RTK tags, Pix4D's camera tags or EXIF's own."""
    horizontal = (
        max(_xmp_number(xmp, "RtkStdLon"), _xmp_number(xmp, "RtkStdLat")),
        _xmp_number(xmp, "GPSXYAccuracy"),
        _number(gps.get(_GPS.GPSHPositioningError)),
    )
    vertical = _xmp_number(xmp, "RtkStdHgt"), _xmp_number(xmp, "GPSZAccuracy")
    return _first_positive(horizontal), _first_positive(vertical)


def _first_positive(values: tuple[float, ...]) -> float:
    return next((value for value in values if 0 < value < math.inf), math.nan)


def _time(stated: object) -> float:
    try:
        return datetime.strptime(str(stated)[:19], "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return math.nan


def _is_cropped(tags: Mapping[int, Any], size: tuple[int, int]) -> bool:
    taken = [_number(tags.get(tag)) for tag in (_TAG.ExifImageWidth, _TAG.ExifImageHeight)]
    return min(taken) > 0 and abs(max(taken) / min(taken) * min(size) / max(size) - 1) > _MAX_ASPECT_CHANGE


def parse_exif(exif: PIL.Image.Exif, size: tuple[int, int] | None, xmp: object) -> Exif:
    """`size` is the image's present size, or None if it cannot have been cropped."""
    tags, gps = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}, exif.get_ifd(ExifTags.IFD.GPSInfo)
    orientation = exif.get(_TAG.Orientation, 1)
    zoom, focal_35mm = _number(tags.get(_TAG.DigitalZoomRatio)), _number(tags.get(_TAG.FocalLengthIn35mmFilm))
    zoom = zoom if zoom > 1 else 1.0
    lens = [tags.get(tag) for tag in (_TAG.FocalLength, _TAG.FocalLengthIn35mmFilm)]
    is_known = any(lens) and not (size and _is_cropped(tags, size))
    return Exif(
        orientation if orientation in range(1, 9) else 1,
        repr([tags.get(_TAG.Make), tags.get(_TAG.Model), *lens, zoom]) if is_known else "",
        focal_35mm * zoom if is_known and focal_35mm > 0 else 0,
        *_position(gps),
        _xmp_number(xmp, "GimbalPitchDegree"),
        _xmp_number(xmp, "RelativeAltitude"),
        *_accuracy(gps, xmp),
        _time(tags.get(_TAG.DateTimeOriginal)),
    )


def exif_block(exif: PIL.Image.Exif) -> bytes:
    """The tags as a TIFF structure, for a file whose pixels are upright."""
    if not exif:
        return b""
    copy = PIL.Image.Exif()
    copy.load(exif.tobytes())
    copy.pop(_TAG.Orientation, None)
    return copy.tobytes().removeprefix(b"Exif\0\0")


def exposure_tags(block: bytes) -> list[tuple[int, str, int, Any, bool]]:
    """The camera, lens and exposure of an EXIF block, as TIFF/EP tags for tifffile."""
    exif = PIL.Image.Exif()
    exif.load(block)
    values, tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}, list[tuple[int, str, int, Any, bool]]()
    for tag in (_TAG.Make, _TAG.Model, _TAG.DateTimeOriginal):
        if isinstance(text := values.get(tag), str) and text.isascii():
            tags.append((tag, "s", 0, text, True))
    for tag in (_TAG.ExposureTime, _TAG.FNumber, _TAG.FocalLength):
        if 0 < (value := _number(values.get(tag))) < _MAX_TAG_VALUE:
            tags.append(
                (tag, "2I", 1, Fraction(value).limit_denominator(_MAX_TAG_VALUE).as_integer_ratio(), True)
            )
    if 0 < (speed := _number(values.get(_TAG.ISOSpeedRatings))) < _MAX_TAG_VALUE:
        tags.append((_TAG.ISOSpeedRatings, "H", 1, int(speed), True))
    return tags


def camera_block(exif: PIL.Image.Exif) -> bytes:
    """The camera's tags of a TIFF, without those that describe its pixels, as `exif_block` gives them."""
    own = {tag: exif[tag] for tag in _EXPOSURE_TAGS if tag in exif} | exif.get_ifd(ExifTags.IFD.Exif)
    kept = PIL.Image.Exif()
    kept.update({tag: exif[tag] for tag in (_TAG.Make, _TAG.Model) if tag in exif})
    if own:
        kept[ExifTags.IFD.Exif] = {tag: own[tag] for tag in _EXPOSURE_TAGS if tag in own}
    return exif_block(kept)


def read_tiff_tags(file: BinaryIO) -> PIL.Image.Exif:
    """The first directory of a TIFF structure, whatever its pixels are. The file must stay open."""
    exif = PIL.Image.Exif()
    exif.load_from_fp(file)
    return exif
