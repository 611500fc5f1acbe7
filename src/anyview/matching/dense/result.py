"""What `dense` returns."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import map_coordinates

from anyview.matching.extraction import checked_points
from anyview.notebooks import ShownInNotebooks

_STRIP_PIXELS = 1 << 20


class DenseResult(ShownInNotebooks):
    """A correspondence and a confidence for every pixel of image 0, as `dense` returns them.

    Pixels are (x, y) at full size, with the centre of the top-left one at (0, 0). The values are held at
    working size. `flow` and `confidence` are enlarged when first read, and then take 12 bytes a pixel in all.
    `at` and `strips` read an image of any size in little memory.

    Args:
        values: (h, w, 3) float32 at working size: the flow in full-size pixels, and the confidence.
        image_size: The full width and height of image 0.
        verified: Whether the images overlap.

    Attributes:
        image_size: The full width and height of image 0.
        verified: Whether the images overlap. If not, the flow and the confidence are zero.

    Examples:
        >>> result = anyview.dense("a.jpg", "b.jpg")
        >>> if result.verified:
        ...     u, v = result.flow[80, 120]  # pixel (120, 80) lies at (120 + u, 80 + v) in b.jpg
    """

    def __init__(self, values: np.ndarray, image_size: tuple[int, int], verified: bool) -> None:
        self._values = values
        self.image_size = image_size
        self.verified = verified

    def __repr__(self) -> str:
        return f"DenseResult(verified={self.verified}, image_size={self.image_size})"

    @cached_property
    def flow(self) -> np.ndarray:
        """(H, W, 2) float32: pixel (x, y) of image 0 lies at (x, y) + flow[y, x] in image 1."""
        return self._enlarge(slice(0, 2))

    @cached_property
    def confidence(self) -> np.ndarray:
        """(H, W) float32 from 0 to 1. Under 0.5, it is occluded, outside image 1, plain or ambiguous."""
        return self._enlarge(slice(2, 3))[..., 0]

    def at(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Transfer points from image 0 to image 1, by bilinear interpolation of the flow.

        Args:
            points: (N, 2) pixels (x, y) of image 0.

        Returns:
            Their (N, 2) float32 pixels in image 1, and their (N,) confidences.

        Raises:
            AnyviewError: The points are not (N, 2) numbers, or one lies outside image 0.

        Examples:
            >>> points1, confidence = result.at([[120.0, 80.5]])
        """
        xy = checked_points(points, self.image_size)
        working_xy = (xy + 0.5) * self._values.shape[1::-1] / self.image_size - 0.5
        u, v, confidence = (
            map_coordinates(channel, working_xy.T[::-1], order=1, mode="nearest")
            for channel in np.moveaxis(self._values, 2, 0)
        )
        return (xy + np.column_stack([u, v])).astype(np.float32), confidence

    def strips(self, size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        """Enlarge the flow and the confidence a few rows at a time, from the top down.

        Args:
            size: The width and height at which to sample image 0, by default its full size. The flow stays
                in full-size pixels.

        Returns:
            An iterator of (rows, width, 3) float32 arrays, which hold flow x, flow y and the confidence.

        Examples:
            >>> num_confident = sum((strip[..., 2] > 0.5).sum() for strip in result.strips())
        """
        width, height = size or self.image_size
        left, right, right_weights = _linear_weights(width, self._values.shape[1])
        upper, lower, lower_weights = _linear_weights(height, self._values.shape[0])
        rows_per_strip = max(1, _STRIP_PIXELS // width)
        for start in range(0, height, rows_per_strip):
            rows = slice(start, start + rows_per_strip)
            above, below = self._values[upper[rows]], self._values[lower[rows]]
            strip = above + lower_weights[rows, None, None] * (below - above)
            yield strip[:, left] + right_weights[:, None] * (strip[:, right] - strip[:, left])

    def _enlarge(self, channels: slice) -> np.ndarray:
        width, height = self.image_size
        enlarged = np.empty((height, width, channels.stop - channels.start), np.float32)
        row = 0
        for strip in self.strips():
            enlarged[row : row + len(strip)] = strip[..., channels]
            row += len(strip)
        return enlarged


def _linear_weights(new_length: int, old_length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, for each new sample along an axis, the two old ones to blend and the second one's weight."""
    positions = (np.arange(new_length) + 0.5) * old_length / new_length - 0.5
    first = np.clip(positions, 0, old_length - 1).astype(int)
    second = np.minimum(first + 1, old_length - 1)
    return first, second, np.clip(positions - first, 0, 1).astype(np.float32)
