"""The same piece of the scene from two images, at one resolution, for comparing on the fixed one's grid."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from anyview.media.images import Window
from anyview.registration.geometry.spline import DisplacementField
from anyview.registration.geometry.transforms import (
    image_corners,
    local_scale,
    transform_points,
    upsampling_matrix,
)
from anyview.registration.sampling.windows import ANTIALIAS_SIGMA, bounding_window, sample_grey
from anyview.registration.sampling.working_image import Patch, WorkingImage


@dataclass(frozen=True)
class PatchOptions:
    """How patches are cut. A sample is a pixel of the downsampled patch."""

    margin_samples: int = 24  # round the moving patch, into which a refinement may move
    min_side_samples: int = 8
    min_downsampling: float = 1.2  # a smaller factor is not worth a resampling


_OPTIONS = PatchOptions()


class PatchPair(NamedTuple):
    """A patch of the fixed image, and one of the moving image that covers it."""

    moving: Patch
    fixed: Patch

    def warped(self, matrix: np.ndarray, field: DisplacementField | None = None) -> np.ndarray:
        """Resample the moving patch onto the fixed one's grid, by Lanczos interpolation."""
        to_moving = np.linalg.inv(matrix @ self.moving.to_full)
        if field is None and not to_moving[2, :2].any():  # OpenCV then needs no table of coordinates
            flags, affine = (
                cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP,
                (to_moving @ self.fixed.to_full)[:2] / to_moving[2, 2],
            )
            return cv2.warpAffine(
                self.moving.pixels, affine, self.fixed.pixels.shape[::-1], flags=flags, borderValue=math.nan
            )
        x, y = self.fixed.axes()
        points = np.dstack(np.meshgrid(x, y))
        if field is not None:
            points = points + field.on_grid(x, y)
        return sample_grey(self.moving.pixels, transform_points(to_moving, points), cv2.INTER_LANCZOS4)


class Overlap(NamedTuple):
    """What two images share. All is in the fixed image's pixels."""

    window: Window
    finest_step: float  # that both images resolve

    def step_for(self, samples: float) -> float:
        """Give the step at which the overlap holds at most so many samples."""
        return max(self.finest_step, math.sqrt(self.window.width * self.window.height / samples))


def find_overlap(moving: WorkingImage, fixed: WorkingImage, matrix: np.ndarray) -> Overlap:
    """Bound the moving image's footprint in the fixed one."""
    window = bounding_window(transform_points(matrix, image_corners(moving.size)), 0, fixed.size)
    left, top, right, bottom = window
    centre = np.array([left + right, top + bottom]) / 2
    return Overlap(window, max(1, 1 / local_scale(np.linalg.inv(matrix), centre)))


def _read_patch(image: WorkingImage, window: Window, step: float) -> Patch | None:
    """Read a window at any step: from the overview where that is fine enough, since a large file is slow."""
    if step < image.step:
        whole_step = int(step)
        patch = image.patch(window, whole_step)
    else:
        whole_step = image.step
        left, top, right, bottom = (edge // whole_step for edge in window)
        to_full = upsampling_matrix(whole_step, whole_step * left, whole_step * top)
        patch = Patch(image.overview.pixels[top:bottom, left:right], to_full)
    factor = step / whole_step
    if patch is None or min(patch.pixels.shape) < _OPTIONS.min_side_samples * factor:
        return None
    if factor < _OPTIONS.min_downsampling:
        return patch
    smooth = cv2.GaussianBlur(patch.pixels, (0, 0), ANTIALIAS_SIGMA * math.sqrt(factor**2 - 1))
    size = [int(side / factor) for side in smooth.shape[::-1]]
    to_patch = upsampling_matrix(factor)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    small = cv2.warpAffine(smooth, to_patch[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return Patch(small, patch.to_full @ to_patch)


def read_patch_pair(
    moving: WorkingImage, fixed: WorkingImage, matrix: np.ndarray, window: Window, step: float
) -> PatchPair | None:
    """Read both images over a window of the fixed one, at a step in its pixels, if enough is left."""
    outline = image_corners(window.size) + np.array([window.left, window.top])
    inverse = np.linalg.inv(matrix)
    moving_step = max(1, step * local_scale(inverse, outline.mean(0)))
    margin = _OPTIONS.margin_samples * moving_step
    moving_window = bounding_window(transform_points(inverse, outline), margin, moving.size)
    moving_patch = _read_patch(moving, moving_window, moving_step)
    fixed_patch = _read_patch(fixed, window, step)
    if moving_patch is None or fixed_patch is None:
        return None
    return PatchPair(moving_patch, fixed_patch)
