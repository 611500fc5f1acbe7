"""Georeferencing through rasterio: read from a file or from beside it, and written into a GeoTIFF."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.control
from rasterio.enums import ColorInterp

from anyview.errors import AnyviewError, WriteError
from anyview.media.images.formats.common import to_stored_frame
from anyview.media.images.formats.tiff.reading import usable_nodata
from anyview.media.images.image import Image
from anyview.media.images.metadata import BandScale, Georeferencing, Metadata, TiePoint
from anyview.media.images.windows import Tile

_CACHE_BYTES = 384 << 20
_UNSCALED = BandScale(1, 0, "")
# rasterio passes some of GDAL's errors on in a private class.
GDAL_ERRORS = (rasterio.errors.RasterioError, rasterio.errors.CRSError, rasterio._err.CPLE_BaseError)


@contextmanager
def gdal_settings(**settings: object) -> Iterator[None]:
    with warnings.catch_warnings(), rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, **settings):
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        yield


def with_gdal_metadata(image: Image, path: Path, driver: str, orientation: int) -> Image:
    """Add what GDAL knows. Its driver is named, so that no file is taken for a list of other files."""
    about = image.metadata
    files = image.files
    try:
        # The path is absolute, so that it is never taken for an address.
        with gdal_settings(), rasterio.open(path.absolute(), driver=driver) as dataset:
            about = replace(about, georeferencing=_georeferencing(dataset, orientation, image.size))
            files += tuple(path.with_name(Path(name).name) for name in dataset.files[1:])
            if about.nodata is None and dataset.nodata is not None:
                about = replace(about, nodata=usable_nodata(dataset.nodata, image.dtype))
            if dataset.count == image.length("channel"):
                about = _with_band_notes(about, dataset)
    except (*GDAL_ERRORS, UnicodeError) as error:
        warning = f"{path}: its georeferencing cannot be read ({error})"
        return replace(image, warnings=(*image.warnings, warning))
    return replace(image, metadata=about, files=tuple(dict.fromkeys(files)))


def _with_band_notes(about: Metadata, dataset: Any) -> Metadata:
    units = (unit or "" for unit in dataset.units)
    scales = tuple(map(BandScale, dataset.scales, dataset.offsets, units))
    if any(dataset.descriptions):
        about = replace(about, channel_names=tuple(name or "" for name in dataset.descriptions))
    return about if set(scales) == {_UNSCALED} else replace(about, band_scales=scales)


def _georeferencing(dataset: Any, orientation: int, size: tuple[int, int]) -> Georeferencing | None:
    """GDAL's numbers are for the stored pixels, and ours for the upright ones."""
    to_stored = to_stored_frame(orientation, size)
    to_upright = np.linalg.inv(to_stored)[:2]
    to_map = np.reshape(dataset.transform, (3, 3))[:2] @ to_stored
    is_placed = not (dataset.transform.is_identity or dataset.transform.is_degenerate)
    points, points_crs = dataset.gcps
    crs = dataset.crs or points_crs
    place = Georeferencing(
        crs.to_wkt() if crs else None,
        tuple(to_map[:, [2, 0, 1]].ravel().tolist()) if is_placed and np.isfinite(to_map).all() else None,
        tuple(
            TiePoint._make([*(to_upright @ (one.col, one.row, 1)).tolist(), one.x, one.y, one.z or 0])
            for one in points
        ),
        (dataset.tags(ns="RPC") or None) if (to_stored == np.eye(3)).all() else None,
    )
    return None if place == Georeferencing() else place


@dataclass
class _Overflow:
    """The first failed write, and all that GDAL has written since, by its offset."""

    error: OSError | None = None
    blocks: list[tuple[int, bytes]] = field(default_factory=list)


class _WatchedFile(io.FileIO):
    """GDAL prints some failed writes and swallows others, so it is told of none, and its caller is.

    What the disk did not take stays in memory until the file is closed, since GDAL reads its own
    directories back, and crashes if they are not what it wrote.
    """

    overflow: _Overflow

    def write(self, content: Any) -> int:
        start, block = self.tell(), bytes(content)
        try:
            while self.overflow.error is None and (done := self.tell() - start) < len(block):
                super().write(block[done:])
        except OSError as error:
            self.overflow.error = error
        if self.overflow.error is not None:
            self.overflow.blocks.append((start, block))
            self.seek(start + len(block))
        return len(block)

    def read(self, size: int | None = -1) -> bytes:
        if self.overflow.error is None:
            return super().read(size)
        start, length = self.tell(), self._length()
        end = max(start, length if size is None or size < 0 else min(length, start + size))
        content = bytearray(super().read(end - start).ljust(end - start, b"\0"))
        for offset, block in self.overflow.blocks:
            first, last = max(start, offset), min(end, offset + len(block))
            if first < last:
                content[first - start : last - start] = block[first - offset : last - offset]
        self.seek(end)
        return bytes(content)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return (
            super().seek(self._length() + offset) if whence == io.SEEK_END else super().seek(offset, whence)
        )

    def _length(self) -> int:
        ends = (offset + len(block) for offset, block in self.overflow.blocks)
        return max([os.fstat(self.fileno()).st_size, *ends])


def write_geotiff(
    path: Path,
    about: Metadata,
    size: tuple[int, int],
    bands: int,
    dtype: np.dtype,
    tiles: Iterable[Tile],
    *,
    is_compressed: bool = True,
) -> None:
    """Write a tiled GeoTIFF. Where it has no no-data value and no alpha, a mask says what the tiles cover."""
    overflow = _Overflow()

    def opener(name: str, mode: str = "r") -> _WatchedFile:
        file = _WatchedFile(name, mode.replace("b", "").replace("t", ""))
        file.overflow = overflow
        return file

    layout = {
        "tiled": True,
        "compress": "deflate" if is_compressed else "none",
        "sparse_ok": not is_compressed,  # or blocks that were never written would fill the disk
        "zlevel": 1,
        "bigtiff": "if_safer",
        "alpha": "UNSPECIFIED",
    }
    path.write_bytes(b"")  # so that GDAL does not look into an earlier file, or delete what lies beside it
    try:
        with (
            gdal_settings(GDAL_TIFF_INTERNAL_MASK=True, GDAL_PAM_ENABLED=False),
            rasterio.open(
                path.absolute(),
                "w",
                "GTiff",
                *size,
                bands,
                dtype=dtype,
                opener=opener,
                **layout,
                **_profile(about),
            ) as file,
        ):
            _describe_bands(file, about)
            for tile in tiles:
                window = tuple((part.start, part.stop) for part in tile.window.slices)
                file.write(np.moveaxis(tile.pixels, 2, 0), window=window)
                if about.nodata is None and not about.has_alpha:
                    file.write_mask(tile.covered, window=window)
                if overflow.error is not None:
                    break
    except GDAL_ERRORS as error:
        if overflow.error is None:
            raise AnyviewError(f"{path}: GDAL refuses to write it ({error.__cause__ or error})") from error
    if overflow.error is not None:
        raise WriteError.from_os_error(path, overflow.error) from overflow.error


def _profile(about: Metadata) -> dict[str, Any]:
    place = about.georeferencing or Georeferencing()
    grey = "MINISWHITE" if about.is_white_zero else "MINISBLACK"
    profile = {
        "crs": rasterio.CRS.from_wkt(place.crs) if place.crs else rasterio.CRS(),
        "nodata": about.nodata,
        "photometric": "PALETTE" if about.palette else "RGB" if about.is_colour else grey,
        "rpcs": place.rpcs and dict(place.rpcs),
    }
    if place.geotransform:
        profile["transform"] = rasterio.Affine.from_gdal(*place.geotransform)
    elif place.control_points:
        make = rasterio.control.GroundControlPoint
        points = enumerate(place.control_points, 1)
        profile["gcps"] = [
            make(one.row, one.column, one.x, one.y, one.z, str(number)) for number, one in points
        ]
    return profile


def _describe_bands(file: Any, about: Metadata) -> None:
    if about.has_alpha:
        file.colorinterp = *file.colorinterp[:-1], ColorInterp.alpha
    if about.palette:
        file.write_colormap(1, dict(enumerate(about.palette)))
    repeats = file.count // max(1, len(about.channel_names))
    if about.channel_names:
        file.descriptions = about.channel_names * repeats
    if about.band_scales:
        scales = about.band_scales * (file.count // len(about.band_scales))
        file.scales, file.offsets, file.units = zip(*scales, strict=True)
