"""What the feature stages hand on. Coordinates are working pixels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from anyview.media.images import GreyImage
from anyview.nn.sampling.pyramid import Pyramid


class Keypoints(NamedTuple):
    """Strongest first."""

    points: np.ndarray  # (N, 2) x, y
    scales: np.ndarray  # (N,) sigma in pixels
    contrasts: np.ndarray  # (N,)
    scores: np.ndarray = np.empty(0, np.float32)  # (N,); the default is for `Features.__setstate__`


class Described(NamedTuple):
    points: Tensor  # (N, 2)
    frames: Tensor  # (N, 2, 2) from patch units to pixels
    descriptors: Tensor  # (N, D)
    groups: Tensor  # (N, C, 2 scales, 8 rotations)

    def __add__(self, other: "Described") -> "Described":  # type: ignore[override]
        return Described(*(torch.cat(pair) for pair in zip(self, other, strict=True)))


class View(NamedTuple):
    """A picture as refinement reads it."""

    picture: GreyImage
    pyramid: Pyramid
    keypoints: Callable[[bool], Keypoints]  # given True, with the finest octave's, which cost most
