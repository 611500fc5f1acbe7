"""TIFFs whose bands are samples or pages, as ImageJ, OME and plain writers store them."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from anyview.errors import AnyviewError
from anyview.media.images.decode import (
    MAX_PIXELS,
    check_size,
    decoding,
    has_alpha,
    has_plain_samples,
    nodata_value,
    upright,
)
from anyview.media.images.raster import ArrayRaster, Grid, Raster

_MICROMETRES = {"nm": 1e-3, "um": 1, "µm": 1, "μm": 1, "\\u00B5m": 1, "micron": 1, "microns": 1, "mm": 1e3}
_MICROMETRES |= {"cm": 1e4, "inch": 25400, "m": 1e6}
_RESOLUTION_UNITS = {2: "inch", 3: "cm"}
_KEPT_BY_IMAGEJ = ("mode", "spacing", "finterval", "Labels", "LUTs", "Ranges", "Info")
_GDAL_NODATA = 42113
_MAX_SAMPLES = 8 * MAX_PIXELS


def _ome_pixels(tiff: tifffile.TiffFile) -> dict[str, Any]:
    images = tifffile.xml2dict(tiff.ome_metadata or "")["OME"]["Image"]
    return (images[0] if isinstance(images, list) else images)["Pixels"]


def _pixel_size(tiff: tifffile.TiffFile) -> tuple[float, float] | None:
    page = tiff.pages.first
    if tiff.is_ome and (pixels := _ome_pixels(tiff)).get("PhysicalSizeX"):
        sizes = pixels["PhysicalSizeX"], pixels.get("PhysicalSizeY", pixels["PhysicalSizeX"])
        unit = pixels.get("PhysicalSizeXUnit", "um")
    elif "XResolution" in page.tags and all(page.resolution):
        sizes = 1 / page.resolution[0], 1 / page.resolution[1]
        unit = (tiff.imagej_metadata or {}).get("unit") or _RESOLUTION_UNITS.get(page.resolutionunit)
    else:
        return None
    return (sizes[0] * _MICROMETRES[unit], sizes[1] * _MICROMETRES[unit]) if unit in _MICROMETRES else None


def _layout(tiff: tifffile.TiffFile) -> tuple[list[Any], dict[str, Any]]:
    """The full-size pages, and the axes along which they run."""
    first, series = tiff.pages.first, tiff.series[0]
    if not (tiff.is_imagej or tiff.is_ome):
        pages = [page for page in tiff.pages if page.shape == first.shape and page.dtype == first.dtype]
        return pages, {"axes": "Q", "shape": [len(pages)]}
    count = len(series.axes) - len(first.axes)
    layout: dict[str, Any] = {"axes": series.axes[:count], "shape": list(series.shape[:count])}
    if tiff.is_imagej:
        layout["imagej"] = {
            key: value for key, value in (tiff.imagej_metadata or {}).items() if key in _KEPT_BY_IMAGEJ
        }
    else:
        pixels = _ome_pixels(tiff)
        channels = pixels.get("Channel", [])
        names = [one.get("Name") for one in (channels if isinstance(channels, list) else [channels])]
        layout["ome"] = {
            key: value for key, value in pixels.items() if key.startswith(("PhysicalSizeZ", "TimeInc"))
        }
        layout["ome"] |= {"Channel": {"Name": [*map(str, names)]}} if names and all(names) else {}
    return list(series.pages), layout


def _raster(name: str, tiff: tifffile.TiffFile, pages: list[Any], layout: dict[str, Any]) -> ArrayRaster:
    first = tiff.pages.first
    check_size(name, first.imagewidth, first.imagelength)
    if len(pages) * first.size > _MAX_SAMPLES:
        raise AnyviewError(f"{name}: its pages hold more than {_MAX_SAMPLES:,} samples")
    if len(pages) != math.prod(layout["shape"]) or not all(page is not None for page in pages):
        raise AnyviewError(f"{name}: some of the pages that it describes are missing")
    planes = [np.moveaxis(page.asarray(), 0, 2) if first.axes == "SYX" else page.asarray() for page in pages]
    pixels = np.ascontiguousarray(upright(np.dstack(planes), first.tags.valueof("Orientation", 1)))
    return ArrayRaster(
        name=name,
        grid=Grid(pixels.shape[1::-1], pixel_size=_pixel_size(tiff)),
        bands=pixels.shape[2],
        dtype=pixels.dtype,
        is_colour=first.photometric >= 2 and first.samplesperpixel >= 3,
        has_alpha=has_alpha(first) and len(pages) == 1,
        nodata=nodata_value(first),
        pages=layout if len(pages) > 1 or layout.keys() & {"imagej", "ome"} else {},
        pixels=pixels,
    )


def _is_plain(tiff: tifffile.TiffFile) -> bool:
    first = tiff.pages.first
    is_lookup = first.photometric in (0, 3)  # ImageJ's way to store a display table
    return (tiff.is_imagej and is_lookup) or (
        has_plain_samples(first) and first.photometric > 0 and not first.is_dng
    )


def read_tiff(path: Path) -> ArrayRaster | None:
    """None for a kind that only `read_pixels` knows."""
    with decoding(path), tifffile.TiffFile(path) as tiff:
        if not _is_plain(tiff):
            return None
        return _raster(str(path), tiff, *_layout(tiff))


def tiff_frames(path: Path) -> Iterator[Callable[[], Raster]]:
    """A reader for each frame along the file's first axis, in turn."""
    with decoding(path), tifffile.TiffFile(path) as tiff:
        if not _is_plain(tiff):
            raise AnyviewError(f"{path}: a stack's pages must hold grey, RGB or plain bands")
        pages, layout = _layout(tiff)
        count, *rest = layout["shape"] or [1]
        inner, each = layout | {"axes": layout["axes"][1:], "shape": rest}, math.prod(rest)
        inner |= {"imagej": {}} if "imagej" in inner else {"ome": {}} if "ome" in inner else {}
        for index in range(count):

            def read(own: list[Any] = pages[index * each : (index + 1) * each]) -> ArrayRaster:
                with decoding(path):
                    return _raster(str(path), tiff, own, inner)

            yield read


def write_tiff(path: Path, like: Raster, grid: Grid, pixels: np.ndarray) -> None:
    layout, options = like.pages, dict[str, Any](metadata=None)
    shape = layout.get("shape", [])
    samples = like.bands // math.prod(shape)
    planes = np.moveaxis(pixels.reshape(*pixels.shape[:2], -1, samples), 2, 0)
    planes = planes.reshape(*shape, *pixels.shape[:2], *[samples] * (samples > 1))
    axes = {"axes": layout.get("axes", "") + "YX" + "S" * (samples > 1)}
    if grid.pixel_size:
        options |= {
            "resolution": tuple(1e4 / size for size in grid.pixel_size),
            "resolutionunit": "CENTIMETER",
        }
    if "imagej" in layout:
        options = {"imagej": True, "metadata": layout["imagej"] | axes}
        if grid.pixel_size:
            options["resolution"], options["metadata"]["unit"] = (
                tuple(1 / size for size in grid.pixel_size),
                "um",
            )
    elif "ome" in layout:
        sizes = dict(zip(("PhysicalSizeX", "PhysicalSizeY"), grid.pixel_size or (), strict=False))
        options |= {"ome": True, "metadata": layout["ome"] | axes | sizes}
    if extra := samples - (3 if like.is_colour else 1):
        kinds = ["unspecified"] * (extra - like.has_alpha) + ["unassalpha"] * like.has_alpha
        options |= {"extrasamples": kinds, "planarconfig": "contig"}
    if like.nodata is not None:
        nodata = like.nodata if like.dtype.kind == "f" else int(like.nodata)
        options["extratags"] = [(_GDAL_NODATA, "s", 0, repr(nodata), True)]
    if like.palette:
        options["colormap"] = np.resize(like.palette + [0] * 768, (256, 3)).T.astype(np.uint16) * 257
    photometric = "palette" if like.palette else "rgb" if like.is_colour else "minisblack"
    with path.open("wb") as file:
        tifffile.imwrite(file, planes, photometric=photometric, compression="zlib", **options)
