"""A raster as the one grey picture that is matched, at any window and fineness."""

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
from anyview.registration.stars import find_stars
from anyview.registration.transforms import scaling

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Patch(NamedTuple):
    pixels: np.ndarray  # (h, w) float32; NaN where there is no data
    to_full: np.ndarray  # 3x3, to the raster's pixels


def check_band(band: int | None, *rasters: Raster) -> None:
    most = max(raster.bands for raster in rasters)
    if band is not None and not (isinstance(band, Integral) and 1 <= band <= most):
        raise AnyviewError(f"band must be from 1 to {most}, not {band!r}")


class Subject:
    def __init__(self, raster: Raster, band: int | None, describer: Describer) -> None:
        self.raster, self.size, self.describer = raster, raster.grid.size, describer
        count, self.weights = raster.bands - raster.has_alpha, np.zeros(raster.bands, np.float32)
        if band is not None and band <= raster.bands:
            self.weights[band - 1] = 1
        elif raster.is_colour:
            self.weights[:3] = _LUMA
        else:  # a fourth band is often infrared, whose contrast would cancel that of the others
            used = count if raster.pages else min(count, 3)
            self.weights[:used] = 1 / used
        self.step = max(1, min(int(math.sqrt(math.prod(self.size) / WORKING_PIXELS)), *self.size))

    def patch(self, window: Window, step: int) -> Patch | None:
        """Of as much of the window as lies inside, if any does."""
        left, top = max(0, window[0]), max(0, window[1])
        width, height = (min(window[2 + n], self.size[n]) - start for n, start in enumerate((left, top)))
        if min(width, height) < step:
            return None
        bands = self.raster.read((left, top, left + width // step * step, top + height // step * step), step)
        grey = np.zeros(bands.shape[:2], np.float32)
        for band in np.flatnonzero(self.weights):
            grey += self.weights[band] * np.where(bands[..., band].mask, np.nan, bands.data[..., band])
        if self.raster.has_alpha:
            grey[bands.data[..., -1] <= bands.data[..., -1].max() / 2] = np.nan
        if self.raster.palette:
            colours = np.reshape(self.raster.palette, (-1, 3)).astype(np.float32) @ _LUMA
            grey = np.where(np.isnan(grey), grey, colours[bands.data[..., 0].astype(int)])
        return Patch(grey, scaling(step, left, top))

    @cached_property
    def overview(self) -> Patch:
        patch = self.patch(self.raster.whole, self.step)
        assert patch is not None  # the step is no longer than a side
        return patch

    def features_of(self, patch: Patch) -> LazyFeatures:
        pixels = patch.pixels
        if self.raster.dtype == np.uint8:  # as `match` reads it: not stretched
            pixels = np.dstack([np.rint(np.nan_to_num(pixels)), 255 * np.isfinite(pixels)]).astype(np.uint8)
        return LazyFeatures(read_grey(pixels, WORKING_PIXELS), self.describer)

    @cached_property
    def features(self) -> LazyFeatures:
        return self.features_of(self.overview)

    def lighten(self) -> None:
        """Drop what matching can compute again, for when many are held."""
        if "features" in vars(self):
            vars(self)["features"] = self.features.light()

    @cached_property
    def stars(self) -> np.ndarray:
        """(N, 2) in the overview, brightest first; none unless it shows points on a plain ground."""
        return find_stars(self.overview.pixels)
