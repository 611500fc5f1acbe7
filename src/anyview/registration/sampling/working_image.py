"""The one grey band by which an image is registered, at any window and resolution."""

import math
from functools import cached_property
from numbers import Integral
from typing import NamedTuple

import numpy as np

from anyview.errors import AnyviewError
from anyview.matching.features.describer import Describer
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.options import WORKING_PIXELS
from anyview.media.images import read_grey
from anyview.media.images.raster import Raster, Window
from anyview.registration.geometry.transforms import upsampling_matrix
from anyview.registration.sampling.star_detection import detect_stars

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Patch(NamedTuple):
    """A window of a grey image, perhaps downsampled."""

    pixels: np.ndarray  # (height, width) float32, and NaN where there is no data
    to_full: np.ndarray  # the affine matrix from its pixels to the whole image's

    @property
    def step(self) -> float:
        """The side of one of its samples, in the whole image's pixels."""
        return self.to_full[0, 0]

    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the x of its columns and the y of its rows, in the whole image."""
        height, width = self.pixels.shape
        left, top = self.to_full[:2, 2]
        return left + self.step * np.arange(width), top + self.step * np.arange(height)


def check_band(band: int | None, *rasters: Raster) -> None:
    """Refuse a band's number that none of the images has."""
    count = max(raster.bands for raster in rasters)
    if band is not None and not (isinstance(band, Integral) and 1 <= band <= count):
        raise AnyviewError(f"band must be from 1 to {count}, not {band!r}")


def _grey_weights(raster: Raster, band: int | None) -> np.ndarray:
    weights = np.zeros(raster.bands, np.float32)
    if band is not None and band <= raster.bands:
        weights[band - 1] = 1
    elif raster.is_colour:
        weights[:3] = _LUMA
    else:
        count = raster.bands - raster.has_alpha
        if not raster.pages:  # a fourth band is often infrared, whose contrast would cancel the others'
            count = min(count, 3)
        weights[:count] = 1 / count
    return weights


class WorkingImage:
    """An image in grey, with the overview, keypoints and stars that are computed from it once.

    Attributes:
        raster: All of its bands.
        size: Its width and height.
        step: The factor by which the overview is downsampled.
    """

    def __init__(self, raster: Raster, band: int | None, describer: Describer) -> None:
        self.raster = raster
        self.size = raster.grid.size
        self.describer = describer
        self.step = max(1, min(int(math.sqrt(math.prod(self.size) / WORKING_PIXELS)), *self.size))
        self._weights = _grey_weights(raster, band)

    def patch(self, window: Window, step: int) -> Patch | None:
        """Read the part of a window that lies inside the image, if any does, downsampled by `step`."""
        left, top, right, bottom = window
        left, top = max(0, left), max(0, top)
        width, height = min(right, self.size[0]) - left, min(bottom, self.size[1]) - top
        if min(width, height) < step:
            return None
        bands = self.raster.read((left, top, left + width // step * step, top + height // step * step), step)
        grey = np.zeros(bands.shape[:2], np.float32)
        for band in np.flatnonzero(self._weights):
            grey += self._weights[band] * np.where(bands[..., band].mask, np.nan, bands.data[..., band])
        if self.raster.has_alpha:
            grey[bands.data[..., -1] <= bands.data[..., -1].max() / 2] = np.nan
        if self.raster.palette:
            colours = np.reshape(self.raster.palette, (-1, 3)).astype(np.float32) @ _LUMA
            grey = np.where(np.isnan(grey), grey, colours[bands.data[..., 0].astype(int)])
        return Patch(grey, upsampling_matrix(step, left, top))

    @cached_property
    def overview(self) -> Patch:
        """The whole image, at about the matcher's working size."""
        patch = self.patch(self.raster.whole, self.step)
        assert patch is not None  # the step is no longer than a side
        return patch

    def features_of(self, patch: Patch) -> LazyFeatures:
        """Prepare the keypoints and descriptors of a patch of this image."""
        pixels = patch.pixels
        if self.raster.dtype == np.uint8:  # as `match` reads it: not stretched
            pixels = np.dstack([np.rint(np.nan_to_num(pixels)), 255 * np.isfinite(pixels)]).astype(np.uint8)
        return LazyFeatures(read_grey(pixels, WORKING_PIXELS), self.describer)

    @cached_property
    def features(self) -> LazyFeatures:
        """The overview's keypoints and descriptors."""
        return self.features_of(self.overview)

    def release_pyramids(self) -> None:
        """Free what matching can compute again, for when many images are held at once."""
        if "features" in vars(self):
            self.features = self.features.light()

    @cached_property
    def stars(self) -> np.ndarray:
        """The (N, 2) stars in the overview's pixels, brightest first."""
        return detect_stars(self.overview.pixels)
