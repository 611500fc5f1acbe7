"""What a file says about its pixels: their size, their place on a map or a stage, and their meaning."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from anyview.media.images.exif import Exif

Axis = Literal["position", "page", "time", "z", "channel", "y", "x"]
"""An axis by name. "page" runs over the pages of a TIFF that does not say what they are."""
BAND_AXES: tuple[Axis, ...] = ("position", "page", "time", "z", "channel")

_MICROMETRES = {"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "in": 25400.0, "m": 1e6}
_SPELLINGS = {
    "µm": ("um", "μm", "micron", "microns", "micrometer", "micrometre"),
    "nm": ("nanometer", "nanometre"),
    "mm": ("millimeter", "millimetre"),
    "m": ("meter", "metre"),
    "Å": ("\N{ANGSTROM SIGN}", "angstrom"),
    "in": ("inch", "inches"),
    "pixel": ("pixels", "px"),
    "µs": ("us", "μs", "usec"),
    "ms": ("msec",),
    "s": ("sec", "second", "seconds"),
    "min": ("minute", "minutes"),
    "h": ("hr", "hour", "hours"),
    "d": ("day", "days"),
}
_SYMBOLS = {spelling.lower(): symbol for symbol, spellings in _SPELLINGS.items() for spelling in spellings}


def unit_symbol(unit: object) -> str:
    """OME's symbol for a unit, such as "µm" for "micron". A unit that is not known keeps its name."""
    return _SYMBOLS.get(str(unit).strip().lower(), str(unit).strip())


def positive_number(value: Any) -> float | None:
    """Files state zero, NaN or text for what was not measured."""
    try:
        return float(value) if 0 < float(value) < math.inf else None
    except (TypeError, ValueError):
        return None


class Quantity(NamedTuple):
    """A length or a duration, in the unit that its file gave.

    Examples:
        >>> anyview.Quantity(50, "nm")
    """

    value: float
    unit: str


class PixelSize(NamedTuple):
    """A pixel's width and height, in the unit that its file gave.

    Examples:
        >>> anyview.Metadata(pixel_size=anyview.PixelSize(0.5, 0.5, "µm"))
    """

    x: float
    y: float
    unit: str

    def to(self, unit: str) -> "PixelSize | None":
        """The same size in another unit, or None if either unit is no known length."""
        if unit == self.unit:
            return self
        if unit not in _MICROMETRES or self.unit not in _MICROMETRES:
            return None
        factor = _MICROMETRES[self.unit] / _MICROMETRES[unit]
        return PixelSize(self.x * factor, self.y * factor, unit)


def stated_pixel_size(x: Any, y: Any, x_unit: object, y_unit: object) -> PixelSize | None:
    """The pixel size that a file's fields give, in the unit of its width, or None if they give none."""
    width, height = positive_number(x), positive_number(y)
    if width is None or height is None:
        return None
    converted = PixelSize(height, height, unit_symbol(y_unit)).to(unit_symbol(x_unit))
    return converted and converted._replace(x=width)


class StagePosition(NamedTuple):
    """Where a microscope's stage stood. Its axes need not point the way that the image's do."""

    x: Quantity
    y: Quantity


class BandScale(NamedTuple):
    """GDAL's rule from a stored value to a measurement: value * scale + offset, in `unit`."""

    scale: float
    offset: float
    unit: str


class TiePoint(NamedTuple):
    """A pixel's place on the map. As in GDAL, the top-left corner of the image is at column 0 and row 0."""

    column: float
    row: float
    x: float
    y: float
    z: float


@dataclass(frozen=True)
class Georeferencing:
    """Where an image lies on a map, in any of GDAL's three ways.

    Attributes:
        crs: The coordinate reference system of the geotransform or the control points, as WKT.
        geotransform: Six numbers in GDAL's order, from a pixel's corner to the map.
        control_points: What a scanned map or a radar scene has in place of a geotransform.
        rpcs: A satellite's rational polynomial coefficients, as GDAL names and prints them.
    """

    crs: str | None = None
    geotransform: tuple[float, ...] | None = None
    control_points: tuple[TiePoint, ...] = ()
    rpcs: Mapping[str, str] | None = None


def _finite(values: Any, count: int) -> tuple[float, ...]:
    numbers = tuple(map(float, values))
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise ValueError(f"expected {count} finite numbers")
    return numbers


class PixelGrid(NamedTuple):
    """An image's pixels without their values: all that a warped image takes from the fixed one."""

    size: tuple[int, int]  # width and height
    georeferencing: Georeferencing | None = None
    pixel_size: PixelSize | None = None

    def to_record(self) -> dict[str, Any]:
        """The grid as plain values for JSON."""
        place = self.georeferencing or Georeferencing()
        record: dict[str, Any] = {"size": self.size, "crs": place.crs, "geotransform": place.geotransform}
        record["pixel_size"] = self.pixel_size and self.pixel_size[:2]
        if self.pixel_size and self.pixel_size.unit != "µm":
            record["pixel_unit"] = self.pixel_size.unit
        if place.control_points:
            record["control_points"] = place.control_points
        if place.rpcs:
            record["rpcs"] = dict(place.rpcs)
        return record

    @classmethod
    def from_record(cls, record: Any) -> "PixelGrid":
        """The inverse of `to_record`. It raises `ValueError` for a record that is damaged in any way."""
        try:
            width, height = record["size"]
            crs, geotransform, pixel, rpcs = map(record.get, ("crs", "geotransform", "pixel_size", "rpcs"))
            points = record.get("control_points", ())
            place = Georeferencing(
                crs,
                None if geotransform is None else _finite(geotransform, 6),
                tuple(TiePoint(*_finite(point, 5)) for point in points),
                None if rpcs is None else {str(key): str(value) for key, value in rpcs.items()},
            )
            pixel_size = None
            if pixel is not None:
                x, y = _finite(pixel, 2)
                pixel_size = PixelSize(x, y, str(record.get("pixel_unit", "µm")))
        except (TypeError, KeyError, AttributeError, OverflowError) as error:
            raise ValueError("not a grid") from error
        if not all(type(side) is int and side > 0 for side in (width, height)):
            raise ValueError("a grid's sides are whole numbers above zero")
        if not isinstance(crs, str | None) or (pixel_size and min(pixel_size[:2]) <= 0):
            raise ValueError("a grid's CRS is text, and its pixel size is above zero")
        return cls((width, height), None if place == Georeferencing() else place, pixel_size)


Pyramid = Literal["mean", "nearest"] | None  # how a pixel of a smaller level is made, if there are any
Palette = tuple[tuple[int, ...], ...]  # for each value: red, green, blue and perhaps alpha, from 0 to 255


@dataclass(frozen=True, kw_only=True)
class TiffStyle:
    """How a TIFF was laid out, so that the program which wrote it can open a result made from it."""

    dialect: Literal["ome", "imagej"] | None = None
    samples: int | None = None  # channels that share a page
    axis_order: tuple[Axis, ...] = ()  # of the pages, slowest first
    display_table: Palette | None = None  # ImageJ's colours for values that are measurements, not indices
    imagej: Mapping[str, Any] = field(default_factory=dict)  # its display settings and notes


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """What is known about an image beside its values. Readers fill it, and `write_image` stores it.

    Attributes:
        pixel_size: A pixel's width and height, with their unit.
        z_spacing: The distance between slices.
        time_interval: The time between frames.
        georeferencing: Where the image lies on a map.
        stage_positions: One for each position, or none at all.
        channel_names: One for each channel, or none at all.
        band_scales: One for each channel, or none at all.
        is_colour: Whether the first three channels are red, green and blue.
        has_alpha: Whether the last channel is opacity.
        is_white_zero: Whether a viewer shows zero as white. The values are as the file stores them.
        palette: The colours, if the values are indices. Such values are never averaged.
        nodata: The value that the file says marks missing data.
        exif: What the camera recorded.
        exif_block: The EXIF tags themselves, without the orientation, which has been applied.
        tiff: How the TIFF that the image came from was laid out.

    Examples:
        >>> Metadata(pixel_size=PixelSize(65, 65, "nm"), channel_names=("GFP", "mCherry"))
    """

    pixel_size: PixelSize | None = None
    z_spacing: Quantity | None = None
    time_interval: Quantity | None = None
    georeferencing: Georeferencing | None = None
    stage_positions: tuple[StagePosition, ...] = ()
    channel_names: tuple[str, ...] = ()
    band_scales: tuple[BandScale, ...] = ()
    is_colour: bool = False
    has_alpha: bool = False
    is_white_zero: bool = False
    palette: Palette | None = field(default=None, repr=False)
    nodata: float | None = None
    exif: Exif = field(default_factory=Exif, repr=False)
    exif_block: bytes = field(default=b"", repr=False)
    tiff: TiffStyle = field(default_factory=TiffStyle, repr=False)

    def on_grid(self, grid: PixelGrid) -> "Metadata":
        """The metadata after resampling onto `grid`: what told of the old pixels' place is gone."""
        return replace(
            self,
            pixel_size=grid.pixel_size,
            georeferencing=grid.georeferencing,
            stage_positions=(),
            exif=Exif(),
            exif_block=b"",
        )
