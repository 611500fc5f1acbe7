"""A street photographed on foot: gravel, two house fronts, a sign before them, and a plain sky."""

from typing import NamedTuple

import cv2
import numpy as np
from skimage import data

from anyview.matching.dense.flow import pixel_grid

SKY, GROUND, NEAR_HOUSE, FAR_HOUSE, SIGN = range(5)
_EYE_HEIGHT = 1.6
_SUPERSAMPLING = 4


class Street(NamedTuple):
    images: list[np.ndarray]
    surfaces: np.ndarray  # what each pixel of image 0 shows
    truth: np.ndarray  # where it lies in image 1
    is_seen: np.ndarray  # whether image 1 shows it there


def _surfaces(rng, fronts, slab, grain):
    """Each one's texture, a corner and two edges, in metres. y is down, and the cameras look along z."""
    grains = sum(cv2.GaussianBlur(rng.normal(0, 1, (900, 1200)), (0, 0), sigma) * sigma for sigma in (1, 3))
    joints = (np.indices(grains.shape) % slab < 3).any(0) if slab else 0
    return {
        GROUND: (0.3 + grain * grains - 0.15 * joints, (-15, 0, 24), (30, 0, 0), (0, 0, -21)),
        FAR_HOUSE: (fronts[0] / 300, (-2, -8, 20), (16, 0, 2), (0, 8, 0)),
        NEAR_HOUSE: (fronts[1] / 300, (-10, -6, 14), (8, 0, 6), (0, 6, 0)),
        SIGN: (fronts[2] / 300, (2, -3.5, 14), (2.5, 0, 0), (0, 2.5, 0)),
    }


def street(step, width=480, seed=0, fronts=None, noise=0.004, slab=0, grain=0.08):
    """Photograph it twice, `step` metres apart sideways. A `slab` of 20 paves it in half-metre squares."""
    rng = np.random.default_rng(seed)
    fronts = fronts or [data.camera(), data.astronaut().mean(2), data.coins()]
    surfaces, size = _surfaces(rng, fronts, slab, grain), (width, 2 * width // 3)
    lens = np.array([[0.9 * width, 0, size[0] / 2], [0, 0.9 * width, size[1] / 2], [0, 0, 1]])
    finer = np.diag([_SUPERSAMPLING, _SUPERSAMPLING, 1.0])
    finer[:2, 2] = (_SUPERSAMPLING - 1) / 2
    images, shown, homographies = [], [], []
    for x in (0, step):
        camera = lens @ cv2.Rodrigues(np.array([0, x / 25, 0]))[0]
        canvas, labels, own = np.full(np.array(size[::-1]) * _SUPERSAMPLING, 0.92), np.zeros(size[::-1]), {}
        for label, (texture, corner, across, down) in surfaces.items():
            axes = np.column_stack([across, down, np.subtract(corner, (x, -_EYE_HEIGHT, 0))])
            own[label] = camera @ (axes / (*texture.shape[::-1], 1))
            cv2.warpPerspective(
                texture, finer @ own[label], canvas.shape[::-1], canvas, borderMode=cv2.BORDER_TRANSPARENT
            )
            labels[cv2.warpPerspective(np.ones_like(texture), own[label], size) > 0.5] = label
        image = cv2.GaussianBlur(cv2.resize(canvas, size, interpolation=cv2.INTER_AREA), (0, 0), 0.5)
        images.append((255 * (image + rng.normal(0, noise, image.shape))).clip(0, 255).astype(np.uint8))
        shown.append(labels)
        homographies.append(own)

    truth = pixel_grid(shown[0].shape)
    for label in surfaces:
        homography = homographies[1][label] @ np.linalg.inv(homographies[0][label])
        truth[shown[0] == label] = cv2.perspectiveTransform(truth, homography)[shown[0] == label]
    is_seen = (cv2.remap(shown[1], truth, None, cv2.INTER_NEAREST) == shown[0]) & (shown[0] != SKY)
    return Street(images, shown[0], truth, is_seen)
