"""Seams between photos, where they differ least. OpenCV finds them on grey thumbnails."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from anyview.registration.geometry.transforms import transform_points, upsampling_matrix
from anyview.registration.mosaicking.drawing.canvas import Canvas
from anyview.registration.mosaicking.sources import Sources
from anyview.registration.sampling.windows import bounding_window, pixel_coordinates, sample_grey
from anyview.registration.sampling.working_image import Patch, WorkingImage

_THUMBNAIL_SAMPLES = 25_000  # of each image
_WHITE_PERCENTILE = 99.5  # of all thumbnails, which is scaled to `_WHITE_LEVEL`
_WHITE_LEVEL = 240.0  # of 255
_FEATHER_SAMPLES = 2.5
_MIN_SEAM_WEIGHT = 1e-4  # so that an image still fills what the seams gave to none


class _Thumbnail(NamedTuple):
    """An image in grey, warped onto the downsampled canvas."""

    corner: tuple[int, int]  # its left and top there
    grey: np.ndarray  # NaN where it has no data


def _thumbnail(image: WorkingImage, canvas: Canvas, index: int, step: float) -> _Thumbnail:
    to_canvas = upsampling_matrix(step)
    size = math.ceil(canvas.size[0] / step), math.ceil(canvas.size[1] / step)
    window = bounding_window(transform_points(np.linalg.inv(to_canvas), canvas.extent(index)), 1, size)
    in_image = canvas.to_image(index, transform_points(to_canvas, pixel_coordinates(window)))
    in_overview = transform_points(np.linalg.inv(image.overview.to_full), in_image)
    kernel_side = max(1, round(step / image.step)) | 1
    smooth = cv2.GaussianBlur(image.overview.pixels, (kernel_side, kernel_side), 0)
    return _Thumbnail((window.left, window.top), sample_grey(smooth, in_overview, cv2.INTER_LINEAR))


def _seam_masks(thumbnails: Sequence[_Thumbnail]) -> list[np.ndarray]:
    """Give each image's part of the canvas, between seams that dynamic programming finds."""
    samples = np.concatenate([np.abs(one.grey[::3, ::3]).ravel() for one in thumbnails])
    white = np.nanpercentile(samples, _WHITE_PERCENTILE) or 1
    scaled = (
        np.nan_to_num(one.grey / white * _WHITE_LEVEL).clip(0, 255).astype(np.float32) for one in thumbnails
    )
    # Seams keep off an image's border, where there would be no room to feather.
    square = np.ones((2 * round(_FEATHER_SAMPLES) + 1,) * 2)
    masks: Any = [
        cv2.UMat(cv2.erode(np.isfinite(one.grey) * np.uint8(255), square, borderValue=0))
        for one in thumbnails
    ]
    images: Any = [np.dstack([grey, grey, grey]) for grey in scaled]  # OpenCV's stubs allow only UMat
    found = cv2.detail.DpSeamFinder("COLOR").find(images, [one.corner for one in thumbnails], masks)
    return [mask.get() for mask in found]


def seam_weights(sources: Sources, canvas: Canvas, gains: Mapping[int, float]) -> dict[int, Patch]:
    """Give each image's weights on the canvas, which fall off across its seams."""
    median_area = np.median([math.prod(sources.sizes[index]) for index in canvas.matrices])
    step = max(1, math.sqrt(median_area / _THUMBNAIL_SAMPLES))
    thumbnails = []
    for index in canvas.matrices:
        corner, grey = _thumbnail(sources.working(index), canvas, index, step)
        thumbnails.append(_Thumbnail(corner, grey * gains.get(index, 1)))
    weights = {}
    for index, (corner, _), mask in zip(canvas.matrices, thumbnails, _seam_masks(thumbnails), strict=True):
        across = (
            cv2.GaussianBlur((mask > 0).astype(np.float32), (0, 0), _FEATHER_SAMPLES / 2) + _MIN_SEAM_WEIGHT
        )
        weights[index] = Patch(across, upsampling_matrix(step, step * corner[0], step * corner[1]))
    return weights
