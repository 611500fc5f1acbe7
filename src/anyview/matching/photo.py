"""One picture at working size, with what matching has learnt of it so far."""

import copy
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from anyview.matching.describer import Describer, Reader
from anyview.matching.detect import Keypoints, add_finest, detect_coarse
from anyview.media import GreyPicture
from anyview.nn.pyramid import Pyramid

WORKING_PIXELS = 2_000_000  # larger pictures are shrunk to this; their coordinates are not
FIRST_KEYPOINTS = 1024
_PIXELS_PER_LEADING = 250


def _shrink_on_cpu(picture: Tensor, size: list[int]) -> Tensor:
    """The blur of torch's antialiased resize, in a fifth of its time."""
    pixels = picture[0, 0].numpy()
    side = min(max(pixels.shape) ** 2 / max(size) ** 2 - 1, 3) / 12
    kernel = np.array([side, 1 - 2 * side, side], np.float32)
    return torch.from_numpy(cv2.resize(cv2.sepFilter2D(pixels, -1, kernel, kernel), size[::-1]))[None, None]


class Described(NamedTuple):
    points: Tensor  # (N, 2) working pixels
    frames: Tensor  # (N, 2, 2) from patch units to working pixels
    descriptors: Tensor  # (N, D)
    groups: Tensor  # (N, C, 2 scales, 8 turns)

    def __add__(self, other: "Described") -> "Described":  # type: ignore[override]
        return Described(*(torch.cat(pair) for pair in zip(self, other, strict=True)))


class Photo:
    def __init__(self, picture: GreyPicture, describer: Describer) -> None:
        self.picture, self.describer = picture, describer
        self._strongest: Described | None = None
        height, width = picture.pixels.shape
        self.enlargement = np.array(picture.size) / (width, height)
        self.mean_enlargement = float(self.enlargement.prod() ** 0.5)
        # Resizing keeps the picture's outer edges in place, and they lie half a pixel outside (0, 0).
        self.to_full_size = np.diag([*self.enlargement, 1])
        self.to_full_size[:2, 2] = (self.enlargement - 1) / 2

    def light(self) -> "Photo":
        """For keeping: without the pyramid and feature maps, which are most of the memory."""
        light = copy.copy(self)
        for heavy in ("pyramid", "reader"):
            vars(light).pop(heavy, None)
        return light

    def restore(self, keypoints: Keypoints, strongest: Described) -> None:
        self.keypoints, self._strongest = keypoints, strongest
        self.coarse_keypoints = keypoints.coarse()

    def full_size(self, points: np.ndarray) -> np.ndarray:
        return ((points + 0.5) * self.enlargement - 0.5).astype(np.float32)

    def working_size(self, points: np.ndarray) -> np.ndarray:
        return ((points + 0.5) / self.enlargement - 0.5).astype(np.float32)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.describer.device)

    @cached_property
    def pyramid(self) -> Pyramid:
        grey = self.tensor(self.picture.pixels)
        return Pyramid(grey, _shrink_on_cpu) if grey.is_cpu else Pyramid(grey)

    @cached_property
    def reader(self) -> Reader:
        return self.describer.reader(self.tensor(self.picture.pixels), self.pyramid)

    @cached_property
    def coarse_keypoints(self) -> Keypoints:
        return detect_coarse(self.picture.pixels, self.picture.opaque)

    @property
    def _leading(self) -> int:
        """So many of the strongest keypoints are coarse ones: an easy pair needs no others."""
        affordable = self.picture.pixels.size // _PIXELS_PER_LEADING
        return min(FIRST_KEYPOINTS, affordable, len(self.coarse_keypoints.points))

    @cached_property
    def keypoints(self) -> Keypoints:
        return add_finest(self.coarse_keypoints, self._leading, self.picture.pixels, self.picture.opaque)

    def describe(self, points: np.ndarray, frames: np.ndarray) -> Described:
        where = self.tensor(points), self.tensor(frames)
        return Described(*where, *self.reader(*where))

    def strongest(self, count: int) -> Described:
        """The strongest keypoints, described. Asking for more later costs only the new ones."""
        have = 0 if self._strongest is None else len(self._strongest.points)
        keypoints = self.coarse_keypoints if count <= self._leading else self.keypoints
        points, scales = keypoints.points[have:count], keypoints.scales[have:count]
        if self._strongest is None or len(points):
            more = self.describe(points, scales[:, None, None] * np.eye(2))
            self._strongest = more if self._strongest is None else self._strongest + more
        return Described(*(column[:count] for column in self._strongest))

    def shows(self, points: np.ndarray) -> np.ndarray:
        """Which points lie on the picture's opaque part, and not at its very edge."""
        height, width = self.picture.pixels.shape
        inside: np.ndarray = np.all((points > 2) & (points < (width - 3, height - 3)), axis=1)
        if self.picture.opaque is not None:
            x, y = np.rint(points[inside]).astype(int).T
            inside[inside] = self.picture.opaque[y, x]
        return inside
