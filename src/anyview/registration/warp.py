"""Warping one picture onto another."""

import cv2
import numpy as np

from anyview.media import resamplable


def warp(pixels: np.ndarray, homography: np.ndarray, size: tuple[int, int], zoom: float) -> np.ndarray:
    """(H, W, C) -> (size[1], size[0], C) of the same type, zero where the picture does not reach."""
    source = resamplable(pixels)
    if zoom < 0.7:  # shrink first, or fine detail would alias
        full = np.array(pixels.shape[1::-1])
        small = np.maximum(1, np.rint(full * zoom)).astype(int)
        source = cv2.resize(source, small.tolist(), interpolation=cv2.INTER_AREA)
        sx, sy = full / small
        homography = homography @ np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2], [0, 0, 1]])
    # Cubic weights are negative in places: they would smear a float raster's no-data values into wild ones.
    flags = cv2.INTER_LINEAR if pixels.dtype.kind == "f" else cv2.INTER_CUBIC
    warped = np.atleast_3d(
        cv2.warpPerspective(source, homography, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    )
    warped[~coverage(source.shape[1::-1], homography, size)] = 0
    if warped.dtype != pixels.dtype and pixels.dtype.kind in "iu":
        limits = np.iinfo(pixels.dtype)
        warped = np.clip(np.rint(warped), limits.min, limits.max)
    return warped.astype(pixels.dtype, copy=False)


def coverage(source_size: tuple[int, ...], homography: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(size[1], size[0]) bool: where the warped picture lands."""
    ones = np.ones(source_size[::-1], np.uint8)
    covered = cv2.warpPerspective(ones, homography, size, flags=cv2.INTER_NEAREST) > 0
    # Past the plane's horizon a homography paints a mirrored ghost.
    a, b, c = np.linalg.inv(homography)[2]
    return covered & (a * np.arange(size[0]) > -(b * np.arange(size[1])[:, None] + c))
