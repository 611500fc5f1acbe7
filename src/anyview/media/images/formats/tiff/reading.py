"""TIFF files of every dialect as images. Only their directories are read here."""

import math
import os
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import ExifTags
from tifffile import PHOTOMETRIC, RESUNIT

from anyview.errors import AnyviewError
from anyview.media.images.exif import Exif, camera_block, parse_exif, read_tiff_tags
from anyview.media.images.formats.common import DECODER_ERRORS, TRANSPOSING, decoding, is_tiff
from anyview.media.images.formats.tiff.imagej import imagej_metadata
from anyview.media.images.formats.tiff.ome import OmeDocument
from anyview.media.images.formats.tiff.planes import (
    ConvertedPlanes,
    StoredPlane,
    TiffFiles,
    TiffPlanes,
    has_plain_samples,
)
from anyview.media.images.formats.tiff.series import Series, calibration
from anyview.media.images.image import Image
from anyview.media.images.limits import LARGE_SAMPLES, check_planes, check_samples
from anyview.media.images.metadata import BAND_AXES, Metadata, Palette, PixelSize, stated_pixel_size

_RESOLUTION_UNITS = {
    RESUNIT.INCH: "in",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "µm",
}
_APERIO_PIXEL_SIZE = re.compile(r"\|\s*MPP\s*=\s*([\d.]+)")  # in micrometres
_SLIDE_EXTRAS = re.compile(r"(label|macro|overview|thumbnail)( image)?", re.IGNORECASE)
_GEO_TAGS = ("GeoKeyDirectoryTag", "ModelTiepointTag", "ModelTransformationTag", "RPCCoefficientTag")
_GDAL_METADATA = "GDAL_METADATA"


class TiffReader:
    """One TIFF, and the other files of its OME set.

    Attributes:
        is_raw: Whether it is a DNG under another name, of which the first page is only a thumbnail.
        has_gdal_tags: Whether GDAL finds georeferencing in it, or names and scales for its bands.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.files = path, TiffFiles()
        with self.files.opened(path) as tiff:
            first = tiff.pages.first
            self._xml = first.description if first.is_ome else None
            self.is_raw = bool(first.is_dng)
            self.is_georeferenced = any(name in first.tags for name in _GEO_TAGS)
            self.has_gdal_tags = self.is_georeferenced or _GDAL_METADATA in first.tags
            self.orientation = _orientation(first)

    def first_plane(self) -> Image:
        return self.image(Series(planes=[StoredPlane(self.path, 0)]))

    def ome(self) -> OmeDocument | None:
        with decoding(self.path):
            return None if self._xml is None else OmeDocument(self.files, self.path, self._xml)

    def whole_file(self) -> Image:
        if (document := self.ome()) is not None:
            return self.positions(document.series({self.path}))
        # tifffile would follow Micro-Manager's own index into other files.
        with decoding(self.path), tifffile.TiffFile(self.path, is_mmstack=False, is_ndtiff=False) as tiff:
            _check_declared(self.path, tiff)
            main = tiff.series[0]
            if not _has_whole_planes(main):
                return _decoded_whole(self.path, main)
            series, left_out = _series(self.path, tiff)
        image = self.image(series)
        return replace(image, warnings=_left_out(self.path, left_out, "pages"))

    def positions(self, found: list[Series]) -> Image:
        """The images of an OME file that are like its first, as its positions."""
        found = without_slide_extras(found)
        first = found[0]

        def layout(series: Series) -> object:
            with self.files.page(series.planes[0]) as page:
                return series.letters, series.shape, page.keyframe.shape, page.keyframe.dtype

        usual = layout(first)
        alike = [one for one in found if layout(one) == usual]
        stages = tuple(place for one in alike for place in one.metadata.stage_positions)
        joined = replace(
            first,
            planes=[plane for one in alike for plane in one.planes],
            letters="R" + first.letters,
            shape=(len(alike), *first.shape),
            metadata=replace(first.metadata, stage_positions=stages),
        )
        return replace(self.image(joined), warnings=_left_out(self.path, len(found) - len(alike), "images"))

    def image(self, series: Series) -> Image:
        path = series.planes[0].path
        with self.files.page(series.planes[0]) as page:
            page = page.keyframe
            is_plain, orientation = has_plain_samples(page), _orientation(page)
            if not is_plain and page.bitspersample > 8:
                raise AnyviewError(f"{path}: a TIFF of more than 8 bits must hold grey, RGB or plain bands")
            metadata = _with_page_tags(series.metadata, page) if is_plain else series.metadata
            pixel_size = metadata.pixel_size or _pixel_size(page)
            sub_levels = len(page.subifds or ())
        source = (TiffPlanes if is_plain else ConvertedPlanes)(self.files, series.planes, orientation)
        if not is_plain:
            metadata = replace(metadata, is_colour=source.samples >= 3, has_alpha=source.samples in (2, 4))
        if series.planes == [StoredPlane(self.path, 0)]:
            source.mask = self._mask(source)
        if (
            is_plain
            and source.mask is None
            and math.prod(source.size) * source.samples * len(series.planes) > LARGE_SAMPLES
        ):
            levels = series.levels or [
                [one._replace(level=level) for one in series.planes] for level in range(sub_levels)
            ]
            smaller = (TiffPlanes(self.files, planes, orientation) for planes in levels)
            source.levels = [one for one in smaller if _is_level_of(one, source)]
        planes = series.plane_numbers()
        numbers = (planes[..., None] * source.samples + np.arange(source.samples)).reshape(
            *planes.shape[:-1], -1
        )
        if pixel_size and orientation in TRANSPOSING:
            pixel_size = PixelSize(pixel_size.y, pixel_size.x, pixel_size.unit)
        names = tuple(name for name in metadata.channel_names for _ in range(source.samples))
        metadata = replace(
            metadata,
            pixel_size=pixel_size,
            channel_names=names if len(names) == numbers.shape[-1] else (),
            stage_positions=metadata.stage_positions if len(metadata.stage_positions) == len(planes) else (),
            has_alpha=metadata.has_alpha and planes.shape[-1] == 1,
            tiff=replace(metadata.tiff, samples=source.samples, axis_order=series.axis_order),
        )
        stored = [*series.planes, *(source.mask.planes if source.mask else ())]
        files = tuple(dict.fromkeys(plane.path for plane in stored))
        return Image(
            name=str(path),
            files=files,
            dtype=source.dtype,
            metadata=metadata,
            source=source,
            band_numbers=numbers,
        )

    def _mask(self, source: TiffPlanes) -> TiffPlanes | None:
        """GDAL stores a mask of valid pixels as a further page, or as NAME.msk."""
        with self.files.opened(self.path) as tiff:
            later: Any = islice(tiff.pages, 1, None)
            companions = takewhile(lambda page: page.keyframe.is_mask or page.keyframe.is_reduced, later)
            planes = [StoredPlane(self.path, page.index) for page in companions if page.keyframe.is_mask]
        if os.path.isfile(beside := Path(f"{self.path}.msk")) and is_tiff(beside):  # noqa: PTH113
            planes.append(StoredPlane(beside, 0))
        masks = (TiffPlanes(self.files, [plane], source.orientation) for plane in planes)
        return next((mask for mask in masks if mask.size == source.size), None)


def tiff_exif(path: Path, size: tuple[int, int] | None) -> tuple[Exif, bytes]:
    """The EXIF of a TIFF, whatever its pixels are, and its camera's tags as a block."""
    with suppress(*DECODER_ERRORS), path.open("rb") as file:
        tags = read_tiff_tags(file)
        return parse_exif(tags, size, tags.get(ExifTags.Base.XMLPacket)), camera_block(tags)
    return Exif(), b""


def without_slide_extras(found: list[Series]) -> list[Series]:
    """A scanner's photos of the whole slide and of its label are no positions."""
    return [one for one in found if not _SLIDE_EXTRAS.fullmatch(one.name)] or found


def _left_out(path: Path, count: int, what: str) -> tuple[str, ...]:
    return (f"{path}: {count} of its {what} differ from the first in size or type, and are not read",) * (
        count > 0
    )


def _is_level_of(level: TiffPlanes, full: TiffPlanes) -> bool:
    """Each side may have been rounded either way."""
    factor = full.size[0] / level.size[0]
    has_same_shape = abs(full.size[1] / factor - level.size[1]) <= 1 + level.size[1] / level.size[0]
    return factor > 1 and has_same_shape and (level.samples, level.dtype) == (full.samples, full.dtype)


def _orientation(page: Any) -> int:
    return page.tags.valueof("Orientation", 1)


def _check_declared(path: Path, tiff: tifffile.TiffFile) -> None:
    """tifffile reads a description that promises too much as if there were none, and so loses the axes."""
    first, kind = tiff.pages.first, None
    if tiff.is_shaped and first.shaped_description and first.shaped_description.startswith("{"):
        declared = tifffile.tifffile.shaped_description_metadata(first.shaped_description)["shape"]
        check_planes(path, math.prod(map(int, declared)) // max(1, first.size))
    elif tiff.is_imagej:
        fields, kind = tiff.imagej_metadata or {}, "imagej"
        check_planes(path, math.prod(int(fields.get(axis, 1)) for axis in ("frames", "slices", "channels")))
    if kind is not None and tiff.series[0].kind != kind:
        raise AnyviewError(f"{path}: damaged or truncated (some of the planes that it describes are missing)")


def _check_last_directory(path: Path, tiff: tifffile.TiffFile) -> None:
    """A file that was cut short points on to a page that is not there, where tifffile only stops counting."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if any(tiff.filehandle.read(tiff.tiff.offsetsize)):
        raise AnyviewError(f"{path}: damaged or truncated after page {len(tiff.pages)}")


def _has_whole_planes(series: Any) -> bool:
    """tifffile stores an array's last axes in a page, even where those are not y and x."""
    page = series.keyframe
    count = len(page.shape)
    return (
        series.shape[-count:] == page.shape
        and page.imagedepth == 1
        and not {"Y", "X"} & set(series.axes[:-count])
    )


def _decoded_whole(path: Path, series: Any) -> Image:
    check_samples(path, math.prod(series.shape))
    values = np.moveaxis(series.asarray(), [series.axes.index(letter) for letter in "YX"], [-2, -1])
    letters = series.axes.replace("Y", "").replace("X", "")
    planes = [StoredPlane(path, 0)] * math.prod(values.shape[:-2])
    numbers = Series(planes=planes, letters=letters, shape=values.shape[:-2]).plane_numbers()
    values = values.reshape(-1, *values.shape[-2:])[numbers]
    return Image.from_array(values, (*BAND_AXES, "y", "x"), _described(series.parent), str(path))


def _planes(path: Path, series: Any) -> list[StoredPlane]:
    count, pages = math.prod(series.shape) // series.keyframe.size, list(series.pages)
    check_planes(path, count)
    if len(pages) == 1 and series.keyframe.is_final:  # all the planes follow the one directory's own
        if pages[0].dataoffsets[0] + count * series.keyframe.nbytes <= series.parent.filehandle.size:
            return [StoredPlane(path, pages[0].index, slot) for slot in range(count)]
    elif len(pages) == count and all(page is not None for page in pages):
        return [StoredPlane(path, page.index) for page in pages]
    raise AnyviewError(f"{path}: damaged or truncated (some of the planes that it describes are missing)")


def _series(path: Path, tiff: tifffile.TiffFile) -> tuple[Series, int]:
    """The file's main series, and how many other pages might have belonged to it."""
    every: list[Any] = [one for one in tiff.series if not (one.keyframe.is_mask or one.keyframe.is_subifd)]
    main = every[0]
    count = len(main.shape) - len(main.keyframe.shape)
    letters, shape, alike, left_out = main.axes[:count], main.shape[:count], [main], 0
    if main.kind in ("generic", "shaped"):  # a script that appends frames starts a new series with each
        alike = [one for one in every if (one.keyframe.shape, one.dtype) == (main.keyframe.shape, main.dtype)]
        others = [one for one in every if one not in alike and not one.keyframe.is_reduced]
        left_out = sum(len(one.pages) for one in others)
    if main.kind in ("generic", "shaped", "uniform"):
        _check_last_directory(path, tiff)
    planes = sorted(plane for one in alike for plane in _planes(path, one))
    if len(alike) > 1 and all(one.shape == main.shape for one in alike) and not set(letters) & set("IQ"):
        letters, shape = "Q" + letters, (len(alike), *shape)
    elif len(alike) > 1:
        letters, shape = "Q", (len(planes),)
    pyramid = [one for one in main.levels[1:] if len(alike) == 1 and not one.keyframe.is_subifd]
    series = Series(
        planes=planes,
        letters=letters,
        shape=shape,
        metadata=_described(tiff),
        levels=[level for one in pyramid if len(level := _planes(path, one)) == len(planes)],
    )
    return series, left_out


def _described(tiff: tifffile.TiffFile) -> Metadata:
    if tiff.is_imagej:
        return imagej_metadata(tiff.imagej_metadata or {}, _resolution(tiff.pages.first))
    fields = (tiff.shaped_metadata or [{}])[0]
    channels = fields.get("Channel")
    names = channels.get("Name") if isinstance(channels, dict) else None
    return replace(
        calibration(fields), channel_names=tuple(map(str, names)) if isinstance(names, list) else ()
    )


def _resolution(page: Any) -> tuple[float, float] | None:
    with suppress(*DECODER_ERRORS):
        return page.resolution if "XResolution" in page.tags and all(page.resolution) else None
    return None


def _pixel_size(page: Any) -> PixelSize | None:
    if page.is_svs and (stated := _APERIO_PIXEL_SIZE.search(page.description)):
        return stated_pixel_size(stated[1], stated[1], "µm", "µm")
    resolution, unit = _resolution(page), _RESOLUTION_UNITS.get(page.resolutionunit)
    if resolution is None or unit is None:
        return None
    return stated_pixel_size(1 / resolution[0], 1 / resolution[1], unit, unit)


def _with_page_tags(metadata: Metadata, page: Any) -> Metadata:
    palette: Palette | None = None
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = tuple(map(tuple, (page.colormap.T >> 8).tolist()))
    if page.parent.is_imagej:
        palette, metadata = None, replace(metadata, tiff=replace(metadata.tiff, display_table=palette))
    return replace(
        metadata,
        is_colour=page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and page.samplesperpixel >= 3,
        has_alpha=bool(page.extrasamples and page.extrasamples[-1]) and page.samplesperpixel > 1,
        is_white_zero=page.photometric == PHOTOMETRIC.MINISWHITE,
        palette=palette,
        nodata=usable_nodata(page.tags.valueof("GDAL_NODATA"), page.dtype),
    )


def usable_nodata(stated: Any, dtype: np.dtype) -> float | None:
    """A no-data value that the type cannot hold, such as -9999 in bytes, marks no pixel."""
    try:
        value = float(str(stated).replace(",", "."))
        if dtype.kind == "f":
            with np.errstate(over="ignore"):
                return value if np.isfinite(dtype.type(value)) or not math.isfinite(value) else None
        whole = int(stated) if str(stated).lstrip("-").isdigit() else int(value)  # 64 bits do not fit a float
        return whole if value.is_integer() and np.iinfo(dtype).min <= whole <= np.iinfo(dtype).max else None
    except (ValueError, OverflowError):
        return None
