"""ImageJ's calibration and display settings, as its TIFF descriptions hold them."""

import re
from collections.abc import Mapping
from typing import Any

from anyview.media.images.formats.tiff.series import quantity
from anyview.media.images.metadata import Metadata, TiffStyle, stated_pixel_size

# "cf" and "c0" to "c4" are the function that turns a stored value into a measurement in "vunit".
_PASSED_ON = ("mode", "Labels", "LUTs", "Ranges", "Info", "min", "max", "fps", "cf", "vunit")
_COEFFICIENTS = ("c0", "c1", "c2", "c3", "c4")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")  # a description is ASCII, with Java's escapes
_SPELLINGS = {"µm": "um", "in": "inch", "s": "sec"}


def _unescaped(unit: object) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), str(unit))


def _escaped(unit: str) -> str:
    letters = _SPELLINGS.get(unit, unit)
    return "".join(one if one.isascii() and one.isprintable() else f"\\u{ord(one):04X}" for one in letters)


def imagej_metadata(fields: Mapping[str, Any], resolution: tuple[float, float] | None) -> Metadata:
    """`resolution` is the TIFF's own, in pixels to each of the description's units."""
    unit = _unescaped(fields.get("unit", "pixel"))
    pixel_size = None
    if resolution is not None:
        y_unit = _unescaped(fields.get("yunit", unit))
        pixel_size = stated_pixel_size(1 / resolution[0], 1 / resolution[1], unit, y_unit)
    # ImageJ leaves out a spacing of 1.
    spacing = fields.get("spacing", 1 if "unit" in fields and fields.get("slices", 1) > 1 else None)
    labels = fields.get("Labels")
    has_names = isinstance(labels, list) and len(labels) == fields.get("channels") == fields.get("images")
    passed_on = {key: value for key, value in fields.items() if key in (*_PASSED_ON, *_COEFFICIENTS)}
    return Metadata(
        pixel_size=None if pixel_size is None or pixel_size.unit == "pixel" else pixel_size,
        z_spacing=quantity(spacing, _unescaped(fields.get("zunit", unit))),
        time_interval=quantity(fields.get("finterval"), _unescaped(fields.get("tunit", "sec"))),
        channel_names=tuple(map(str, labels or ())) if has_names else (),
        tiff=TiffStyle(dialect="imagej", imagej=passed_on),
    )


def imagej_fields(metadata: Metadata, planes: int) -> dict[str, Any]:
    """The inverse of `imagej_metadata`, but for the resolution."""
    fields = dict(metadata.tiff.imagej)
    if len(metadata.channel_names) == planes:
        fields["Labels"] = list(metadata.channel_names)
    if metadata.pixel_size:
        fields["unit"] = _escaped(metadata.pixel_size.unit)
    if metadata.z_spacing:
        fields["spacing"], unit = metadata.z_spacing.value, _escaped(metadata.z_spacing.unit)
        if unit != fields.setdefault("unit", "pixel"):
            fields["zunit"] = unit
    if metadata.time_interval:
        fields |= {"finterval": metadata.time_interval.value, "tunit": _escaped(metadata.time_interval.unit)}
    return fields
