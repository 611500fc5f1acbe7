"""What `dense` returns."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import map_coordinates

from anyview.matching.extraction import checked_points

_STRIP_PIXELS = 1 << 20


class DenseResult:
    """A correspondence and a confidence for every pixel of picture 0.

    They are held at working size, and `flow` and `confidence` are enlarged when first read, at 12 bytes
    a pixel in all. `at` and `strips` read a picture of any size in little memory.
    When not `verified`, flow and confidence are zero.
    """

    def __init__(self, values: np.ndarray, image_size: tuple[int, int], verified: bool) -> None:
        """Internal: `values` is (h, w, 3): flow in full-size pixels, and confidence."""
        self._values, self.image_size, self.verified = values, image_size, verified

    def __repr__(self) -> str:
        return f"DenseResult(verified={self.verified}, image_size={self.image_size})"

    @cached_property
    def flow(self) -> np.ndarray:
        """(H, W, 2) float32: pixel (x, y) of picture 0 lies at (x, y) + flow[y, x] in picture 1."""
        return self._whole(slice(0, 2))

    @cached_property
    def confidence(self) -> np.ndarray:
        """(H, W) float32 from 0 to 1. Under 0.5, the pixel is hidden, unseen or too plain to tell."""
        return self._whole(slice(2, 3))[..., 0]

    def at(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Points (N, 2) of picture 0 -> their places in picture 1 (N, 2), and the confidence (N,)."""
        xy = checked_points(points, self.image_size)
        rows_columns = ((xy + 0.5) * self._values.shape[1::-1] / self.image_size - 0.5).T[::-1]
        u, v, trust = (
            map_coordinates(plane, rows_columns, order=1, mode="nearest")
            for plane in np.moveaxis(self._values, 2, 0)
        )
        return (xy + np.column_stack([u, v])).astype(np.float32), trust

    def strips(self, size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        """(rows, W, 3) float32 from the top down: flow x, flow y and confidence.

        `size` samples the picture at another width and height; the flow stays in full-size pixels.
        """
        width, height = size or self.image_size
        left, right, across = _between(width, self._values.shape[1])
        upper, lower, down = _between(height, self._values.shape[0])
        step = max(1, _STRIP_PIXELS // width)
        for start in range(0, height, step):
            rows = slice(start, start + step)
            above, below = self._values[upper[rows]], self._values[lower[rows]]
            strip = above + down[rows, None, None] * (below - above)
            yield strip[:, left] + across[:, None] * (strip[:, right] - strip[:, left])

    def _whole(self, channels: slice) -> np.ndarray:
        whole, done = np.empty((*self.image_size[::-1], channels.stop - channels.start), np.float32), 0
        for strip in self.strips():
            whole[done : done + len(strip)] = strip[..., channels]
            done += len(strip)
        return whole


def _between(wanted: int, held: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of `wanted` samples, the two of `held` to blend and the second one's share."""
    place = (np.arange(wanted) + 0.5) * held / wanted - 0.5
    first = np.clip(place, 0, held - 1).astype(int)
    return first, np.minimum(first + 1, held - 1), np.clip(place - first, 0, 1).astype(np.float32)
