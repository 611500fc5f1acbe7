"""Rotated squares of a frame, which is all that the pose networks see."""

from typing import NamedTuple

import cv2
import numpy as np

_MARGIN = 1.25  # around the circle that holds the body, as the networks were trained
_THUMBNAIL = 96  # pixels; a smaller frame is a crop already, and shows only silhouettes
_LEVEL_BIAS = 1.3  # a crop is cut from the next level a little before it would halve the pixels
_MAX_REDUCTION = 64


class Region(NamedTuple):
    """A square about (x, y), in the frame's pixels."""

    x: float
    y: float
    side: float
    angle: float = 0  # radians, clockwise on screen, by which it is rotated
    mirrored: bool = False

    @classmethod
    def around(cls, hips: np.ndarray, top: np.ndarray) -> "Region":
        """The region in which a body with these two points stands upright."""
        dx, dy = top - hips
        return cls(
            float(hips[0]), float(hips[1]), 2 * _MARGIN * float(np.hypot(dx, dy)), float(np.arctan2(dx, -dy))
        )

    @property
    def axes(self) -> np.ndarray:
        """The 2x2 matrix from its own directions to the frame's."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        return np.array([[cos, -sin], [sin, cos]]) * (-1 if self.mirrored else 1, 1)

    def in_frame(self, points: np.ndarray) -> np.ndarray:
        """Convert points (..., 2) that run from 0 to 1 across the region to the frame's pixels."""
        return (points - 0.5) @ self.axes.T * self.side + (self.x, self.y)

    def shifted(self, shift: np.ndarray) -> "Region":
        return self._replace(x=self.x + shift[0], y=self.y + shift[1])

    def distance(self, other: "Region") -> float:
        """The distance between the two centres, in sides of the larger region."""
        return float(np.hypot(self.x - other.x, self.y - other.y) / max(self.side, other.side))


class FramePyramid:
    """A frame, with the Gaussian pyramid from which large regions are cut without aliasing."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels, self._levels = pixels, [pixels]
        self.height, self.width = pixels.shape[:2]
        self.is_thumbnail = max(self.height, self.width) < _THUMBNAIL

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Which of the points (N, 2) lie in the frame."""
        return np.all((points > 0) & (points < np.array([self.width, self.height])), axis=1)

    def crop(self, region: Region, size: int) -> np.ndarray:
        level = int(np.log2(np.clip(region.side / size * _LEVEL_BIAS, 1, _MAX_REDUCTION)))
        while len(self._levels) <= level:
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        affine = np.column_stack([region.axes * region.side / size, region.in_frame(np.full(2, 0.5 / size))])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(self._levels[level], affine / 2**level, (size, size), flags=flags)
