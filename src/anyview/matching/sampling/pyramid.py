"""An image at every half octave, for reading patches of any size without aliasing."""

import copy
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image

Shrink = Callable[[np.ndarray, np.ndarray], None]  # fills the second image from the first

_LEVELS = 18
_FIXED_POINT = 1 << 16  # the levels' sizes are rounded as those of the network's own pyramid are


def shrink_quickly(source: np.ndarray, level: np.ndarray) -> None:
    """A three-tap blur with the variance of an antialiased resize, and then a bilinear resize."""
    tap = min(max(source.shape) ** 2 / max(level.shape) ** 2 - 1, 3) / 12
    kernel = np.array([tap, 1 - 2 * tap, tap], np.float32)
    cv2.resize(cv2.sepFilter2D(source, -1, kernel, kernel), level.shape[::-1], level)


def shrink_as_in_training(source: np.ndarray, level: np.ndarray) -> None:
    """Pillow's antialiased bilinear resize, which torch's is a copy of."""
    level[:] = Image.fromarray(source).resize(level.shape[::-1], Image.Resampling.BILINEAR)


def _pack(sizes: np.ndarray) -> np.ndarray:
    """(L, 2) corners at which images of these falling sizes fill rows as wide as the first."""
    corners, x, y, row_height = [], 0, 0, sizes[0, 1]
    for width, height in sizes.tolist():
        if x + width > sizes[0, 0]:
            x, y, row_height = 0, y + row_height, height
        corners.append((x, y))
        x += width
    return np.array(corners)


class Pyramid:
    """Built from one grey (H, W) float32 image. Beyond its edge the image repeats its border.

    The levels lie side by side in one atlas, so that one call of `cv2.remap` reads from them all.
    """

    def __init__(self, grey: np.ndarray, shrink: Shrink = shrink_quickly) -> None:
        self.height, self.width = grey.shape
        shares = np.rint(_FIXED_POINT / 2 ** (np.arange(_LEVELS) / 2)).astype(np.int64)[:, None]
        sizes = np.maximum(1, (shares * (self.width, self.height) + _FIXED_POINT // 2) // _FIXED_POINT)
        # Rows run along the longer side, which keeps the atlas within what OpenCV can index.
        corners = _pack(sizes) if self.width >= self.height else _pack(sizes[:, ::-1])[:, ::-1]
        self._atlas = np.zeros((corners + sizes).max(0)[::-1] + 1, np.float32)  # OpenCV is slow at an edge
        levels = [self._atlas[y : y + h, x : x + w] for x, y, w, h in np.hstack([corners, sizes]).tolist()]
        levels[0][:] = grey
        for index in range(1, _LEVELS):
            shrink(levels[max(0, index - 2)], levels[index])

        stretch = sizes / sizes[0]
        # Each is (2, L), for x and y: where (0, 0) lies, the size of a pixel, and the first and last pixels.
        placement = corners + (stretch - 1) / 2, stretch, corners, corners + sizes - 1
        self._placement = np.array([values.T for values in placement], np.float32)

    def mirrored(self) -> "Pyramid":
        """The pyramid of the image flipped left to right. It reads the same atlas, backwards."""
        mirrored = copy.copy(self)
        origin, stretch, *_ = mirrored._placement = self._placement.copy()
        origin[0] += (self.width - 1) * stretch[0]
        stretch[0] *= -1
        return mirrored

    def at_scales(self, pixel_sizes: np.ndarray) -> "Levels":
        """For each of N patches, the level whose pixels are about so wide."""
        level = np.rint(2 * np.log2(np.fmax(pixel_sizes, 1))).clip(max=_LEVELS - 1).astype(np.intp)
        return Levels(self._atlas, self._placement.take(level, axis=2))


class Levels:
    """A level of one pyramid for each of N patches."""

    def __init__(self, atlas: np.ndarray, placement: np.ndarray) -> None:
        self._atlas, self._placement = atlas, placement

    def __getitem__(self, index: np.ndarray | slice) -> "Levels":
        return Levels(self._atlas, self._placement[:, :, index])

    def read(self, affines: np.ndarray, grid: np.ndarray) -> np.ndarray:
        """Interpolate the patches bilinearly.

        Args:
            affines: (2, 3, N) float32: each patch's matrix from the grid to the image. The patches come last,
                because NumPy is slow along a short last axis.
            grid: (3, S) float32 homogeneous points, with x and y from -1 to 1.

        Returns:
            (N, S) values.
        """
        if not affines.shape[2]:
            return np.empty((0, grid.shape[1]), np.float32)
        origin, stretch, first, last = self._placement
        in_atlas = affines * stretch[:, None]
        in_atlas[:, 2] += origin
        positions = in_atlas.mT @ grid
        centres, reach = in_atlas[:, 2], np.abs(in_atlas[:, 0]) + np.abs(in_atlas[:, 1])
        crosses_edge = np.nonzero((centres - reach < first) | (centres + reach > last))
        if len(crosses_edge[0]):  # repeat the level's border, and do not read its neighbour in the atlas
            clamped = np.maximum(positions[crosses_edge], first[crosses_edge][:, None])
            positions[crosses_edge] = np.minimum(clamped, last[crosses_edge][:, None], out=clamped)
        return cv2.remap(self._atlas, positions[0], positions[1], cv2.INTER_LINEAR)


def frame_scale(frames: np.ndarray) -> np.ndarray:
    """(..., 2, 2) -> (...): the square root of the area that each matrix gives a unit square."""
    return np.sqrt(np.abs(frames[..., 0, 0] * frames[..., 1, 1] - frames[..., 0, 1] * frames[..., 1, 0]))


def inverse_frames(frames: np.ndarray) -> np.ndarray:
    """(N, 2, 2) inverses by the adjugate, which is far quicker than LAPACK on such small matrices."""
    a, b, c, d = frames.reshape(-1, 4).T
    return (np.array([d, -b, -c, a]) / (a * d - b * c)).T.reshape(-1, 2, 2)
