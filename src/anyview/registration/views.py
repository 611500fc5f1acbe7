"""The same piece of two rasters, at one fineness, for comparing on the fixed one's grid."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from anyview.media.images.raster import Window
from anyview.registration.field import Field
from anyview.registration.subject import Patch, Subject
from anyview.registration.transforms import apply, corners, scaling, zoom_at

_SLACK = 24  # samples round a window, into which the fit may move


class View(NamedTuple):
    moving: Patch
    fixed: Patch

    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """The x of its columns and the y of its rows, in the fixed raster."""
        (step, _, left), (_, _, top), _ = self.fixed.to_full
        return left + step * np.arange(self.fixed.pixels.shape[1]), top + step * np.arange(
            len(self.fixed.pixels)
        )

    def warped(self, matrix: np.ndarray, field: Field | None = None) -> np.ndarray:
        back, (x, y) = np.linalg.inv(matrix @ self.moving.to_full), self.places()
        points = np.dstack(np.meshgrid(x, y)) + (0 if field is None else field.dense(x, y))
        where = np.nan_to_num(apply(back, points), nan=-9).clip(-9, 3e4).astype(np.float32)
        return cv2.remap(
            self.moving.pixels, where[..., 0], where[..., 1], cv2.INTER_LANCZOS4, borderValue=math.nan
        )


def bounds(points: np.ndarray, margin: float, size: tuple[int, int]) -> Window:
    """Round these points, inside a picture. One that is past the horizon could be anywhere."""
    if not np.isfinite(points).all():
        return 0, 0, *size
    low, high = (
        np.floor(points.min(0) - margin).clip(0, size),
        np.ceil(points.max(0) + margin + 1).clip(0, size),
    )
    return int(low[0]), int(low[1]), int(high[0]), int(high[1])


def _patch(subject: Subject, window: Window, step: float) -> Patch | None:
    """From the overview where that is fine enough, since a large raster is slow to read."""
    if step < subject.step:
        patch, done = subject.patch(window, int(step)), int(step)
    else:
        done = subject.step
        left, top, right, bottom = (edge // done for edge in window)
        patch = Patch(subject.overview.pixels[top:bottom, left:right], scaling(done, done * left, done * top))
    if patch is None or min(patch.pixels.shape) < 8 * step / done:
        return None
    if (rest := step / done) < 1.2:
        return patch
    smooth = cv2.GaussianBlur(patch.pixels, (0, 0), 0.45 * math.sqrt(rest**2 - 1))
    size = [int(side / rest) for side in smooth.shape[::-1]]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    small = cv2.warpAffine(smooth, scaling(rest)[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return Patch(small, patch.to_full @ scaling(rest))


def view(moving: Subject, fixed: Subject, matrix: np.ndarray, window: Window, step: float) -> View | None:
    """`window` and `step` are in the fixed raster's pixels."""
    back, outline = (
        np.linalg.inv(matrix),
        corners((window[2] - window[0], window[3] - window[1])) + window[:2],
    )
    own_step = max(1, step * zoom_at(back, outline.mean(0)))
    patches = (
        _patch(moving, bounds(apply(back, outline), _SLACK * own_step, moving.size), own_step),
        _patch(fixed, window, step),
    )
    return None if patches[0] is None or patches[1] is None else View(patches[0], patches[1])


def overlap(
    moving: Subject, fixed: Subject, matrix: np.ndarray, samples: float
) -> tuple[Window, float, float]:
    """Their shared window, the step that gives it so many samples, and the finest that both resolve."""
    window = left, top, right, bottom = bounds(apply(matrix, corners(moving.size)), 0, fixed.size)
    finest = max(1, 1 / zoom_at(np.linalg.inv(matrix), np.array([left + right, top + bottom]) / 2))
    return window, max(finest, math.sqrt((right - left) * (bottom - top) / samples)), finest
