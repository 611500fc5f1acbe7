"""Boxes and rotated squares of a frame, and the crops that the networks see of them.

A box is an array of its left, top, right and bottom, in the frame's pixels.
"""

from typing import NamedTuple

import cv2
import numpy as np

_MARGIN = 1.25  # around the circle that holds the body, as the networks were trained
_BOX_MARGIN = 1.35  # the same, against the longer side of the body's box
_THUMBNAIL = 96  # pixels; a smaller frame is a crop already, and shows only silhouettes
_LEVEL_BIAS = 1.3  # a crop is cut from the next level a little before it would halve the pixels
_MAX_REDUCTION = 64


def box_centre(box: np.ndarray) -> np.ndarray:
    return (box[:2] + box[2:]) / 2


def box_size(box: np.ndarray) -> np.ndarray:
    """The width and the height of boxes (..., 4)."""
    return box[..., 2:] - box[..., :2]


def _shared_area(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    return (np.minimum(boxes[..., 2:], box[2:]) - np.maximum(boxes[..., :2], box[:2])).clip(0).prod(-1)


def box_iou(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The intersection over union of boxes (..., 4) with one box."""
    shared = _shared_area(boxes, box)
    return shared / (box_size(boxes).prod(-1) + box_size(box).prod() - shared + 1e-9)


def share_inside(inner: np.ndarray, outer: np.ndarray) -> float:
    """The share of one box's area that lies in another."""
    return float(_shared_area(inner, outer) / (box_size(inner).prod() + 1e-9))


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

    @classmethod
    def around_box(cls, box: np.ndarray) -> "Region":
        """The region of someone who stands in this box."""
        x, y = box_centre(box).tolist()
        return cls(x, y, _BOX_MARGIN * float(box_size(box).max()))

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
        self.box = np.array([0.0, 0.0, self.width, self.height])

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Which of the points (N, 2) lie in the frame."""
        return np.all((points > 0) & (points < self.box[2:]), axis=1)

    def clipped(self, box: np.ndarray) -> np.ndarray:
        return box.clip(0, np.tile(self.box[2:], 2))

    def view_around(self, box: np.ndarray, scale: float) -> np.ndarray:
        """A square of `scale` times the box's longer side, moved and cut to fit the frame."""
        size = np.minimum(scale * box_size(box).max(), self.box[2:])
        corner = np.clip(box_centre(box) - size / 2, 0, self.box[2:] - size)
        return np.concatenate([corner, corner + size])

    def crop(self, region: Region, size: int) -> np.ndarray:
        affine = np.column_stack([region.axes * region.side / size, region.in_frame(np.full(2, 0.5 / size))])
        return self._warped(affine, region.side / size, size)

    def stretched(self, box: np.ndarray, size: int) -> np.ndarray:
        """The box's content, stretched to a square."""
        steps = box_size(box) / size
        return self._warped(np.column_stack([np.diag(steps), box[:2] + steps / 2 - 0.5]), steps.max(), size)

    def _warped(self, affine: np.ndarray, step: float, size: int) -> np.ndarray:
        level = int(np.log2(np.clip(step * _LEVEL_BIAS, 1, _MAX_REDUCTION)))
        while len(self._levels) <= level:
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(self._levels[level], affine / 2**level, (size, size), flags=flags)
