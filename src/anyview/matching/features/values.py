"""What the feature stages hand on. Coordinates are working pixels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from anyview.matching.sampling.pyramid import Pyramid
from anyview.media.images import GreyImage


class Keypoints(NamedTuple):
    """Strongest first."""

    points: np.ndarray  # (N, 2) x, y
    scales: np.ndarray  # (N,) sigma in pixels
    contrasts: np.ndarray  # (N,)
    scores: np.ndarray = np.empty(0, np.float32)  # (N,); the default is for the first release's pickles


class Described(NamedTuple):
    points: np.ndarray  # (N, 2)
    frames: np.ndarray  # (N, 2, 2) from patch units to pixels
    descriptors: np.ndarray  # (N, D)
    groups: np.ndarray  # (N, 8 rotations, 2 scales, C)

    def __add__(self, other: "Described") -> "Described":  # type: ignore[override]
        return Described.joined([self, other])

    @staticmethod
    def joined(parts: Sequence["Described"]) -> "Described":
        return Described(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


class View(NamedTuple):
    """An image as refinement reads it."""

    image: GreyImage
    pyramid: Pyramid
    keypoints: Callable[[bool], Keypoints]  # given True, with the finest octave's, which cost most
