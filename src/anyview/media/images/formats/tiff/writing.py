"""Writing a TIFF in the dialect that holds its metadata: ImageJ's, OME's, tifffile's own, or none."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tifffile

from anyview.media.images.formats.tiff.imagej import imagej_fields
from anyview.media.images.formats.tiff.series import LETTERS, calibration_fields
from anyview.media.images.image import Image
from anyview.media.images.limits import LARGE_SAMPLES
from anyview.media.images.metadata import BAND_AXES, Metadata
from anyview.media.images.windows import Tile, assembled

_Dialect = Literal["plain", "imagej", "ome", "shaped"]
_GDAL_NODATA = 42113
_TILE_SIDE = 256  # pixels
_MAX_CLASSIC_BYTES = 2**32 - 2**28  # past which the offsets of a TIFF that compresses badly need 64 bits
_MAX_RATIONAL = 2**32 - 1
_IMAGEJ_TYPES = ("uint8", "uint16", "int16", "float32")
_OME_TYPES = (*_IMAGEJ_TYPES, "int8", "int32", "uint32", "float64")
_OME_UNITS = ("pm", "Å", "nm", "µm", "mm", "cm", "m", "in", "pixel", "ns", "µs", "ms", "s", "min", "h", "d")


def samples_per_page(image: Image) -> int:
    """Channels share a page unless their file, or the axes or names that they have, give each its own."""
    about, channels = image.metadata, image.length("channel")
    if about.tiff.samples and channels % about.tiff.samples == 0:
        return about.tiff.samples
    is_stack = about.channel_names or about.tiff.dialect or image.bands > channels
    return 1 if is_stack and not (about.is_colour or about.has_alpha) else channels


def _dialect(path: Path, like: Image, about: Metadata, dtype: np.dtype) -> _Dialect:
    samples, has_pages = samples_per_page(like), like.length("page") > 1
    is_named_ome = path.stem.lower().endswith(".ome")
    fits_imagej = (
        dtype.name in _IMAGEJ_TYPES
        and like.length("position") == 1
        and not (has_pages and like.length("z") > 1)
        and about.palette is None
        and (samples == 1 or (samples == 3 and about.is_colour and dtype == np.uint8))
    )
    if about.tiff.dialect == "imagej" and fits_imagej and not is_named_ome:
        return "imagej"
    needs_description = (
        is_named_ome
        or about.tiff.dialect
        or like.bands > like.length("page") * samples
        or about.z_spacing
        or about.time_interval
        or about.stage_positions
        or (about.channel_names and samples == 1)
        or (about.pixel_size and about.pixel_size.unit not in ("cm", "in"))
    )
    if not needs_description:
        return "plain"
    units = [amount.unit for amount in (about.pixel_size, about.z_spacing, about.time_interval) if amount]
    return "ome" if dtype.name in _OME_TYPES and not has_pages and set(units) <= set(_OME_UNITS) else "shaped"


def _page_options(about: Metadata, samples: int, dtype: np.dtype, dialect: _Dialect) -> dict[str, Any]:
    grey = "miniswhite" if about.is_white_zero else "minisblack"
    is_colour = about.is_colour and samples >= 3
    options: dict[str, Any] = {"photometric": "rgb" if is_colour else grey, "compression": "zlib"}
    if extra := samples - (3 if is_colour else 1):
        kinds = ["unspecified"] * (extra - about.has_alpha) + ["unassalpha"] * about.has_alpha
        options |= {"extrasamples": kinds, "planarconfig": "contig"}
    if about.nodata is not None:
        nodata = float(about.nodata) if dtype.kind == "f" else int(about.nodata)
        options["extratags"] = [(_GDAL_NODATA, "s", 0, repr(nodata), True)]
    if colours := about.palette or (dialect == "imagej" and dtype == np.uint8 and about.tiff.display_table):
        colormap = np.zeros((3, 2 ** (8 * dtype.itemsize)), np.uint16)
        colormap[:, : len(colours)] = np.array(colours).T[:3] * 257
        options |= {"colormap": colormap, "photometric": "palette"}
    size = about.pixel_size
    if size and dialect != "imagej":
        size = size if size.unit == "in" else size.to("cm")
    if size and all(1 / _MAX_RATIONAL < side < _MAX_RATIONAL for side in (size.x, size.y)):
        options["resolution"] = 1 / size.x, 1 / size.y
        if dialect != "imagej":
            options["resolutionunit"] = "INCH" if size.unit == "in" else "CENTIMETER"
    return options


def _description(
    about: Metadata, dialect: _Dialect, planes: int, samples: int, position: int
) -> dict[str, Any]:
    if dialect == "imagej":
        return imagej_fields(about, planes)
    fields = calibration_fields(about)
    if about.channel_names:
        fields["Channel"] = {"Name": list(about.channel_names[::samples])}
    if about.stage_positions and dialect == "ome":
        x, y = about.stage_positions[position]
        place = {"PositionX": x.value, "PositionXUnit": x.unit, "PositionY": y.value, "PositionYUnit": y.unit}
        fields["Plane"] = {name: [value] * planes for name, value in place.items()}
    return fields


def write_tiff(
    path: Path, like: Image, about: Metadata, size: tuple[int, int], dtype: np.dtype, tiles: Iterable[Tile]
) -> None:
    """Write tiles that have the bands of `like`. A large image of one page is never held whole."""
    dialect, samples = _dialect(path, like, about, dtype), samples_per_page(like)
    options, count = _page_options(about, samples, dtype, dialect), math.prod(size) * like.bands
    # In OME each position is an image of its own. ImageJ knows one order, and takes plain pages for slices.
    slowest = ("time", "page", "z") if dialect == "imagej" else about.tiff.axis_order
    order = list(dict.fromkeys(("position", *slowest, *BAND_AXES)))
    numbers = np.arange(like.bands // samples).reshape(*like.band_numbers.shape[:-1], -1)
    numbers = numbers.transpose([BAND_AXES.index(axis) for axis in order])
    series = np.split(numbers, len(numbers)) if dialect == "ome" else [numbers]
    letters = "".join(
        LETTERS[axis] for axis, length in zip(order, series[0].shape, strict=True) if length > 1
    )
    axes = (letters.replace("Q", "Z") if dialect == "imagej" else letters) + "YX" + "S" * (samples > 1)
    page_shape = (size[1], size[0], samples)[: 2 + (samples > 1)]
    is_streamed = count > LARGE_SAMPLES and like.bands == samples and dialect != "imagej"
    pixels = (
        None if is_streamed else assembled(tiles, size, like.bands, dtype).reshape(*size[::-1], -1, samples)
    )
    is_big = count * dtype.itemsize > _MAX_CLASSIC_BYTES
    with tifffile.TiffWriter(path, bigtiff=is_big, imagej=dialect == "imagej", ome=dialect == "ome") as file:
        for position, pages in enumerate(series):
            description = _description(about, dialect, pages.size, samples, position) | {"axes": axes}
            file.write(
                _square_tiles(tiles, size[0], samples, dtype)
                if pixels is None
                else (np.ascontiguousarray(pixels[:, :, page]).reshape(page_shape) for page in pages.ravel()),
                shape=(*pages.squeeze().shape, *page_shape),
                dtype=dtype,
                tile=(_TILE_SIDE, _TILE_SIDE) if is_streamed else None,
                metadata=None if dialect == "plain" else description,
                **options,
            )


def _square_tiles(tiles: Iterable[Tile], width: int, bands: int, dtype: np.dtype) -> Iterator[np.ndarray]:
    """Cut tiles of any size, which come row by row, into the file's own."""

    def cut(rows: np.ndarray) -> Iterator[np.ndarray]:
        return (rows[:, left : left + _TILE_SIDE] for left in range(0, width, _TILE_SIDE))

    waiting, done = np.empty((0, width, bands), dtype), 0
    for top, group in groupby(tiles, key=lambda tile: tile.top):
        if top != done:
            raise ValueError("the tiles of a large image must come row by row")
        row = [tile._replace(top=0) for tile in group]
        waiting = np.concatenate([waiting, assembled(row, (width, len(row[0].pixels)), bands, dtype)])
        done += len(row[0].pixels)
        while len(waiting) >= _TILE_SIDE:
            yield from cut(waiting[:_TILE_SIDE])
            waiting = waiting[_TILE_SIDE:]
    if len(waiting):
        yield from cut(waiting)
