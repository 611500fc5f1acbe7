"""Bands of pixels that are read a window at a time, and where they lie in the world."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import numpy as np

from anyview.media.images.windows import resamplable

Window = tuple[int, int, int, int]  # left, top, right and bottom; the last two lie just outside


class Grid(NamedTuple):
    """All that a warped picture takes from the fixed one."""

    size: tuple[int, int]
    crs: str | None = None  # as WKT
    geotransform: tuple[float, ...] | None = None  # in GDAL's order
    pixel_size: tuple[float, float] | None = None  # micrometres


class Tile(NamedTuple):
    left: int
    top: int
    pixels: np.ndarray  # (h, w, bands)
    covered: np.ndarray  # (h, w) bool


@dataclass(kw_only=True)
class Raster:
    name: str
    grid: Grid
    bands: int
    dtype: np.dtype
    is_colour: bool = False  # whether the first three bands are red, green and blue
    has_alpha: bool = False  # as the last
    nodata: float | None = None
    palette: list[int] | None = None  # for a single band of indices
    pages: dict[str, Any] = field(default_factory=dict)  # how a TIFF spreads the bands over its pages
    warnings: list[str] = field(default_factory=list)

    def read(self, window: Window, step: int = 1) -> np.ma.MaskedArray:
        """(h, w, bands), missing data masked. With a `step`, the means of that many pixels each way, of
        which the window must hold whole numbers."""
        raise NotImplementedError

    @property
    def whole(self) -> Window:
        return 0, 0, *self.grid.size

    def masked(self, pixels: np.ndarray) -> np.ma.MaskedArray:
        missing: Any = np.ma.nomask
        if pixels.dtype.kind == "f":  # NaN, or the most negative float
            missing = ~(np.abs(pixels) < min(1e38, float(np.finfo(pixels.dtype).max)))
        if self.nodata is not None:
            missing = missing | (pixels == self.nodata)
        return np.ma.MaskedArray(pixels, missing)


@dataclass(kw_only=True)
class ArrayRaster(Raster):
    pixels: np.ndarray

    def read(self, window: Window, step: int = 1) -> np.ma.MaskedArray:
        left, top, right, bottom = window
        return shrunk(self.masked(self.pixels[top:bottom, left:right]), step)


def shrunk(pixels: np.ma.MaskedArray, step: int) -> np.ma.MaskedArray:
    if step == 1:
        return pixels
    size, count = (pixels.shape[1] // step, pixels.shape[0] // step), pixels.shape[2]

    def means(layers: np.ndarray) -> np.ndarray:
        small = (
            cv2.resize(resamplable(layers[..., band]), size, interpolation=cv2.INTER_AREA)
            for band in range(count)
        )
        return np.dstack(list(small))

    if not np.ma.is_masked(pixels):
        return np.ma.MaskedArray(means(pixels.data))
    share = means(~np.ma.getmaskarray(pixels))
    return np.ma.MaskedArray(means(pixels.filled(0).astype(float)) / np.maximum(share, 0.5), share < 0.5)


def assembled(tiles: Any, size: tuple[int, int], like: Raster) -> np.ndarray:
    pixels = np.empty((size[1], size[0], like.bands), like.dtype)
    for left, top, part, _ in tiles:
        pixels[top : top + len(part), left : left + part.shape[1]] = part
    return pixels
