"""Rectangles of pixels, and reading them at a coarser step."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

_NATIVE_TYPES = (np.uint8, np.uint16, np.int16, np.float32, np.float64)
_MIN_VALID_SHARE = 0.5  # of the pixels behind a coarser one


class Window(NamedTuple):
    """A rectangle of whole pixels. Its `right` and `bottom` lie just outside it, as a slice's end does.

    Examples:
        >>> Window(left=10, top=0, right=110, bottom=50).size
        (100, 50)
    """

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rows and the columns, to index an array with."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def intersection(self, other: "Window") -> "Window":
        """What the two share. Its width or height is not above zero if they share nothing."""
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Window(left, top, min(self.right, other.right), min(self.bottom, other.bottom))

    def relative_to(self, other: "Window") -> "Window":
        """The same rectangle, counted from the other's top-left pixel."""
        x, y = other.left, other.top
        return Window(self.left - x, self.top - y, self.right - x, self.bottom - y)


class Tile(NamedTuple):
    """One part of an image that is being made."""

    left: int
    top: int
    pixels: np.ndarray  # (h, w, bands)
    covered: np.ndarray  # (h, w) bool: where it has data

    @property
    def window(self) -> Window:
        return Window(self.left, self.top, self.left + self.pixels.shape[1], self.top + len(self.pixels))


def assembled(tiles: Iterable[Tile], size: tuple[int, int], bands: int, dtype: np.dtype) -> np.ndarray:
    """The (H, W, bands) array that the tiles fill."""
    pixels = np.zeros((size[1], size[0], bands), dtype)
    for tile in tiles:
        pixels[tile.window.slices] = tile.pixels
    return pixels


def resamplable(pixels: np.ndarray) -> np.ndarray:
    """The same values in a type that OpenCV can resize and warp."""
    return pixels if pixels.dtype in _NATIVE_TYPES else pixels.astype(np.float32)


def block_means(pixels: np.ma.MaskedArray, step: int) -> np.ma.MaskedArray:
    """The mean of the valid values in each block of `step` by `step` pixels of an (h, w, bands) array."""
    size = pixels.shape[1] // step, pixels.shape[0] // step

    def means(layers: np.ndarray) -> np.ndarray:
        bands = (resamplable(layers[..., band]) for band in range(layers.shape[2]))
        return np.dstack([cv2.resize(band, size, interpolation=cv2.INTER_AREA) for band in bands])

    if not np.ma.is_masked(pixels):
        return np.ma.MaskedArray(means(pixels.data))
    return _normalised(means(pixels.filled(0).astype(float)), means(~np.ma.getmaskarray(pixels)))


def interpolated(pixels: np.ma.MaskedArray, x: np.ndarray, y: np.ndarray) -> np.ma.MaskedArray:
    """Bilinear samples of the valid values of an (h, w, bands) array, at these columns and rows."""

    def sampled(layers: np.ndarray) -> np.ndarray:
        for axis, places in enumerate((y, x)):
            places = places.clip(0, layers.shape[axis] - 1)
            share = (places % 1).astype(np.float32).reshape(-1, *[1] * (2 - axis))
            before, after = (
                layers.take(rounded(places).astype(int), axis) for rounded in (np.floor, np.ceil)
            )
            layers = before * (1 - share) + after * share
        return layers

    if not np.ma.is_masked(pixels):
        return np.ma.MaskedArray(sampled(pixels.data))
    return _normalised(sampled(pixels.filled(0)), sampled(~np.ma.getmaskarray(pixels)))


def _normalised(sums: np.ndarray, valid_share: np.ndarray) -> np.ma.MaskedArray:
    return np.ma.MaskedArray(sums / np.maximum(valid_share, _MIN_VALID_SHARE), valid_share < _MIN_VALID_SHARE)
