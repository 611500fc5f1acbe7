"""Scoring a descriptor on pairs with known homographies."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from anyview.matching.extraction import Features, extract
from anyview.matching.matcher import match
from anyview.matching.plane import dominant_plane
from anyview.media.images import MAX_PIXELS, read_grey
from anyview.media.sequences import KnownPair

PCK_PIXELS = (1, 2, 5)
CORNER_PIXELS = (1, 3, 5)
_BLOCK = 1024


def transfer(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    there = points @ homography[:, :2].T + homography[:, 2]
    return there[:, :2] / there[:, 2:]


def changed_view(grey: np.ndarray, degrees: float, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    """The image shrunk `zoom` times and rotated anticlockwise, with alpha, and the 3x3 of that change."""
    full = np.array(grey.shape[::-1])
    size = np.maximum(1, np.rint(full / zoom)).astype(int)
    shrink = np.diag([*(size / full), 1])
    shrink[:2, 2] = (size / full - 1) / 2
    rotation = cv2.getRotationMatrix2D(((size - 1) / 2).tolist(), degrees, 1)
    canvas = np.ceil(np.abs(rotation[:, :2]) @ size - 1e-6).astype(int)
    rotation[:, 2] += (canvas - size) / 2
    small = cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA)
    rotated = cv2.warpAffine(
        small, rotation, canvas.tolist(), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    alpha = cv2.warpAffine(np.ones_like(small), rotation, canvas.tolist(), flags=cv2.INTER_NEAREST)
    return np.dstack([rotated, alpha]), np.vstack([rotation, [0, 0, 1]]) @ shrink


def in_overlap(points0: np.ndarray, homography: np.ndarray, size1: tuple[int, ...]) -> np.ndarray:
    there = transfer(homography, points0)
    return np.all((there >= -0.5) & (there <= np.array(size1) - 0.5), axis=1)


def pck(
    truth: np.ndarray, descriptors0: np.ndarray, points1: np.ndarray, descriptors1: np.ndarray
) -> np.ndarray:
    """For each of PCK_PIXELS, the share of points whose nearest descriptor lies that near its true place."""
    if not len(truth) or not len(points1):
        return np.zeros(len(PCK_PIXELS))
    blocks = np.array_split(descriptors0, len(truth) // _BLOCK + 1)
    nearest = np.concatenate([(block @ descriptors1.T).argmax(1) for block in blocks])
    return (np.linalg.norm(points1[nearest] - truth, axis=1)[:, None] <= PCK_PIXELS).mean(0)


def _corner_error(features0: Features, features1: Features, truth: np.ndarray, seed: int) -> float | None:
    result = match(features0, features1, seed=seed)
    if not result.verified:
        return None
    found = dominant_plane(result, features1.image_size, seed).homography
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * (np.array(features0.image_size) - 1)
    return float(np.linalg.norm(transfer(found, corners) - transfer(truth, corners), axis=1).mean())


def evaluate(
    pairs: Iterable[KnownPair],
    rotations: tuple[float, float],
    zooms: tuple[float, float],
    seed: int,
    **extraction: Any,
) -> dict[str, Any]:
    """Each pair's second image is first rotated and shrunk by random amounts from the given ranges."""

    @lru_cache(maxsize=1)  # a sequence's pairs share their first image
    def first_features(path: Path) -> Features:
        return extract(path, **extraction)

    rng, rows = np.random.default_rng(seed), []
    for pair in pairs:
        features0, rotation, zoom = first_features(pair.image0), rng.uniform(*rotations), rng.uniform(*zooms)
        if (rotation, zoom) == (0, 1):
            features1 = extract(pair.image1, **extraction)
            truth, size1 = pair.homography, features1.image_size
        else:
            image = read_grey(pair.image1, MAX_PIXELS)
            view, change = changed_view(image.pixels, rotation, zoom)
            features1, truth, size1 = extract(view, **extraction), change @ pair.homography, image.size
        seen = in_overlap(features0.keypoints, pair.homography, size1)
        places = transfer(truth, features0.keypoints[seen])
        shares = pck(places, features0.descriptors[seen], features1.keypoints, features1.descriptors)
        rows.append((pair.name, shares, _corner_error(features0, features1, truth, seed)))

    def by_pixels(pixels: tuple[int, ...], shares: Iterable[Any]) -> dict[str, float]:
        return {str(limit): round(float(share), 4) for limit, share in zip(pixels, shares, strict=True)}

    errors = np.array([np.inf if error is None else error for *_, error in rows])
    return {
        "pck": by_pixels(PCK_PIXELS, np.mean([shares for _, shares, _ in rows], axis=0)),
        "homography": by_pixels(CORNER_PIXELS, (errors[:, None] <= CORNER_PIXELS).mean(0)),
        "pairs": [
            {"name": name, "pck": by_pixels(PCK_PIXELS, shares), "corner_error": error}
            for name, shares, error in rows
        ],
    }
