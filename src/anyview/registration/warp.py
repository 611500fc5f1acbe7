"""Resampling a raster onto another's grid, a tile at a time."""

import itertools
import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from anyview.media.images.raster import Raster, Tile, Window
from anyview.registration.field import Field
from anyview.registration.transforms import apply, scaling
from anyview.registration.views import bounds

_TILE = 1024
_ALIASES_FROM = 1.4  # source pixels to one of the result
_FLAT = 0.8  # of a label image's pixels equal their neighbours


def looks_like_labels(raster: Raster) -> bool:
    """Whole numbers in flat patches, which must not be blended."""
    if raster.palette or raster.dtype == bool:
        return True
    left, top = (max(0, side // 2 - _TILE) for side in raster.grid.size)
    width, height = raster.grid.size
    pixels = raster.read((left, top, width - left, height - top)).data
    is_same, is_set = (pixels[:, 1:] == pixels[:, :-1]).all(2), pixels[:, 1:].any(2)
    is_whole = raster.dtype.kind != "f" or np.array_equal(pixels, np.rint(pixels))
    return bool(is_whole and is_same.sum(where=is_set) >= _FLAT * is_set.sum())


def as_type(values: np.ndarray, dtype: np.dtype, nodata: float | None) -> np.ndarray:
    """Rounded into range, and never onto the value that means no data."""
    if dtype.kind == "b":
        return values > 0.5
    if dtype.kind != "f" and values.dtype != dtype:
        values = np.rint(values).clip(np.iinfo(dtype).min, np.nextafter(np.iinfo(dtype).max + 1.0, 0))
    values = values.astype(dtype, copy=False)
    if dtype.kind != "f" and nodata is not None:
        values[values == nodata] = int(nodata) + (1 if nodata < np.iinfo(dtype).max else -1)
    return values


def _interpolated(
    band: np.ma.MaskedArray, sample: Callable[[np.ndarray, int], np.ndarray], blur: float
) -> np.ndarray:
    # Cubic weights are negative in places, and would push measured values past their range.
    flags = cv2.INTER_LINEAR if band.dtype.kind == "f" else cv2.INTER_CUBIC
    values = band.filled(0)
    if values.dtype not in (np.uint8, np.uint16) or np.ma.is_masked(band):
        values = values.astype(np.float32 if values.itemsize < 4 or values.dtype == np.float32 else float)

    def smooth(layer: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(layer, (0, 0), blur) if blur else layer

    if not np.ma.is_masked(band):
        return sample(smooth(values), flags)
    known, values = smooth((~band.mask).astype(values.dtype)), smooth(values)
    is_clear = sample(cv2.erode((known > 0.9999).view(np.uint8), np.ones((5, 5))), cv2.INTER_NEAREST) > 0
    beside_gaps = sample(values, cv2.INTER_LINEAR) / np.maximum(sample(known, cv2.INTER_LINEAR), 1e-6)
    return np.where(is_clear, sample(values, flags), beside_gaps)


def _sources(back: np.ndarray, field: Field | None, window: Window) -> np.ndarray:
    x, y = np.arange(window[0], window[2], dtype=float), np.arange(window[1], window[3], dtype=float)
    if field is None and not back[2, :2].any():
        return (x[:, None] * back[:2, 0] + (y[:, None] * back[:2, 1] + back[:2, 2])[:, None]) / back[2, 2]
    return apply(back, np.dstack(np.meshgrid(x, y)) + (0 if field is None else field.dense(x, y)))


def resampled(raster: Raster, where: np.ndarray, zoom: float, nearest: bool) -> tuple[np.ndarray, np.ndarray]:
    """Its bands at (h, w, 2) places, and where it has data. Elsewhere is its no-data value, or else zero."""
    width, height = raster.grid.size
    x, y = where[..., 0], where[..., 1]
    covered = (x >= -0.5) & (x < width - 0.5) & (y >= -0.5) & (y < height - 0.5)
    pixels = np.full((*covered.shape, raster.bands), raster.nodata or 0, raster.dtype)
    if not covered.any():
        return pixels, covered
    step = 1 if nearest else max(1, min(int(1 / zoom), width, height))
    blur = 0.45 * math.sqrt((zoom * step) ** -2 - 1) if 1 / (zoom * step) > _ALIASES_FROM else 0
    extremes = np.array(
        [[axis.min(where=covered, initial=1e18), axis.max(where=covered, initial=-1)] for axis in (x, y)]
    )
    left, top, right, bottom = (edge // step * step for edge in bounds(extremes.T, 8 * step, (width, height)))
    source, to_full = raster.read((left, top, right, bottom), step), scaling(step, left, top)
    x, y = (
        np.where(covered, (axis - to_full[n, 2]) / step, 0).astype(np.float32)
        for n, axis in enumerate((x, y))
    )

    def sample(layer: np.ndarray, flags: int) -> np.ndarray:
        return cv2.remap(layer, x, y, flags, borderMode=cv2.BORDER_REPLICATE)

    if nearest or np.ma.is_masked(source):
        rows, columns = (
            np.rint(axis).astype(int).clip(0, end - 1)
            for axis, end in zip((y, x), source.shape, strict=False)
        )
    has_data = np.zeros_like(covered)
    for index in range(raster.bands):
        band = source[..., index]
        if nearest:
            values = band.data[rows, columns]
        else:
            values = as_type(_interpolated(band, sample, blur), raster.dtype, raster.nodata)
        is_known = covered & ~np.ma.getmaskarray(band)[rows, columns] if np.ma.is_masked(band) else covered
        np.copyto(pixels[..., index], values, where=is_known)
        has_data |= is_known
    return pixels, has_data


def warp_tiles(
    raster: Raster, matrix: np.ndarray, field: Field | None, size: tuple[int, int], zoom: float, nearest: bool
) -> Iterator[Tile]:
    for top, left in itertools.product(range(0, size[1], _TILE), range(0, size[0], _TILE)):
        window = left, top, min(size[0], left + _TILE), min(size[1], top + _TILE)
        yield Tile(
            left, top, *resampled(raster, _sources(np.linalg.inv(matrix), field, window), zoom, nearest)
        )


def tile_count(size: tuple[int, int]) -> int:
    return math.ceil(size[0] / _TILE) * math.ceil(size[1] / _TILE)
