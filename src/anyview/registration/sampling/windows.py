"""Rectangles of an image, and the coordinates at which to sample it."""

import math

import cv2
import numpy as np

from anyview.media.images import Window

_BEFORE_IMAGE = -9  # a coordinate that no interpolation kernel reaches from
_PAST_IMAGE = 3e4  # cv2.remap holds coordinates in 16 bits
ANTIALIAS_SIGMA = 0.45  # the blur that a sampled image is taken to have, in its own pixels


def bounding_window(points: np.ndarray, margin: float, size: tuple[int, int]) -> Window:
    """Bound (N, 2) points, with a margin, inside an image. A point past the horizon could be anywhere."""
    if not np.isfinite(points).all():
        return Window(0, 0, *size)
    left, top = np.floor(points.min(0) - margin).clip(0, size)
    right, bottom = np.ceil(points.max(0) + margin + 1).clip(0, size)
    return Window(int(left), int(top), int(right), int(bottom))


def pixel_coordinates(window: Window) -> np.ndarray:
    """Give the (height, width, 2) coordinates of a window's pixels."""
    left, top, right, bottom = window
    return np.dstack(np.meshgrid(np.arange(left, right, dtype=float), np.arange(top, bottom, dtype=float)))


def sample_grey(pixels: np.ndarray, coordinates: np.ndarray, interpolation: int) -> np.ndarray:
    """Interpolate a float32 image at (height, width, 2) coordinates. Outside it, the result is NaN."""
    safe = np.nan_to_num(coordinates, nan=_BEFORE_IMAGE).clip(_BEFORE_IMAGE, _PAST_IMAGE).astype(np.float32)
    return cv2.remap(pixels, safe[..., 0], safe[..., 1], interpolation, borderValue=math.nan)
