"""Writing a TIFF in the dialect that holds its metadata: ImageJ's, OME's, tifffile's own, or none."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tifffile

from anyview.media.images.exif import exposure_tags
from anyview.media.images.formats.spool import Spool
from anyview.media.images.formats.tiff.imagej import imagej_fields
from anyview.media.images.formats.tiff.series import LETTERS, calibration_fields
from anyview.media.images.image import Image
from anyview.media.images.limits import LARGE_SAMPLES
from anyview.media.images.metadata import BAND_AXES, Metadata, Pyramid
from anyview.media.images.windows import Tile, Window, assembled, block_means

_Dialect = Literal["plain", "imagej", "ome", "shaped"]
_GDAL_NODATA = 42113
_TILE_SIDE = 256  # pixels
_TOP_LEVEL_SIDE = 1024  # pixels, at most, of a pyramid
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


def _dialect(path: Path, like: Image, about: Metadata, has_pyramid: bool) -> _Dialect:
    samples, has_pages = samples_per_page(like), like.length("page") > 1
    dtype, wants_ome = like.dtype, has_pyramid or path.stem.lower().endswith(".ome")
    fits_imagej = (
        dtype.name in _IMAGEJ_TYPES
        and like.length("position") == 1
        and not (has_pages and like.length("z") > 1)
        and about.palette is None
        and (samples == 1 or (samples == 3 and about.is_colour and dtype == np.uint8))
    )
    if about.tiff.dialect == "imagej" and fits_imagej and not wants_ome:
        return "imagej"
    needs_description = (
        wants_ome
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
    options["extratags"] = exposure_tags(about.exif_block)
    if about.nodata is not None:
        nodata = float(about.nodata) if dtype.kind == "f" else int(about.nodata)
        options["extratags"].append((_GDAL_NODATA, "s", 0, repr(nodata), True))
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
    path: Path,
    like: Image,
    about: Metadata,
    size: tuple[int, int],
    dtype: np.dtype,
    tiles: Iterable[Tile] | None,
    pyramid: Pyramid = None,
) -> None:
    """Write tiles that have the bands of `like`, or else its own values. A large image waits on disk."""
    with ExitStack() as spools:
        values = like
        if tiles is not None and math.prod(size) * like.bands <= LARGE_SAMPLES:
            source = Image.from_array(assembled(tiles, size, like.bands, dtype), ("y", "x", "channel")).source
        elif tiles is not None:
            source = spool = spools.enter_context(Spool(path.parent, size, dtype))
            for tile in tiles:
                spool.write(np.arange(like.bands), tile.left, tile.top, tile.pixels)
        if tiles is not None:
            numbers = np.arange(like.bands).reshape(like.band_numbers.shape)
            values = replace(like, source=source, band_numbers=numbers, dtype=dtype)
        levels = [values]
        while pyramid and max(levels[-1].size) > _TOP_LEVEL_SIDE and min(levels[-1].size) > 1:
            half = Spool(path.parent, (levels[-1].size[0] // 2, levels[-1].size[1] // 2), dtype)
            levels.append(_halved(levels[-1], spools.enter_context(half), pyramid))
        _write_levels(path, levels, about)


def _halved(image: Image, spool: Spool, pyramid: Pyramid) -> Image:
    width, height = spool.size
    for number, band in enumerate(image.band_numbers.ravel()):
        for top in range(0, height, _TILE_SIDE):
            window = Window(0, 2 * top, 2 * width, 2 * min(top + _TILE_SIDE, height))
            rows = image.source.read(np.array([band]), window)
            if pyramid == "mean":
                means = block_means(image.masked(rows), 2).filled(image.metadata.nodata or 0)
                rows = means if image.dtype.kind == "f" else np.rint(means)
            spool.write(np.array([number]), 0, top, rows if pyramid == "mean" else rows[::2, ::2])
    return replace(image, source=spool, band_numbers=np.arange(image.bands).reshape(image.band_numbers.shape))


def _write_levels(path: Path, levels: list[Image], about: Metadata) -> None:
    """The first level is the image. As OME has it, each of its pages has the others as SubIFDs."""
    like, has_pyramid = levels[0], len(levels) > 1
    dialect, samples = _dialect(path, like, about, has_pyramid), samples_per_page(like)
    count = math.prod(like.size) * like.bands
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
    is_tiled = has_pyramid or (math.prod(like.size) * samples > LARGE_SAMPLES and dialect != "imagej")
    is_big = count * like.dtype.itemsize * (4 / 3 if has_pyramid else 1) > _MAX_CLASSIC_BYTES
    with tifffile.TiffWriter(path, bigtiff=is_big, imagej=dialect == "imagej", ome=dialect == "ome") as file:
        for position, pages in enumerate(series):
            description = _description(about, dialect, pages.size, samples, position) | {"axes": axes}
            for level in levels:
                if level is like:
                    options = _page_options(about, samples, like.dtype, dialect)
                    options |= {
                        "metadata": None if dialect == "plain" else description,
                        "subifds": len(levels) - 1,
                    }
                else:
                    options = _page_options(replace(about, pixel_size=None), samples, like.dtype, dialect)
                    options |= {"metadata": None, "subfiletype": tifffile.FILETYPE.REDUCEDIMAGE}
                file.write(
                    _segments(level, pages.ravel(), samples, is_tiled),
                    shape=(*pages.squeeze().shape, *level.size[::-1], samples)[: None if samples > 1 else -1],
                    dtype=like.dtype,
                    tile=(_TILE_SIDE, _TILE_SIDE) if is_tiled else None,
                    **options,
                )


def _segments(image: Image, pages: np.ndarray, samples: int, is_tiled: bool) -> Iterator[np.ndarray]:
    """Give each page whole, or its square tiles row by row."""
    width, height = image.size
    rows, columns = (_TILE_SIDE, _TILE_SIDE) if is_tiled else (height, width)
    for bands in image.band_numbers.reshape(-1, samples)[pages]:
        for top in range(0, height, rows):
            strip = image.source.read(bands, Window(0, top, width, min(top + rows, height)))
            for left in range(0, width, columns):
                segment = strip[:, left : left + columns]
                yield np.ascontiguousarray(segment if samples > 1 else segment[..., 0])
