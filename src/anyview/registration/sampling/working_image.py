"""The one grey band by which an image is registered, at any window and resolution."""

import copy
import math
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import NamedTuple

import cv2
import numpy as np

from anyview.errors import AnyviewError
from anyview.matching.extraction import Features, open_features
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.network.describer import Describer
from anyview.matching.options import WORKING_PIXELS
from anyview.media.images import Image, Window, paper_level, read_grey
from anyview.media.images.masks import Mask
from anyview.registration.geometry.transforms import upsampling_matrix
from anyview.registration.sampling.star_detection import StarField, detect_stars

_GLANCE_SAMPLES = 16  # along the shorter side, which tell the range of the values
_MAX_OFFSET_PER_RANGE = 1000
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


def check_band(band: int | None, *images: Image) -> None:
    """Refuse a band's number that none of the images has."""
    count = max(image.shown().bands for image in images)
    if band is not None and not (isinstance(band, Integral) and 1 <= band <= count):
        raise AnyviewError(f"band must be from 1 to {count}, not {band!r}")


def _grey_weights(image: Image, band: int | None) -> np.ndarray:
    """Give each band's weight in the grey image."""
    about, channels = image.metadata, image.length("channel")
    weights = np.zeros(image.bands, np.float32)
    if band is not None and band <= image.bands:
        weights[band - 1] = 1
    elif about.is_colour:
        weights[:3] = _LUMA
    else:
        used = np.flatnonzero(np.arange(image.bands) % channels < channels - about.has_alpha)
        is_from_microscope = about.tiff.dialect or image.bands > (about.tiff.samples or channels)
        if not is_from_microscope:  # a fourth band is often infrared, whose contrast would cancel the others'
            used = used[:3]
        weights[used] = 1 / len(used)
    return weights


class WorkingImage:
    """An image in grey, with the overview, keypoints and stars that are computed from it once.

    Attributes:
        original: All of its bands, as they are stored.
        shown: The same as a viewer shows them, with colours in place of a palette's indices.
        size: Its width and height.
        step: The factor by which the overview is downsampled.
        features_to_full: The affine matrix from the full-size pixels of `features` to its own.
    """

    def __init__(
        self, image: Image, band: int | None, describer: Describer, mask: Mask | None = None
    ) -> None:
        if (positions := image.length("position")) > 1:
            raise AnyviewError(
                f"{image.name}: holds {positions} stage positions, which no one transform can align; "
                "give one position at a time"
            )
        if mask is not None:
            mask.check_size(image.size)
        self.original, self._mask = image, mask
        self.shown = image.shown()
        self.size = image.size
        self.describer = describer
        self.step = max(1, min(int(math.sqrt(math.prod(self.size) / WORKING_PIXELS)), *self.size))
        self._weights = _grey_weights(self.shown, band)
        self.features_to_full = upsampling_matrix(self.step)

    @classmethod
    def from_features(cls, features: Features, describer: Describer) -> "WorkingImage":
        """The grey image that `features` keep, with their keypoints, which are not described again."""
        described = open_features(features, describer)
        pixels, opaque, size = described.image
        known = pixels if opaque is None else np.where(opaque, pixels, np.float32(np.nan))
        grey = Image.from_array(cv2.resize(known, size), ("y", "x"), name="the features")
        image = cls(grey, None, described.describer)
        image.features, image.features_to_full = described, np.eye(3)
        return image

    def patch(self, window: Window, step: int) -> Patch | None:
        """Read the part of a window that lies inside the image, if any does, downsampled by `step`."""
        window = window.intersection(self.shown.whole)
        if min(window.size) < step:
            return None
        bands = self.shown.read(window, step)
        grey, missing = np.zeros(bands.shape[:2], np.float32), np.ma.getmaskarray(bands)
        for band in np.flatnonzero(self._weights):
            values = bands.data[..., band] - self._offset if self._offset else bands.data[..., band]
            grey += self._weights[band] * values
            grey[missing[..., band]] = np.nan
        if self._mask is not None:
            height, width = bands.shape[:2]
            part = window._replace(right=window.left + step * width, bottom=window.top + step * height)
            grey[~self._mask.shrunk((width, height), part.slices)] = np.nan
        if self.shown.metadata.has_alpha:
            alpha = bands.data[..., -1]
            if self._paper is None:
                grey[alpha <= alpha.max() / 2] = np.nan
            else:
                grey = self._paper + (grey - self._paper) * (alpha / np.float32(alpha.max() or 1))
        return Patch(grey, upsampling_matrix(step, window.left, window.top))

    @cached_property
    def _offset(self) -> float:
        """What is taken off values that float32 could not tell apart, since they vary little about it."""
        if self.shown.dtype.itemsize < 8:
            return 0.0
        values = self.shown.read(self.shown.whole, max(1, min(self.size) // _GLANCE_SAMPLES)).compressed()
        low, high = (float(values.min()), float(values.max())) if values.size else (0, 0)
        return low if abs(low) > _MAX_OFFSET_PER_RANGE * (high - low) else 0.0

    @cached_property
    def _paper(self) -> float | None:
        """The value that a drawing on a transparent ground is printed on, or None for any other image."""
        bands = self.shown.read(self.shown.whole, self.step).data.astype(self.shown.dtype)
        return paper_level(bands[..., :-1], bands[..., -1])

    @cached_property
    def overview(self) -> Patch:
        """The whole image, at about the matcher's working size."""
        patch = self.patch(self.original.whole, self.step)
        assert patch is not None  # the step is no longer than a side
        return patch

    def features_of(self, patch: Patch) -> LazyFeatures:
        """Prepare the keypoints and descriptors of a patch of this image."""
        pixels = patch.pixels
        if self.shown.dtype == np.uint8:  # as `match` reads it: not stretched
            pixels = np.dstack([np.rint(np.nan_to_num(pixels)), 255 * np.isfinite(pixels)]).astype(np.uint8)
        return LazyFeatures(read_grey(pixels, WORKING_PIXELS), self.describer)

    @cached_property
    def features(self) -> LazyFeatures:
        """The overview's keypoints and descriptors."""
        return self.features_of(self.overview)

    def described(self, keypoints: int) -> "WorkingImage":
        """A copy for holding many at once: with so many keypoints described, and no bands in memory."""
        self.features.strongest(keypoints)
        self.release_pyramids()
        light = copy.copy(self)
        light.original = replace(self.original)
        light.shown = light.original.shown()
        return light

    def release_pyramids(self) -> None:
        """Free what matching can compute again, for when many images are held at once."""
        if "features" in vars(self):
            self.features = self.features.light()

    @cached_property
    def sky(self) -> StarField:
        return detect_stars(self.overview.pixels)

    @property
    def stars(self) -> np.ndarray:
        """The (N, 2) stars in the overview's pixels, brightest first."""
        return self.sky.stars
