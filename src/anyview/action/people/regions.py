"""Turned squares of a frame, which is all that the pose networks see."""

from typing import NamedTuple

import cv2
import numpy as np

_MARGIN = 1.25  # round the circle that holds the body, as the networks were trained
_THUMBNAIL = 96  # pixels; a smaller frame is a crop already, and shows only silhouettes


class Region(NamedTuple):
    x: float
    y: float
    side: float
    angle: float = 0  # radians, clockwise on screen, by which its up is turned
    mirrored: bool = False

    @classmethod
    def around(cls, hips: np.ndarray, top: np.ndarray) -> "Region":
        dx, dy = top - hips
        return cls(
            float(hips[0]), float(hips[1]), 2 * _MARGIN * float(np.hypot(dx, dy)), float(np.arctan2(dx, -dy))
        )

    @property
    def axes(self) -> np.ndarray:
        """2x2, from its own directions to the frame's."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        return np.array([[cos, -sin], [sin, cos]]) * (-1 if self.mirrored else 1, 1)

    def in_frame(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) from 0 to 1 across it -> the frame's pixels."""
        return (points - 0.5) @ self.axes.T * self.side + (self.x, self.y)

    def gap(self, other: "Region") -> float:
        """Between their centres, in sides of the larger."""
        return float(np.hypot(self.x - other.x, self.y - other.y) / max(self.side, other.side))


class Picture:
    """A frame, with the halved copies from which large regions are cut without aliasing."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels, self._levels = pixels, [pixels]
        self.height, self.width = pixels.shape[:2]
        self.is_thumbnail = max(self.height, self.width) < _THUMBNAIL

    def crop(self, region: Region, size: int) -> np.ndarray:
        level = int(np.log2(np.clip(region.side / size * 1.3, 1, 64)))
        while len(self._levels) <= level:
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        warp = np.column_stack([region.axes * region.side / size, region.in_frame(np.full(2, 0.5 / size))])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(self._levels[level], warp / 2**level, (size, size), flags=flags)
