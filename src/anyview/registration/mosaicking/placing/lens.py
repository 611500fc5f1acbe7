"""One term of radial distortion, about an image's centre."""

import numpy as np

_NEWTON_ITERATIONS = 5


def _centred(points: np.ndarray, sizes: np.ndarray | tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The offsets from the centre, and their squared length, which is 1 at a corner."""
    offsets = points - (np.asarray(sizes) - 1) / 2
    return offsets, np.square(offsets).sum(-1, keepdims=True) / (np.square(sizes).sum(-1, keepdims=True) / 4)


def undistorted(points: np.ndarray, sizes: np.ndarray | tuple[int, int], distortion: float) -> np.ndarray:
    """Where a perfect lens would have put (..., 2) pixels. `sizes` is their image's, or one for each."""
    offsets, squares = _centred(points, sizes)
    return points + distortion * squares * offsets


def magnification(points: np.ndarray, sizes: np.ndarray, distortion: float) -> np.ndarray:
    """(..., 1): by how much undistorting enlarges a small step there, on average over its directions."""
    return 1 + 2 * distortion * _centred(points, sizes)[1]


def distorted(points: np.ndarray, size: tuple[int, int], distortion: float) -> np.ndarray:
    """The inverse of `undistorted`. Points far outside the image, where the model folds back, become NaN."""
    if not distortion:
        return points
    offsets, squares = _centred(points, size)
    squares = np.where(squares < 1.1 * (1 + distortion) ** 2, squares, np.nan)
    factors = np.ones_like(squares)
    for _ in range(_NEWTON_ITERATIONS):
        cubic = distortion * squares * factors**2
        factors -= (factors * (1 + cubic) - 1) / (1 + 3 * cubic)
    return points + (factors - 1) * offsets
