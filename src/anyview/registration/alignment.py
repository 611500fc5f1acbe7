"""One picture brought into another's frame, by the plane that their matches give."""

from typing import NamedTuple

import numpy as np

from anyview.matching.plane import dominant_plane
from anyview.matching.result import MatchResult
from anyview.registration.warp import coverage, warp


class Aligned(NamedTuple):
    pixels: np.ndarray  # (H, W, C) in the fixed picture's frame
    covered: np.ndarray  # (H, W) bool: where the moving picture lands
    share: float  # of the matches that the warp fits


def align_pixels(moving: np.ndarray, size: tuple[int, int], result: MatchResult, seed: int) -> Aligned:
    """`result` is verified, from `moving` to a fixed picture of this width and height."""
    homography, share = dominant_plane(result, size, seed)
    warped = warp(moving, homography, size, result.zoom or 1)
    return Aligned(warped, coverage(moving.shape[1::-1], homography, size), share)
