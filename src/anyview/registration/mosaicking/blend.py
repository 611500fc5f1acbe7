"""Gain compensation, seam finding and feathering.

OpenCV finds the gains and seams on grey thumbnails. They are then applied to every band at full size.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from anyview.media.images import Image, Tile, Window
from anyview.progress import Listener, Meter
from anyview.registration.geometry.transforms import transform_points, upsampling_matrix
from anyview.registration.mosaicking.canvas import Canvas
from anyview.registration.sampling.warp import resample, saturate_cast
from anyview.registration.sampling.windows import bounding_window, pixel_coordinates, sample_grey
from anyview.registration.sampling.working_image import Patch, WorkingImage


@dataclass(frozen=True)
class BlendOptions:
    """How exposure is evened and seams are hidden. A sample is a pixel of a thumbnail."""

    thumbnail_samples: int = 60_000  # of each image
    white_percentile: float = 99.5  # of all thumbnails, which is scaled to `white_level`
    white_level: float = 240.0  # of 255
    gain_iterations: int = 6
    highlight_percentile: float = 98.0  # of each image, which its gain must keep inside the type's range
    feather_samples: float = 2.5
    min_seam_weight: float = 1e-4  # so that an image still fills what the seams gave to none
    min_border_weight: float = 1e-3  # so that an image's very edge is drawn where it is alone
    strip_rows: int = 256  # of the canvas, which are warped at a time


_OPTIONS = BlendOptions()


class _Thumbnail(NamedTuple):
    """An image in grey, warped onto the downsampled canvas."""

    corner: tuple[int, int]  # its left and top there
    grey: np.ndarray  # NaN where it has no data
    mask: np.ndarray  # 255 where it has data


class _Strip(NamedTuple):
    """Some rows of one image, warped onto the canvas."""

    window: Window
    values: np.ndarray  # (height, width, bands), without alpha
    weights: np.ndarray  # (height, width)


def _thumbnail(image: WorkingImage, canvas: Canvas, index: int, step: float) -> _Thumbnail:
    to_canvas = upsampling_matrix(step)
    size = math.ceil(canvas.size[0] / step), math.ceil(canvas.size[1] / step)
    outline = transform_points(np.linalg.inv(to_canvas), canvas.outline(index, image.size))
    window = bounding_window(outline, 1, size)
    in_image = canvas.to_image(index, transform_points(to_canvas, pixel_coordinates(window)))
    in_overview = transform_points(np.linalg.inv(image.overview.to_full), in_image)
    kernel_side = max(1, round(step / canvas.scale / image.step)) | 1
    smooth = cv2.GaussianBlur(image.overview.pixels, (kernel_side, kernel_side), 0)
    grey = sample_grey(smooth, in_overview, cv2.INTER_LINEAR)
    return _Thumbnail((window.left, window.top), grey, np.isfinite(grey) * np.uint8(255))


def _as_three_channels(thumbnails: Sequence[_Thumbnail]) -> list[np.ndarray]:
    """Scale the thumbnails alike to 0 to 255, in the three channels that OpenCV's stitching asks for."""
    samples = np.concatenate([np.abs(one.grey[::3, ::3]).ravel() for one in thumbnails])
    white = np.nanpercentile(samples, _OPTIONS.white_percentile) or 1
    scaled = (np.nan_to_num(one.grey / white * _OPTIONS.white_level).clip(0, 255) for one in thumbnails)
    return [np.dstack([grey, grey, grey]) for grey in scaled]


def _gains(thumbnails: Sequence[_Thumbnail], scaled: Sequence[np.ndarray], dtype: np.dtype) -> np.ndarray:
    """Find a gain for each image that evens the overlaps (Brown and Lowe 2007)."""
    compensator = cv2.detail.GainCompensator(_OPTIONS.gain_iterations)
    images: Any = [one.astype(np.uint8) for one in scaled]  # OpenCV's stubs allow only UMat
    masks: Any = [one.mask for one in thumbnails]
    compensator.feed([one.corner for one in thumbnails], images, masks)
    gains = np.ravel(compensator.getMatGains())
    gains = gains / np.median(gains)
    if dtype.kind in "iu":  # brightening must not burn out what a darker exposure kept
        highlights = gains * [np.nanpercentile(one.grey, _OPTIONS.highlight_percentile) for one in thumbnails]
        gains = gains / max(1, np.nanmax(highlights) / np.iinfo(dtype).max)
    return gains


def _seam_masks(thumbnails: Sequence[_Thumbnail], evened: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Give each image's part of the canvas, between seams that dynamic programming finds."""
    # Seams keep off an image's border, where there would be no room to feather.
    side = 2 * round(_OPTIONS.feather_samples) + 1
    masks: Any = [cv2.UMat(cv2.erode(one.mask, np.ones((side, side)), borderValue=0)) for one in thumbnails]
    images: Any = [one.astype(np.float32) for one in evened]
    found = cv2.detail.DpSeamFinder("COLOR").find(images, [one.corner for one in thumbnails], masks)
    return [mask.get() for mask in found]


def _feathered(thumbnail: _Thumbnail, seam_mask: np.ndarray) -> np.ndarray:
    """Give an image's blending weights, which fall off across its seams and towards its border."""
    feather = _OPTIONS.feather_samples
    to_border = cv2.distanceTransform(np.pad(thumbnail.mask, 1), cv2.DIST_L2, 3)[1:-1, 1:-1] / (2 * feather)
    across_seams = cv2.GaussianBlur((seam_mask > 0).astype(np.float32), (0, 0), feather / 2)
    return (across_seams + _OPTIONS.min_seam_weight) * (to_border.clip(0, 1) + _OPTIONS.min_border_weight)


def _weighted_strips(
    image: Image, canvas: Canvas, index: int, weights: Patch, nearest: bool
) -> Iterator[_Strip]:
    """Warp an image onto the canvas, with its weights, which are zero where it has no data."""
    to_weights = np.linalg.inv(weights.to_full)
    footprint = bounding_window(canvas.outline(index, image.size), 1, canvas.size)
    has_alpha = image.metadata.has_alpha
    for top in range(footprint.top, footprint.bottom, _OPTIONS.strip_rows):
        window = footprint._replace(top=top, bottom=min(footprint.bottom, top + _OPTIONS.strip_rows))
        points = pixel_coordinates(window)
        pixels, has_data = resample(image, canvas.to_image(index, points), canvas.scale, nearest)
        x, y = np.ascontiguousarray(np.moveaxis(transform_points(to_weights, points), 2, 0), np.float32)
        strip_weights = cv2.remap(weights.pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        values = image.masked(pixels)
        if has_alpha:
            strip_weights *= pixels[..., -1] > pixels[..., -1].max() / 2
            values = values[..., np.arange(1, image.bands + 1) % image.length("channel") > 0]
        strip_weights *= has_data & ~np.ma.getmaskarray(values).any(2)
        yield _Strip(window, values.filled(0), strip_weights)


def blend(
    images: Sequence[WorkingImage], canvas: Canvas, like: Image, are_labels: bool, listener: Listener | None
) -> Tile:
    """Draw the images that the canvas places as one weighted mean, with the bands and type of `like`.

    Labels get no gain and no mean: each pixel takes the stored value of the image that weighs most there.
    """
    indices = list(canvas.matrices)
    median_area = np.median([math.prod(images[index].size) for index in indices])
    step = max(1, canvas.scale * math.sqrt(median_area / _OPTIONS.thumbnail_samples))
    thumbnails = [_thumbnail(images[index], canvas, index, step) for index in indices]
    scaled = _as_three_channels(thumbnails)
    gains = np.ones(len(indices)) if are_labels else _gains(thumbnails, scaled, like.dtype)
    seam_masks = _seam_masks(thumbnails, [gain * one for gain, one in zip(gains, scaled, strict=True)])

    width, height = canvas.size
    values = np.zeros((height, width, like.bands), like.dtype if are_labels else np.float32)
    weights = np.zeros((height, width), np.float32)  # their sum, or for labels the greatest
    meter = Meter(listener, "blending", len(indices))
    for index, thumbnail, gain, seam_mask in zip(indices, thumbnails, gains, seam_masks, strict=True):
        image = images[index].original if are_labels else images[index].shown
        left, top = thumbnail.corner
        feathered = Patch(_feathered(thumbnail, seam_mask), upsampling_matrix(step, step * left, step * top))
        for strip in _weighted_strips(image, canvas, index, feathered, nearest=are_labels):
            part = strip.window.slices
            if are_labels:
                np.copyto(values[part], strip.values, where=(strip.weights > weights[part])[..., None])
                weights[part] = np.maximum(weights[part], strip.weights)
            else:
                values[part] += (np.float32(gain) * strip.weights)[..., None] * strip.values
                weights[part] += strip.weights
        meter.advance(1)
    if not are_labels:
        values /= np.maximum(weights, 1e-20)[..., None]
        values = np.dstack(
            [saturate_cast(band, like.dtype, like.nodata) for band in np.moveaxis(values, 2, 0)]
        )
    values[weights == 0] = like.nodata or 0
    return Tile(0, 0, values, weights > 0)
