"""Keypoints: extrema of the difference of Gaussians, with a position and a scale but no angle."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

_LEVELS = 3  # searched in each octave
_STEP = 2 ** (1 / _LEVELS)
_CAMERA_BLUR = 0.5
_FINEST_BLUR = 0.8
_MIN_CONTRAST = 0.001  # of the range 0 to 1
_MAX_ELONGATION = 12.0  # ratio of principal curvatures: past it, a point slides along its edge
_BORDER = 3


class Keypoints(NamedTuple):
    """Strongest first."""

    points: np.ndarray  # (N, 2) x, y
    scales: np.ndarray  # (N,) sigma in pixels
    scores: np.ndarray  # (N,)


def detect(grey: np.ndarray, limit: int | None, opaque: np.ndarray | None = None) -> Keypoints:
    """The `limit` strongest blobs of a float32 (H, W) picture, clear of where `opaque` is False."""
    found = [np.empty((0, 4), np.float32)]
    for differences, blur, pixel in _octaves(grey):
        x, y, level, contrast = _extrema(differences)
        scale = blur * _STEP**level * pixel
        found.append(np.column_stack([x * pixel, y * pixel, scale, contrast]).astype(np.float32))
    rows = np.concatenate(found)
    if opaque is not None:
        clearance = cv2.distanceTransform(opaque.astype(np.uint8), cv2.DIST_L2, 3)
        x, y = np.rint(rows[:, :2]).astype(int).T
        rows = rows[clearance[y, x] > 2 * rows[:, 2]]
    # Fine blobs far outnumber coarse ones, and are the first to go when the view changes.
    scores = rows[:, 3] * np.minimum(rows[:, 2], 8) ** 0.5
    best = np.argsort(-scores, kind="stable")[:limit]
    return Keypoints(rows[best, :2], rows[best, 2], scores[best])


def _blur(picture: np.ndarray, has: float, wanted: float) -> np.ndarray:
    sigma = (wanted**2 - has**2) ** 0.5
    width = 2 * int(3 * sigma + 0.8) + 1
    return cv2.GaussianBlur(picture, (width, width), sigma)


def _octaves(grey: np.ndarray) -> Iterator[tuple[np.ndarray, float, int]]:
    """Each octave's differences (_LEVELS + 2, h, w), its first blur, and its pixel's size.

    The finest octave is read at the picture's own resolution: doubling it, as SIFT does, costs four
    times as much.
    """
    blur, pixel = _FINEST_BLUR, 1
    stack = [_blur(grey, _CAMERA_BLUR, blur)]
    while min(stack[0].shape) > 2 * _BORDER + 2:
        for level in range(len(stack), _LEVELS + 3):
            stack.append(_blur(stack[-1], blur * _STEP ** (level - 1), blur * _STEP**level))
        differences = np.empty((_LEVELS + 2, *stack[0].shape), np.float32)
        for level, out in enumerate(differences):
            np.subtract(stack[level + 1], stack[level], out=out)
        yield differences, blur, pixel
        stack = stack[_LEVELS:]
        if blur == _FINEST_BLUR:
            blur *= 2
        else:
            stack, pixel = [np.ascontiguousarray(level[::2, ::2]) for level in stack], pixel * 2


def _candidates(differences: np.ndarray) -> np.ndarray:
    """Flat indices of the points whose magnitude tops their 8 neighbours and those above and below."""
    _, height, width = differences.shape
    found = []
    for level in range(1, _LEVELS + 1):
        magnitude = np.abs(differences[level])
        is_peak = (magnitude >= cv2.dilate(magnitude, np.ones((3, 3), np.uint8))) & (
            magnitude > _MIN_CONTRAST
        )
        is_peak[:_BORDER] = is_peak[-_BORDER:] = is_peak[:, :_BORDER] = is_peak[:, -_BORDER:] = False
        found.append(np.flatnonzero(is_peak) + level * height * width)
    at, flat = np.concatenate(found), differences.ravel()
    magnitude = np.abs(flat[at])
    return at[
        (magnitude > np.abs(flat[at - height * width])) & (magnitude >= np.abs(flat[at + height * width]))
    ]


def _extrema(differences: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """x, y, level and contrast of each extremum, interpolated between the samples."""
    _, height, width = differences.shape
    at, flat = _candidates(differences), differences.ravel()
    sign = np.sign(flat[at])

    def near(offset: int) -> np.ndarray:
        return flat[at + offset] * sign

    centre, left, right, up, down = near(0), near(-1), near(1), near(-width), near(width)
    finer, coarser = near(-height * width), near(height * width)
    gx, gy = (right - left) / 2, (down - up) / 2
    hxx, hyy = left + right - 2 * centre, up + down - 2 * centre
    hxy = (near(width + 1) + near(-width - 1) - near(width - 1) - near(1 - width)) / 4
    determinant = hxx * hyy - hxy**2
    is_blob = determinant * (_MAX_ELONGATION + 1) ** 2 > _MAX_ELONGATION * (hxx + hyy) ** 2
    determinant[~is_blob] = 1
    dx, dy = (hxy * gy - hyy * gx) / determinant, (hxy * gx - hxx * gy) / determinant
    dlevel = 0.5 * (coarser - finer) / np.maximum(2 * centre - finer - coarser, 1e-12)
    contrast = centre + 0.5 * (gx * dx + gy * dy)

    keep = is_blob & (np.abs(dx) < 1) & (np.abs(dy) < 1)
    level, y, x = np.unravel_index(at[keep], differences.shape)
    return x + dx[keep], y + dy[keep], level + dlevel[keep], contrast[keep]
