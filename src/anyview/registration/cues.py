"""What is compared between two pictures that nearly line up, and how a shift would change it."""

from typing import NamedTuple

import cv2
import numpy as np

_SURROUNDINGS = 8.0  # pixels, over which brightness and contrast are evened out
_ALIKE = 0.45  # correlation of grey values, under which edges' orientations are compared instead


class Comparison(NamedTuple):
    """Per pixel, the normal equations for the shift of the moving picture's sampling point."""

    curvature: tuple[np.ndarray, np.ndarray, np.ndarray]  # xx, xy, yy
    pull: tuple[np.ndarray, np.ndarray]
    agreement: float  # the correlation, times the pixels
    pixels: int


def _blur(values: np.ndarray, sigma: float) -> np.ndarray:
    if sigma < 3:
        return cv2.GaussianBlur(values, (0, 0), sigma)
    box = (int(2.45 * sigma) | 1,) * 2
    return cv2.blur(cv2.blur(values, box), box)


def _gradients(values: np.ndarray) -> list[np.ndarray]:
    return [cv2.Sobel(values, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0)]


def _cues(pixels: np.ndarray, valid: np.ndarray, by_edges: bool) -> list[np.ndarray]:
    """Both pictures get the same `valid`, so that its border does the same to each."""
    known = valid.astype(np.float32)
    filled = np.where(valid, pixels - pixels[valid][::7].mean(), 0)
    smooth, weight = _blur(filled, 1) / (_blur(known, 1) + 1e-6), _blur(known, _SURROUNDINGS) + 1e-6
    if by_edges:  # doubled angles, so that a reversed edge is the same edge
        x, y = _gradients(smooth)
        power = x * x + y * y
        usual = power + _blur(power * known, _SURROUNDINGS) / weight + 0.1 * power[valid][::7].mean() + 1e-20
        return [_blur(part / usual, 1) for part in (x * x - y * y, 2 * x * y)]
    detail = (smooth - _blur(filled, _SURROUNDINGS) / weight) * known
    power = _blur(detail * detail, _SURROUNDINGS) / weight
    # Plain parts hold only noise, which must not be raised to the level of the rest.
    return [detail / np.sqrt(power + power[valid][::7].mean() + 1e-20)]


def _shared(moving: np.ndarray, fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    valid = np.isfinite(moving + fixed)
    return valid, cv2.erode(valid.view(np.uint8), np.ones((7, 7)), borderValue=0)


def likeness(moving: np.ndarray, fixed: np.ndarray) -> int:
    """1 where grey values agree, -1 where they are reversed, and 0 where only the edges are shared."""
    valid, inner = _shared(moving, fixed)
    if not inner.any():
        return 0
    a, b = (_cues(pixels, valid, False)[0][inner > 0] for pixels in (moving, fixed))
    correlation = float(a @ b / np.sqrt((a @ a) * (b @ b) + 1e-20))
    if (
        abs(correlation) > _ALIKE
        or abs(correlation) > 1.3 * (edges := compare(moving, fixed, 0)).agreement / edges.pixels
    ):
        return int(np.sign(correlation))
    return 0


def compare(moving: np.ndarray, fixed: np.ndarray, sign: int) -> Comparison:
    """Of two pictures on one grid, NaN where they have no data. `sign` is their `likeness`."""
    valid, inner = _shared(moving, fixed)
    xx, xy, yy, x, y = np.zeros((5, *fixed.shape), np.float32)
    if not inner.any():
        return Comparison((xx, xy, yy), (x, y), 0, 0)
    pairs = list(
        zip(_cues((sign or 1) * moving, valid, not sign), _cues(fixed, valid, not sign), strict=True)
    )
    both, energy0, energy1 = (
        sum(float((pair[i] * pair[j] * inner).sum()) for pair in pairs) for i, j in ((0, 1), (0, 0), (1, 1))
    )
    # What differs over a whole neighbourhood has changed, or lies at another depth.
    unlike = _blur(np.sum([(b - a) ** 2 for a, b in pairs], axis=0) * inner, 3)
    usual = np.median(unlike[inner > 0][::7]) + 0.02 * energy1 / inner.sum() + 1e-20
    weights = inner / (1 + (unlike / (3 * usual)) ** 2)
    for a, b in pairs:
        dx, dy = _gradients((a + b) / 2)
        wx, wy, left = weights * dx, weights * dy, b - a
        for total, term in zip(
            (xx, xy, yy, x, y), (wx * dx, wx * dy, wy * dy, wx * left, wy * left), strict=True
        ):
            total += term
    count = int(inner.sum())
    return Comparison((xx, xy, yy), (x, y), count * both / np.sqrt(energy0 * energy1 + 1e-20), count)
