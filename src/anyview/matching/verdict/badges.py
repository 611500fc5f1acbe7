"""One badge in opposite corners of two images, which looks just like the overlap of two diagonal tiles.

Tiles agree up to the rim of their overlap, and each goes on past it. A badge has a margin in which the images
differ or, if it has none, it ends in a seam exactly where the overlap does.
"""

import cv2
import numpy as np

from anyview.matching.matches import Matches
from anyview.media.images import GreyImage

_MIN_MATCHES = 5
_CORNER_SHARE = 0.45  # of the width and of the height: how far a badge and its margins may reach
_MAX_RESIDUAL_PIXELS = 1.5
_MAX_ROTATION = np.radians(1.0)
_MIN_SIDE_PIXELS = 32  # of the overlap
_PAD = 10  # pixels that are looked at beyond the overlap
_RIM = slice(_PAD + 2, _PAD + 5)  # just inside it, clear of what interpolation has mixed
_MIN_DIFFERENCE = 0.015  # of the range 0 to 1, at a rim or across a seam
_MIN_RIM_RATIO = 2.5  # of the difference at a rim, to that in the middle
_MIN_SEAM_RATIO = 1.4  # of the step across a seam, to those beside it
_MISFIT_PIXELS = 0.5  # a difference that so small a shift would make is none
_MIN_BROKEN_SIDES = 3


def corner_shift(matches: Matches, images: tuple[GreyImage, GreyImage]) -> tuple[float, np.ndarray] | None:
    """The zoom and shift, if any, by which upright matches take a corner of image 0 to the opposite one."""
    one, other = (
        points / image.pixels.shape[::-1] - 0.5
        for points, image in zip((matches.points0, matches.points1), images, strict=True)
    )
    is_opposite = (one * other < 0) & (np.minimum(np.abs(one), np.abs(other)) > 0.5 - _CORNER_SHARE)
    matches = matches[is_opposite.all(1)]
    if len(matches) < _MIN_MATCHES:
        return None
    matrix, is_inlier = cv2.estimateAffinePartial2D(
        matches.points0, matches.points1, ransacReprojThreshold=_MAX_RESIDUAL_PIXELS, maxIters=200
    )
    if matrix is None or is_inlier.sum() < _MIN_MATCHES:
        return None
    if not abs(matrix[1, 0]) < _MAX_ROTATION * matrix[0, 0]:
        return None
    inliers, zoom = matches[is_inlier.ravel() > 0], float(matrix[0, 0])
    return zoom, np.median(inliers.points1 - zoom * inliers.points0, axis=0)


def badge_box(zoom: float, shift: np.ndarray, images: tuple[GreyImage, GreyImage]) -> np.ndarray | None:
    """The (2, 2) corners in image 0 of the overlap that this motion gives, if that holds only a badge."""
    size0, size1 = (np.array(image.pixels.shape[::-1]) for image in images)
    low = np.rint(np.maximum(-shift / zoom, 0)).astype(int)
    high = np.rint(np.minimum((size1 - shift) / zoom, size0)).astype(int)
    sides = high - low
    if sides.min() < _MIN_SIDE_PIXELS or (sides > _CORNER_SHARE * size0).any():
        return None
    one, other = (
        cv2.warpAffine(
            image.pixels,
            np.column_stack([scale * np.eye(2), scale * (low - _PAD) + offset]),
            (sides + 2 * _PAD).tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        for image, scale, offset in zip(images, (1, zoom), (0, shift), strict=True)
    )
    differences, usual = _differences(one, other)
    broken = sum(
        np.rot90(differences, turns)[_RIM, _PAD:-_PAD].mean() > _MIN_DIFFERENCE + _MIN_RIM_RATIO * usual
        or any(_has_seam(np.rot90(pixels, turns)) for pixels in (one, other))
        for turns in range(4)
    )
    return np.array([low, high]) if broken >= _MIN_BROKEN_SIDES else None


def _differences(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, float]:
    """What a gain, a slope of shading and a small motion leave unexplained, and its mean in the middle."""
    one, other = (cv2.GaussianBlur(pixels, (3, 3), 0) for pixels in (one, other))
    height, width = one.shape
    middle = np.s_[3 * height // 10 : -3 * height // 10, 3 * width // 10 : -3 * width // 10]
    (y, x), (down, across) = np.indices(one.shape), np.gradient(one)
    small_motion = across, down, x * across + y * down, y * across - x * down
    terms = np.dstack([one, np.ones_like(one), x, y, *small_motion])
    weights = np.linalg.lstsq(terms[middle].reshape(-1, terms.shape[2]), other[middle].ravel(), rcond=None)[0]
    differences = np.maximum(np.abs(terms @ weights - other) - _MISFIT_PIXELS * np.hypot(across, down), 0)
    return differences, float(differences[middle].mean())


def _has_seam(pixels: np.ndarray) -> bool:
    """Whether the image has an edge along the top of the overlap, and not along the rows near it."""
    rows = pixels[: 2 * _PAD, _PAD:-_PAD]
    steps = np.median(np.abs(rows[2:] - rows[:-2]), axis=1)
    return bool(steps[_PAD - 2 : _PAD].max() > _MIN_DIFFERENCE + _MIN_SEAM_RATIO * np.median(steps))
