"""GeoTIFFs, and other large TIFFs, through rasterio: a window at a time, in any of GDAL's compressions."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.warp import transform as reproject

from anyview.errors import AnyviewError
from anyview.media.images.raster import Grid, Raster, Tile, Window, shrunk

MAX_PIXELS = 20_000_000_000
_CACHE_MB = 384
_STRIP_SAMPLES = 1 << 24
_METRES_A_DEGREE = 111_320
_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


@contextmanager
def _gdal(name: object, failure: str) -> Iterator[None]:
    settings = {"GDAL_CACHEMAX": _CACHE_MB << 20, "GDAL_TIFF_INTERNAL_MASK": True, "GDAL_PAM_ENABLED": False}
    try:
        with warnings.catch_warnings(), rasterio.Env(**settings):
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            yield
    except rasterio.errors.RasterioError as error:
        raise AnyviewError(f"{name}: {failure} ({error.__cause__ or error})") from error


@dataclass(kw_only=True)
class GdalRaster(Raster):
    dataset: Any

    def read(self, window: Window, step: int = 1) -> np.ma.MaskedArray:
        left, top, right, bottom = window
        rows, parts = step * max(1, _STRIP_SAMPLES // (step * (right - left) * self.bands)), []
        with _gdal(self.name, "damaged or truncated"):
            for start in range(top, bottom, rows):
                strip = (start, min(bottom, start + rows)), (left, right)
                pixels = self.masked(np.moveaxis(self.dataset.read(window=strip), 0, 2))
                if self.dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
                    pixels[self.dataset.read_masks(1, window=strip) == 0] = np.ma.masked
                parts.append(shrunk(pixels, step))
        return np.ma.concatenate(parts)


def open_geotiff(path: Path) -> GdalRaster:
    with _gdal(path, "damaged or truncated"):
        dataset = rasterio.open(path.resolve(), driver="GTiff")  # absolute, so never taken for an address
        if dataset.width * dataset.height > MAX_PIXELS:
            raise AnyviewError(f"{path}: is past the limit of {MAX_PIXELS // 10**9} gigapixels")
        if "complex" in dataset.dtypes[0]:
            raise AnyviewError(f"{path}: pixels must be real numbers, not {dataset.dtypes[0]}")
        placed = None if dataset.transform.is_identity else dataset.transform.to_gdal()
        colours = dataset.colormap(1).values() if dataset.colorinterp[0] == ColorInterp.palette else ()
        return GdalRaster(
            name=str(path),
            grid=Grid((dataset.width, dataset.height), dataset.crs.to_wkt() if dataset.crs else None, placed),
            bands=dataset.count,
            dtype=np.dtype(dataset.dtypes[0]),
            is_colour=dataset.colorinterp[:3] == _RGB,
            has_alpha=dataset.colorinterp[-1] == ColorInterp.alpha,
            nodata=dataset.nodata,
            palette=[value for colour in colours for value in colour[:3]] or None,
            dataset=dataset,
        )


def write_geotiff(path: Path, like: Raster, grid: Grid, tiles: Iterable[Tile]) -> None:
    profile = {
        "width": grid.size[0],
        "height": grid.size[1],
        "count": like.bands,
        "dtype": "uint8" if like.dtype == bool else like.dtype,
        "crs": grid.crs,
        "transform": grid.geotransform and rasterio.Affine.from_gdal(*grid.geotransform),
        "nodata": like.nodata,
        "photometric": "PALETTE" if like.palette else "RGB" if like.is_colour else "MINISBLACK",
        "alpha": "UNSPECIFIED",
    }
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    with _gdal(path, "cannot be written"):
        with rasterio.open(path.resolve(), "w", "GTiff", **profile, **layout) as file:
            if like.has_alpha:
                file.colorinterp = *file.colorinterp[:-1], ColorInterp.alpha
            if like.palette:
                file.write_colormap(1, dict(enumerate(np.reshape(like.palette, (-1, 3)).tolist())))
            for name in (
                ("descriptions", "scales", "offsets", "units") if isinstance(like, GdalRaster) else ()
            ):
                setattr(file, name, getattr(like.dataset, name))  # type: ignore[attr-defined]
            for left, top, pixels, covered in tiles:
                window = (top, top + len(pixels)), (left, left + pixels.shape[1])
                file.write(np.moveaxis(pixels, 2, 0).astype(file.dtypes[0], copy=False), window=window)
                if like.nodata is None and not like.has_alpha:
                    file.write_mask(covered, window=window)
        # GDAL only logs a write that fails on closing.
        with rasterio.open(path.resolve(), driver="GTiff") as file:
            file.read(window=window)


def _on_map(grid: Grid, points: np.ndarray) -> np.ndarray:
    return np.column_stack(rasterio.Affine.from_gdal(*grid.geotransform or ()) * tuple(points.T + 0.5))


def _claimed(moving: Grid, fixed: Grid, points: np.ndarray) -> np.ndarray:
    places = _on_map(moving, points)
    return places if moving.crs == fixed.crs else np.column_stack(reproject(moving.crs, fixed.crs, *places.T))


def claimed_pixels(moving: Grid, fixed: Grid, points: np.ndarray) -> np.ndarray:
    """Where their georeferencing alone puts the moving raster's pixels in the fixed one."""
    to_pixels = ~rasterio.Affine.from_gdal(*fixed.geotransform or ())
    return np.column_stack(to_pixels * tuple(_claimed(moving, fixed, points).T)) - 0.5


def shift_in_metres(moving: Grid, fixed: Grid, here: np.ndarray, there: np.ndarray) -> tuple[float, float]:
    """East and north: what the moving raster's georeferencing lacks, where its pixel `here` is `there`."""
    true, crs = _on_map(fixed, there[None])[0], rasterio.CRS.from_wkt(fixed.crs)
    unit = _METRES_A_DEGREE * np.cos(np.radians([true[1], 0])) if crs.is_geographic else crs.units_factor[1]
    east, north = (true - _claimed(moving, fixed, here[None])[0]) * unit
    return float(east), float(north)
