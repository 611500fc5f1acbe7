"""An image's first plane in the three forms that matching needs: whole, grey, and for the eye."""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from anyview.media.images.hot_pixels import cleaned_sky
from anyview.media.images.opening import ImageSource, open_first_plane
from anyview.media.images.windows import resamplable

_OUTLIER_PERCENT = 0.1
_STROKE_PIXELS = 9  # a narrower stroke holds no keypoint of its own
_MAX_SOLID_INK = 0.1  # of a drawing's ink lies deeper inside a shape than such a stroke allows
_LIGHT_INK = 0.7  # of white
_MAX_WORKING_SIDE = 32_000  # pixels; OpenCV resamples no longer image


class GreyImage(NamedTuple):
    pixels: np.ndarray  # (h, w) float32, about 0 to 1; perhaps smaller than `size`
    opaque: np.ndarray | None  # (h, w) bool; None when all of it is
    size: tuple[int, int]  # width and height at full size

    @property
    def enlargement(self) -> np.ndarray:
        return np.array(self.size) / self.pixels.shape[::-1]

    @property
    def mean_enlargement(self) -> float:
        return float(self.enlargement.prod() ** 0.5)

    @property
    def to_full_size(self) -> np.ndarray:
        """3x3. Resizing keeps the image's outer edges in place, half a pixel outside (0, 0)."""
        x, y = self.enlargement
        return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])

    def full_size(self, points: np.ndarray) -> np.ndarray:
        return ((points + 0.5) * self.enlargement - 0.5).astype(np.float32)

    def working_size(self, points: np.ndarray) -> np.ndarray:
        return ((points + 0.5) / self.enlargement - 0.5).astype(np.float32)

    def flipped(self, points: np.ndarray) -> np.ndarray:
        """Where (N, 2) points go when the image is mirrored left to right."""
        return np.column_stack([self.pixels.shape[1] - 1 - points[:, 0], points[:, 1]])

    def shows(self, points: np.ndarray) -> np.ndarray:
        """Which points lie on the opaque part, and not at the very edge."""
        height, width = self.pixels.shape
        inside: np.ndarray = np.all((points > 2) & (points < (width - 3, height - 3)), axis=1)
        if self.opaque is not None:
            x, y = np.rint(points[inside]).astype(int).T
            inside[inside] = self.opaque[y, x]
        return inside


class Preview(NamedTuple):
    pixels: np.ndarray  # (h, w, 3) uint8
    size: tuple[int, int]


def read_pixels(source: ImageSource) -> np.ndarray:
    """(H, W, C) of the first plane, at full size and its own depth: grey or RGB, then alpha if it has any.

    Missing data is transparent.
    """
    image = open_first_plane(source)
    if image.metadata.tiff.display_table:
        image = replace(image, metadata=replace(image.metadata, palette=image.metadata.tiff.display_table))
    image = image.shown()
    values, has_data = image.read_values(), image.source.read_mask(image.whole)
    bands, alpha = (values[..., :-1], values[..., -1]) if image.metadata.has_alpha else (values, None)
    if image.metadata.nodata is not None:
        is_stated = (bands != image.metadata.nodata).any(2)
        has_data = is_stated if has_data is None else has_data & is_stated
    colour = bands[..., : 3 if bands.shape[2] >= 3 else 1]
    if has_data is not None and not has_data.all():
        opaque = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
        alpha = np.where(has_data, values.dtype.type(opaque) if alpha is None else alpha, 0)
    elif colour.shape == bands.shape:
        return np.ascontiguousarray(values)
    return np.ascontiguousarray(colour if alpha is None else np.dstack([colour, alpha]))


def paper_level(colour: np.ndarray, alpha: np.ndarray) -> float | None:
    """Tell a drawing on a transparent ground, whose detail lies in its alpha, from an image with a mask.

    A drawing has one colour, or is made of strokes too thin to hold a keypoint.

    Args:
        colour: (H, W, C) values.
        alpha: (H, W) opacities.

    Returns:
        The value to print the drawing on: white or, if its ink is light, black. None if it is no drawing.
    """
    is_ink = alpha > np.nanmax(alpha) / 2
    if is_ink.all() or not is_ink.any():
        return None
    ink, deep = colour[is_ink], cv2.erode(is_ink.view(np.uint8), np.ones((_STROKE_PIXELS,) * 2, np.uint8))
    if cv2.countNonZero(deep) > _MAX_SOLID_INK * len(ink) and (ink != ink[0]).any():
        return None
    white = 1 if colour.dtype.kind == "f" else np.iinfo(colour.dtype).max
    return 0 if ink.mean() > _LIGHT_INK * white else white


def _split_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The colour channels, and where they count: finite, and over half as opaque as the most opaque."""
    opaque = None
    if pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
        if (paper := paper_level(pixels, alpha)) is None:
            opaque = alpha > np.nanmax(alpha) / 2
        else:
            cover = (alpha / np.float32(np.nanmax(alpha)))[..., None]
            pixels = (paper + cover * (pixels - np.float32(paper))).astype(pixels.dtype)
    if pixels.dtype.kind == "f":
        # Rasters mark missing data with NaN, or with the most negative float.
        finite = (np.abs(pixels) < 1e38).all(2)
        opaque = finite if opaque is None else opaque & finite
    return pixels, None if opaque is None or opaque.all() else opaque


def _shrunk(
    colour: np.ndarray, opaque: np.ndarray | None, factor: float
) -> tuple[np.ndarray, np.ndarray | None]:
    """Smaller by `factor`, as float32 of about 0 to 1, with what is not opaque set to mid-grey."""
    height, width = colour.shape[:2]
    if opaque is not None:
        colour = np.where(opaque[..., None], colour, 0)
    coverage: np.ndarray | None = None if opaque is None else opaque.view(np.uint8) * np.uint8(255)
    if factor > 1:
        size = (max(1, round(width / factor)), max(1, round(height / factor)))
        colour = np.atleast_3d(cv2.resize(colour, size, interpolation=cv2.INTER_AREA))
        coverage = None if coverage is None else cv2.resize(coverage, size, interpolation=cv2.INTER_AREA)
    opaque = None if coverage is None else coverage == 255
    if colour.dtype == np.uint8:
        colour = colour * np.float32(1 / 255)
    else:
        colour = _stretched(colour, colour if opaque is None else colour[opaque])
    if opaque is not None:
        colour[~opaque] = 0.5
    return colour, opaque


def _stretched(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Deep images use any part of their range, and a few hot pixels must not set the contrast."""
    if not valid.size:
        return np.zeros(values.shape, np.float32)
    low, high = np.percentile(valid, [_OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT]).tolist()
    if high == low:
        low, high = float(valid.min()), float(valid.max())
    return np.clip((values - low) / (high - low or 1), -0.5, 1.5).astype(np.float32)


def read_grey(source: ImageSource, max_pixels: int) -> GreyImage:
    colour, opaque = _split_alpha(resamplable(read_pixels(source)))
    height, width = colour.shape[:2]
    if colour.shape[2] == 3:
        if colour.dtype not in (np.uint8, np.uint16):
            colour = colour.astype(np.float32, copy=False)
        colour = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)[..., None]
    if opaque is None:
        colour = cleaned_sky(colour[..., 0])[..., None]
    factor = max(math.sqrt(width * height / max_pixels), max(width, height) / _MAX_WORKING_SIDE)
    grey, opaque = _shrunk(colour, opaque, factor)
    return GreyImage(grey[..., 0], opaque, (width, height))


def shrunk_grey(image: GreyImage, factor: float) -> GreyImage:
    """Smaller by `factor`; its full size is the given image's working size."""
    height, width = image.pixels.shape
    grey, opaque = _shrunk(image.pixels[..., None], image.opaque, factor)
    return GreyImage(grey[..., 0], opaque, (width, height))


def read_preview(source: ImageSource, max_side: int) -> Preview:
    colour, opaque = _split_alpha(resamplable(read_pixels(source)))
    height, width = colour.shape[:2]
    if colour.dtype == np.uint8 and opaque is None and max(width, height) <= max_side:
        eight_bit = colour.copy()  # which may be the caller's own array
    else:
        colour, _ = _shrunk(colour, opaque, max(width, height) / max_side)
        eight_bit = np.rint(np.clip(colour, 0, 1) * 255).astype(np.uint8)
    return Preview(eight_bit if eight_bit.shape[2] == 3 else eight_bit.repeat(3, 2), (width, height))
