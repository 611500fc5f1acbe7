"""Comparing group features, (N, 8 rotations, 2 scales, channels): how alike, how rotated, how enlarged.

Angles are radians, anticlockwise on screen, from feature 0 to feature 1. A correlation is read between the
grid's rotations by Fourier interpolation, less the Nyquist term, whose phase the grid cannot tell.
"""

import numpy as np

_ROTATIONS = 8
_FINE_ROTATIONS = 32
_LOG_ZOOM_PER_IMBALANCE = 1.0  # training calibrates the features to this


def _harmonics(angles: np.ndarray) -> np.ndarray:
    """(N,) -> (N, 7). The dot product of two rows is the interpolation kernel at their angles' difference."""
    phases = angles[:, None].astype(np.float32) * np.arange(1, _ROTATIONS // 2, dtype=np.float32)
    constant = np.full((len(angles), 1), 0.5**0.5, np.float32)
    return np.hstack([constant, np.cos(phases), np.sin(phases)]) * (2 / _ROTATIONS) ** 0.5


_GRID = np.arange(_ROTATIONS) * (2 * np.pi / _ROTATIONS)
# From the products of rotation j of feature 1 with rotation i of feature 0, in row 8 j + i.
_TO_HARMONICS = _harmonics((_GRID[:, None] - _GRID).ravel())
_TO_FINE_ROTATIONS = _TO_HARMONICS @ _harmonics(np.arange(_FINE_ROTATIONS) * (2 * np.pi / _FINE_ROTATIONS)).T


def correlate(groups0: np.ndarray, groups1: np.ndarray) -> np.ndarray:
    """N features against K candidates each, (N, K, 8, 2, C) -> (N, K, 32) cosines round the circle."""
    count, candidates = groups1.shape[:2]
    columns = np.ascontiguousarray(groups0.reshape(count, _ROTATIONS, -1).mT)
    products = groups1.reshape(count, candidates * _ROTATIONS, -1) @ columns
    return products.reshape(count, candidates, _ROTATIONS**2) @ _TO_FINE_ROTATIONS


def _correlation_at(values0: np.ndarray, values1: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """(N, 8, anything) each."""
    products = (values1 @ values0.mT).reshape(len(angles), 1, _ROTATIONS**2)
    return np.vecdot((products @ _TO_HARMONICS)[:, 0], _harmonics(angles))


def cosines_at(groups0: np.ndarray, groups1: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The cosines of N pairs, each at its given angle."""
    shape = len(angles), _ROTATIONS, 2 * groups0.shape[3]
    return _correlation_at(groups0.reshape(shape), groups1.reshape(shape), angles)


def log_zooms_at(groups0: np.ndarray, groups1: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The log zoom between the frames of N pairs.

    Enlarging moves content to the coarser scale, so the zoom shows as an imbalance between
    "fine 0 against coarse 1" and "coarse 0 against fine 1".
    """
    larger, smaller = (_correlation_at(groups0[:, :, s], groups1[:, :, 1 - s], angles) for s in (0, 1))
    return _LOG_ZOOM_PER_IMBALANCE * (larger - smaller)


def peak_angles(curves: np.ndarray) -> np.ndarray:
    """(N, 32) -> (N,): where a parabola through the highest three values peaks."""
    rows, top = np.arange(len(curves)), curves.argmax(1)
    left, middle, right = (curves[rows, (top + step) % _FINE_ROTATIONS] for step in (-1, 0, 1))
    offset = 0.5 * (right - left) / np.maximum(2 * middle - left - right, 1e-9)
    return (top.astype(np.float32) + offset) * (2 * np.pi / _FINE_ROTATIONS)
