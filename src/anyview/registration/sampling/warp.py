"""Inverse warping of all of an image's bands onto another grid, a tile at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from anyview.media.images import Image, Tile, Window
from anyview.registration.geometry.spline import DisplacementField
from anyview.registration.geometry.transforms import transform_points, upsampling_matrix
from anyview.registration.sampling.windows import ANTIALIAS_SIGMA, bounding_window


@dataclass(frozen=True)
class WarpOptions:
    """How an image is resampled."""

    tile_side_pixels: int = 1024
    margin_samples: int = 8  # read round a tile's footprint, for the blur and the interpolation
    min_antialiased_downsampling: float = 1.4  # source pixels to one of the result


_OPTIONS = WarpOptions()


class Samples(NamedTuple):
    """An image's bands at given coordinates. Where it has no data they hold its no-data value, or zero."""

    pixels: np.ndarray  # (height, width, bands)
    has_data: np.ndarray  # (height, width) bool


def saturate_cast(values: np.ndarray, dtype: np.dtype, nodata: float | None) -> np.ndarray:
    """Round values into a type's range, and never onto the value that means no data."""
    if dtype.kind == "b":
        return values > 0.5
    if dtype.kind == "f":
        return values.astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    if values.dtype != dtype:
        values = np.rint(values).clip(limits.min, np.nextafter(limits.max + 1.0, 0)).astype(dtype)
    if nodata is not None:
        values[values == nodata] = int(nodata) + (1 if nodata < limits.max else -1)
    return values


def _interpolate(band: np.ma.MaskedArray, x: np.ndarray, y: np.ndarray, blur_sigma: float) -> np.ndarray:
    """Interpolate one band. Beside missing data this is normalised convolution, so that nothing bleeds."""

    def sample(layer: np.ndarray, interpolation: int) -> np.ndarray:
        return cv2.remap(layer, x, y, interpolation, borderMode=cv2.BORDER_REPLICATE)

    def antialias(layer: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(layer, (0, 0), blur_sigma) if blur_sigma else layer

    # Cubic weights are negative in places, and would push measured values past their range.
    interpolation = cv2.INTER_LINEAR if band.dtype.kind == "f" else cv2.INTER_CUBIC
    values = band.filled(0)
    if values.dtype not in (np.uint8, np.uint16) or np.ma.is_masked(band):
        fits_float32 = values.itemsize < 4 or values.dtype == np.float32
        values = values.astype(np.float32 if fits_float32 else np.float64)
    values = antialias(values)
    if not np.ma.is_masked(band):
        return sample(values, interpolation)
    validity = antialias((~band.mask).astype(values.dtype))
    has_whole_kernel = cv2.erode((validity > 0.9999).view(np.uint8), np.ones((5, 5)))
    normalised = sample(values, cv2.INTER_LINEAR) / np.maximum(sample(validity, cv2.INTER_LINEAR), 1e-6)
    return np.where(
        sample(has_whole_kernel, cv2.INTER_NEAREST) > 0, sample(values, interpolation), normalised
    )


def resample(image: Image, coordinates: np.ndarray, scale: float, nearest: bool) -> Samples:
    """Sample all bands at (height, width, 2) coordinates, with antialiasing where the image shrinks.

    Args:
        image: The source.
        coordinates: Places in its pixels. They may be NaN, or lie outside it.
        scale: The result's pixels to one of the source's.
        nearest: Take the nearest pixel, and do not interpolate.
    """
    width, height = image.size
    x, y = coordinates[..., 0], coordinates[..., 1]
    is_inside = (x >= -0.5) & (x < width - 0.5) & (y >= -0.5) & (y < height - 0.5)
    pixels = np.full((*is_inside.shape, image.bands), image.nodata or 0, image.dtype)
    if not is_inside.any():
        return Samples(pixels, is_inside)

    step = 1 if nearest else max(1, min(int(1 / scale), width, height))
    blur_sigma = 0.0
    if 1 / (scale * step) > _OPTIONS.min_antialiased_downsampling:
        blur_sigma = ANTIALIAS_SIGMA * math.sqrt((scale * step) ** -2 - 1)
    lowest = [axis.min(where=is_inside, initial=np.inf) for axis in (x, y)]
    highest = [axis.max(where=is_inside, initial=-np.inf) for axis in (x, y)]
    footprint = bounding_window(np.array([lowest, highest]), _OPTIONS.margin_samples * step, (width, height))
    left, top, right, bottom = (edge // step * step for edge in footprint)
    source = image.read(Window(left, top, right, bottom), step)
    origin_x, origin_y = upsampling_matrix(step, left, top)[:2, 2]
    x = np.where(is_inside, (x - origin_x) / step, 0).astype(np.float32)
    y = np.where(is_inside, (y - origin_y) / step, 0).astype(np.float32)
    if nearest or np.ma.is_masked(source):
        rows = np.rint(y).astype(int).clip(0, source.shape[0] - 1)
        columns = np.rint(x).astype(int).clip(0, source.shape[1] - 1)

    has_data = np.zeros_like(is_inside)
    for index in range(image.bands):
        band = source[..., index]
        if nearest:
            values = band.data[rows, columns]
        else:
            values = saturate_cast(_interpolate(band, x, y, blur_sigma), image.dtype, image.nodata)
        is_valid = is_inside
        if np.ma.is_masked(band):
            is_valid = is_inside & ~np.ma.getmaskarray(band)[rows, columns]
        np.copyto(pixels[..., index], values, where=is_valid)
        has_data |= is_valid
    return Samples(pixels, has_data)


def _source_coordinates(inverse: np.ndarray, field: DisplacementField | None, window: Window) -> np.ndarray:
    left, top, right, bottom = window
    x, y = np.arange(left, right, dtype=float), np.arange(top, bottom, dtype=float)
    if field is None and not inverse[2, :2].any():  # an affine matrix is separable, which is quicker
        row_origins = y[:, None] * inverse[:2, 1] + inverse[:2, 2]
        return (x[:, None] * inverse[:2, 0] + row_origins[:, None]) / inverse[2, 2]
    points = np.dstack(np.meshgrid(x, y))
    return transform_points(inverse, points if field is None else points + field.on_grid(x, y))


def tile_windows(size: tuple[int, int]) -> list[Window]:
    """Divide an image of this width and height into tiles, row by row."""
    width, height = size
    side = _OPTIONS.tile_side_pixels
    return [
        Window(left, top, min(width, left + side), min(height, top + side))
        for top in range(0, height, side)
        for left in range(0, width, side)
    ]


def warp_tiles(
    image: Image,
    matrix: np.ndarray,
    field: DisplacementField | None,
    size: tuple[int, int],
    scale: float,
    nearest: bool,
) -> Iterator[Tile]:
    """Warp an image by a matrix and a displacement field onto a grid of this size."""
    inverse = np.linalg.inv(matrix)
    for window in tile_windows(size):
        yield Tile(
            window.left,
            window.top,
            *resample(image, _source_coordinates(inverse, field, window), scale, nearest),
        )
