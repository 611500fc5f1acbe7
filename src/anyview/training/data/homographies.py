"""Batches for the dense descriptors: two views of a photo under a random homography, and shared points."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from anyview.training.data.pairs import cached_photo
from anyview.training.data.views import antialias, relight, rotation

_SIDE = 192
_MAX_LOG_ZOOM = np.log(4)
_MAX_LOG_TILT = np.log(1.7)
_HARSHNESS = 0.35
_CROPS_TRIED = 4


class ViewPair(NamedTuple):
    images: Tensor  # (2, 1, side, side)
    points: Tensor  # (2, N, 2)
    rotation: float  # radians, anticlockwise from view 0 to view 1
    halvings: float  # view 1 is smaller by 2 ** halvings


class ViewPairs(Dataset[ViewPair]):
    """Batch `step` depends only on the seed and the step, so a resumed run sees the same data."""

    def __init__(self, photos: Sequence[Path], points: int, seed: int, max_rotation: float) -> None:
        self.photos, self.points, self.seed, self.max_rotation = photos, points, seed, max_rotation

    def __getitem__(self, step: int) -> ViewPair:
        rng = np.random.default_rng([self.seed, step])
        path = self.photos[int(rng.integers(len(self.photos)))]
        photo = cv2.cvtColor(cached_photo(path), cv2.COLOR_RGB2GRAY)
        centres = rng.uniform(0.25, 0.75, (_CROPS_TRIED, 2)) * photo.shape[::-1]
        centre = max(centres, key=lambda xy: _detail(cv2.getRectSubPix(photo, (96, 96), xy.tolist())).mean())
        angle, log_zoom = rng.uniform(-1, 1) * self.max_rotation, rng.random() ** 2 * _MAX_LOG_ZOOM
        near = rotation(rng.uniform(0, 2 * np.pi)) * rng.uniform(0.8, 1.3)
        axis, log_tilt = rotation(rng.uniform(0, np.pi)), rng.uniform(0, _MAX_LOG_TILT)
        far = near @ axis @ np.diag(np.exp([log_tilt / 2, -log_tilt / 2])) @ axis.T @ rotation(-angle)
        (image0, to_photo0), (image1, to_photo1) = (
            _view(photo, centre, linear, rng) for linear in (near, far * np.exp(log_zoom))
        )

        pixels = np.indices((_SIDE, _SIDE), np.float32)[::-1].reshape(2, -1).T
        homography = np.linalg.inv(to_photo1) @ to_photo0
        there = cv2.perspectiveTransform(pixels[None], homography)[0]
        chances = (_detail(image0).ravel() ** 2 + 1e-9) * np.all((there > 0) & (there < _SIDE - 1), axis=1)
        chosen = rng.choice(len(pixels), self.points, p=chances / chances.sum())
        return ViewPair(
            torch.from_numpy(np.stack([image0, image1]))[:, None],
            torch.from_numpy(np.stack([pixels[chosen], there[chosen]])),
            float(angle),
            float(log_zoom / np.log(2)),
        )


def _detail(grey: np.ndarray) -> np.ndarray:
    """How much there is to describe about each pixel: little on flat ground and along straight edges."""
    corners = cv2.cornerMinEigenVal(cv2.GaussianBlur(grey, (0, 0), 1.0), 7)
    return np.maximum(corners, 0).astype(float) ** 0.4


def _view(
    photo: np.ndarray, centre: np.ndarray, linear: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The view, and the homography from it to the photo."""
    place, perspective, centring = np.eye(3), np.eye(3), np.eye(3)
    place[:2] = np.column_stack([linear, centre])
    perspective[2, :2] = rng.uniform(-0.15, 0.15, 2) / _SIDE
    centring[:2, 2] = -_SIDE / 2 + rng.uniform(-12, 12, 2)
    to_photo = place @ perspective @ centring
    grey = cv2.warpPerspective(
        antialias(photo.astype(np.float32) / 255, linear),
        to_photo,
        (_SIDE, _SIDE),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )
    return relight(grey, _HARSHNESS, rng), to_photo
