"""Data for the dense descriptors: views of a photo under random homographies, and points that all show."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from anyview.training.data.pairs import cached_photo
from anyview.training.data.views import antialias, relight, rotation

_PHOTO_PIXELS_RANGE = (0.8, 2.0)  # for one pixel of a view that is not shrunk
_MAX_LOG_TILT = np.log(2.0)
_MAX_PERSPECTIVE = 0.2  # the change of scale across a view
_HARSHNESS_RANGE = (0.1, 0.55)
_DEFOCUSED_SHARE = 0.12
_DEFOCUS_RANGE = (1.0, 3.0)  # pixels
_JITTER = 0.8  # pixels: a detector does not find quite the same point twice
_CROPS_TRIED = 3  # the one with most detail is taken


class Viewpoints(NamedTuple):
    """How the views of one set are drawn."""

    side: int  # of a view that is not shrunk, in pixels
    max_rotation: float  # radians to either side, so two views differ by up to twice this
    halvings: tuple[tuple[float, float], ...]  # for each view, the range of the log2 of its shrinking
    # How far off centre a view may lie, as a share of its side.
    max_shift: float = 0.2
    # A view that is shrunk by z is side / z**u long, with u uniform between this and 1.
    # Views that are all framed alike teach a deep head to tell points by their distance from the border.
    min_cropping: float = 0.0


class ViewSet(NamedTuple):
    images: list[Tensor]  # each (1, 1, side, side), with its own side
    points: Tensor  # (views, N, 2)


class _Crop(NamedTuple):
    photo: np.ndarray
    centre: np.ndarray
    photo_pixels: float

    def detail(self) -> float:
        return _detail(cv2.getRectSubPix(self.photo, (96, 96), self.centre.tolist())).mean()


class ViewSets:
    """A set depends only on the seed and its number, so a resumed run sees the same data."""

    def __init__(self, photos: Sequence[Path], viewpoints: Viewpoints, points: int, seed: int) -> None:
        self.photos, self.viewpoints, self.points, self.seed = photos, viewpoints, points, seed

    def __getitem__(self, number: int) -> ViewSet:
        rng = np.random.default_rng([self.seed, number])
        side, max_rotation, halvings, max_shift, min_cropping = self.viewpoints
        crops = [self._crop(rng) for _ in range(_CROPS_TRIED)]
        photo, centre, photo_pixels = max(crops, key=_Crop.detail)
        upright = rotation(rng.uniform(0, 2 * np.pi)) * photo_pixels

        images, to_photo = [], []
        for low, high in halvings:
            zoom = 2 ** rng.uniform(low, high)
            linear = upright @ _tilt(rng) @ rotation(rng.uniform(-max_rotation, max_rotation)) * zoom
            own_side = round(side / zoom ** rng.uniform(min_cropping, 1))
            to_photo.append(_homography(centre, linear, own_side, max_shift, rng))
            images.append(_view(photo, to_photo[-1], own_side))
        points = _shared_points(images, to_photo, self.points, rng)
        relit = [torch.from_numpy(_photographed(image, rng))[None, None] for image in images]
        return ViewSet(relit, torch.from_numpy(points))

    def _crop(self, rng: np.random.Generator) -> _Crop:
        photo = cv2.cvtColor(
            cached_photo(self.photos[int(rng.integers(len(self.photos)))]), cv2.COLOR_RGB2GRAY
        )
        size, side = np.array(photo.shape[::-1]), self.viewpoints.side
        # A view that reached far past the photo would show mostly its mirror images.
        fewest, most = _PHOTO_PIXELS_RANGE
        photo_pixels = rng.uniform(fewest, np.clip(size.max() / side, fewest, most))
        play = np.maximum(size - side * photo_pixels, 0.2 * size)
        return _Crop(photo, size / 2 + rng.uniform(-0.5, 0.5, 2) * play, photo_pixels)


def _detail(grey: np.ndarray) -> np.ndarray:
    """How much there is to describe about each pixel: little on flat ground and along straight edges."""
    corners = cv2.cornerMinEigenVal(cv2.GaussianBlur(grey, (0, 0), 1.0), 7)
    return np.maximum(corners, 0).astype(float) ** 0.4


def _tilt(rng: np.random.Generator) -> np.ndarray:
    """Draw a foreshortening that keeps areas. Mild ones are the most common."""
    axis, log_tilt = rotation(rng.uniform(0, np.pi)), rng.random() ** 2 * _MAX_LOG_TILT
    return axis @ np.diag(np.exp([log_tilt / 2, -log_tilt / 2])) @ axis.T


def _homography(
    centre: np.ndarray, linear: np.ndarray, side: int, max_shift: float, rng: np.random.Generator
) -> np.ndarray:
    """Draw the homography from a view to the photo."""
    place, perspective, centring = np.eye(3), np.eye(3), np.eye(3)
    place[:2] = np.column_stack([linear, centre])
    perspective[2, :2] = rng.uniform(-_MAX_PERSPECTIVE, _MAX_PERSPECTIVE, 2) / side
    centring[:2, 2] = -side * rng.uniform(0.5 - max_shift, 0.5 + max_shift, 2)
    return place @ perspective @ centring


def _view(photo: np.ndarray, to_photo: np.ndarray, side: int) -> np.ndarray:
    middle = side / 2 + np.array([[[0.0, 0], [1, 0], [0, 1]]])
    origin, *steps = cv2.perspectiveTransform(middle, to_photo)[0]
    return cv2.warpPerspective(
        antialias(photo.astype(np.float32) / 255, (steps - origin).T),
        to_photo,
        (side, side),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )


def _photographed(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < _DEFOCUSED_SHARE:
        grey = cv2.GaussianBlur(grey, (0, 0), rng.uniform(*_DEFOCUS_RANGE))
    return relight(grey, rng.uniform(*_HARSHNESS_RANGE), rng)


def _shared_points(
    images: list[np.ndarray], to_photo: list[np.ndarray], count: int, rng: np.random.Generator
) -> np.ndarray:
    """Choose points (views, count, 2) that every view shows, mostly where the first has detail."""
    pixels = np.indices(images[0].shape, np.float32)[::-1].reshape(2, -1).T
    places = np.stack(
        [cv2.perspectiveTransform(pixels[None], np.linalg.inv(own) @ to_photo[0])[0] for own in to_photo]
    )
    last = np.array([len(image) - 1 for image in images])[:, None, None]
    chances = (_detail(images[0]).ravel() ** 2 + 1e-9) * np.all((places > 0) & (places < last), axis=(0, 2))
    chosen = places[:, rng.choice(len(pixels), count, p=chances / chances.sum())]
    return np.clip(chosen + rng.normal(0, _JITTER, chosen.shape), 0, last).astype(np.float32)
