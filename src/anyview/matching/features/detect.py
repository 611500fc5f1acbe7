"""Keypoints: extrema of the difference of Gaussians, with a position and a scale but no angle."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from anyview.matching.features.values import Keypoints
from anyview.matching.options import FeatureOptions
from anyview.media.images import GreyImage

_LEVELS = 3  # searched in each octave
_STEP = 2 ** (1 / _LEVELS)
_CAMERA_BLUR = 0.5
_BORDER = 3
_MIN_SIDE = 2 * _BORDER + 2
_SQUARE = np.ones((3, 3), np.uint8)
Octave = tuple[np.ndarray, float, int]  # its blurred images, the first one's blur, and its pixel's size


def coarse_only(keypoints: Keypoints, options: FeatureOptions) -> Keypoints:
    is_coarse = keypoints.scales >= options.finest_blur * _STEP ** (_LEVELS + 0.5)
    return Keypoints(*(column[is_coarse] for column in keypoints))


def detect(image: GreyImage, limit: int, options: FeatureOptions) -> Keypoints:
    """The `limit` strongest blobs of any size."""
    found = add_finest(detect_coarse(image, options), 0, image, options)
    return Keypoints(*(column[:limit] for column in found))


def detect_coarse(image: GreyImage, options: FeatureOptions) -> Keypoints:
    """The blobs of the image's opaque part, but for the finest octave.

    That octave is two thirds of the cost, and holds few of the strongest blobs.
    """
    rows = _blobs(_coarse_octaves(image.pixels, options), image.opaque, options)
    scores = _scores(rows, image.pixels.shape, options)
    return _in_order(np.argsort(-scores), rows, scores)


def add_finest(coarse: Keypoints, kept: int, image: GreyImage, options: FeatureOptions) -> Keypoints:
    """All the blobs. The first `kept` coarse ones, which may be in use already, stay first."""
    grey, blur = image.pixels, options.finest_blur
    stack = _stack([_blur(grey, _CAMERA_BLUR, blur)], blur)
    finest = _blobs([(stack, blur, 1)] if min(grey.shape) > _MIN_SIDE else [], image.opaque, options)
    rows = np.vstack([np.column_stack(coarse[:3]), finest])
    ceiling = coarse.scores[:kept].min(initial=np.inf)
    fine_scores = _scores(rows, grey.shape, options)[len(coarse.scores) :]
    scores = np.append(coarse.scores, np.minimum(fine_scores, ceiling))
    return _in_order(np.append(np.arange(kept), kept + np.argsort(-scores[kept:])), rows, scores)


def _in_order(order: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> Keypoints:
    ranked = rows.take(order, axis=0)
    return Keypoints(ranked[:, :2].copy(), ranked[:, 2].copy(), ranked[:, 3].copy(), scores[order])


def _blobs(octaves: Iterable[Octave], opaque: np.ndarray | None, options: FeatureOptions) -> np.ndarray:
    """(N, 4): x, y, scale and contrast."""
    candidates = [_neighbourhoods(octave, options.min_contrast) for octave in octaves]
    if not candidates:
        return np.empty((0, 4), np.float32)
    # All octaves are interpolated at once, since the smaller ones would cost more in calls than in work.
    rows = _interpolated(np.hstack(candidates), options)
    if opaque is not None:
        clearance = cv2.distanceTransform(opaque.astype(np.uint8), cv2.DIST_L2, 3)
        x, y = np.rint(rows[:, :2]).astype(int).T
        rows = rows[clearance[y, x] > 2 * rows[:, 2]]
    return rows


def _scores(rows: np.ndarray, shape: tuple[int, ...], options: FeatureOptions) -> np.ndarray:
    # Fine blobs far outnumber coarse ones, and are the first to go when the view changes.
    scores = rows[:, 3] * np.minimum(rows[:, 2], options.max_scored_scale)
    return scores / np.sqrt(1 + _stronger_nearby(rows[:, :2], scores, shape, options.crowd_cells))


def _stronger_nearby(
    points: np.ndarray, scores: np.ndarray, shape: tuple[int, ...], count: int
) -> np.ndarray:
    """How many points in each one's cell outscore it. Damping by this keeps one busy tree from taking all."""
    cell = max((shape[0] * shape[1] / count) ** 0.5, max(shape) / 100)
    # Counted from the image's centre, so that a quarter rotation gives the same cells.
    x, y = (
        ((axis - (side - 1) / 2) / cell + 64).astype(np.int16)
        for axis, side in zip(points.T, shape[::-1], strict=True)
    )
    cells, order = x + 128 * y, np.argsort(-scores)
    order = order[np.argsort(cells[order], kind="stable")]
    counts, ranks = np.bincount(cells), np.empty(len(points), np.float32)
    ranks[order] = np.arange(len(points)) - (counts.cumsum() - counts)[cells[order]]
    return ranks


def _blur(image: np.ndarray, has: float, wanted: float, out: np.ndarray | None = None) -> np.ndarray:
    sigma = (wanted**2 - has**2) ** 0.5
    width = 2 * int(3 * sigma + 0.8) + 1
    return cv2.GaussianBlur(image, (width, width), sigma, dst=out)


def _stack(first: list[np.ndarray], blur: float) -> np.ndarray:
    """An octave's blurred images (_LEVELS + 3, h, w), from the first of them."""
    stack = np.empty((_LEVELS + 3, *first[0].shape), np.float32)
    for level, out in enumerate(stack):
        if level < len(first):
            out[:] = first[level]
        else:
            _blur(stack[level - 1], blur * _STEP ** (level - 1), blur * _STEP**level, out)
    return stack


def _coarse_octaves(grey: np.ndarray, options: FeatureOptions) -> Iterator[Octave]:
    """The first of them, like the finest, has half as many samples a blob as SIFT's, to save time."""
    blur, pixel = options.finest_blur, 2
    first = [_blur(grey, _CAMERA_BLUR, 2 * blur)[::2, ::2]]
    while min(first[0].shape) > _MIN_SIDE:
        stack = _stack(first, blur)
        yield stack, blur, pixel
        if blur == options.finest_blur:
            first, blur = list(stack[_LEVELS:]), 2 * blur
        else:
            first, pixel = list(stack[_LEVELS:, ::2, ::2]), 2 * pixel


def _candidates(stack: np.ndarray, min_contrast: float) -> np.ndarray:
    """Flat indices of the differences whose magnitude tops their 8 neighbours and those above and below."""
    _, height, width = stack.shape
    found, rivals = [], np.empty_like(stack[0])
    finer, here = cv2.absdiff(stack[1], stack[0]), cv2.absdiff(stack[2], stack[1])
    for level in range(1, _LEVELS + 1):
        cv2.max(cv2.dilate(here, _SQUARE, rivals), finer, rivals)
        coarser = cv2.absdiff(stack[level + 2], stack[level + 1], finer)
        cv2.max(rivals, coarser, rivals)
        is_peak = here >= rivals
        is_peak[:_BORDER] = is_peak[-_BORDER:] = is_peak[:, :_BORDER] = is_peak[:, -_BORDER:] = False
        peaks = np.flatnonzero(is_peak)
        found.append(peaks[here.take(peaks) > min_contrast] + level * height * width)
        finer, here = here, coarser
    return np.concatenate(found)


def _neighbourhoods(octave: Octave, min_contrast: float) -> np.ndarray:
    """(16, N): each candidate's x, y and level, its octave's blur and pixel, and 11 differences round it."""
    stack, blur, pixel = octave
    _, height, width = stack.shape
    at, flat, plane = _candidates(stack, min_contrast), stack.ravel(), height * width
    around = np.array([0, -1, 1, -width, width, -width - 1, 1 - width, width - 1, width + 1, -plane, plane])
    places, found = around[:, None] + at, np.empty((16, len(at)), np.float32)
    row, found[0] = np.divmod(at.astype(np.int32), width)
    found[2], found[1] = np.divmod(row, height)
    found[3], found[4] = blur, pixel
    np.subtract(flat[plane:].take(places), flat.take(places), out=found[5:])
    return found


def _interpolated(neighbourhoods: np.ndarray, options: FeatureOptions) -> np.ndarray:
    """(N, 4): x, y, scale and contrast at the peak of a quadratic through each one. Edges are left out."""
    (x, y, level, blur, pixel), values = neighbourhoods[:5], neighbourhoods[5:]
    centre, left, right, up, down, *corners, finer, coarser = values * np.sign(values[0])
    gx, gy = (right - left) / 2, (down - up) / 2
    hxx, hyy = left + right - 2 * centre, up + down - 2 * centre
    hxy = (corners[0] - corners[1] - corners[2] + corners[3]) / 4
    determinant = hxx * hyy - hxy**2
    is_blob = determinant * (options.max_elongation + 1) ** 2 > options.max_elongation * (hxx + hyy) ** 2
    determinant = np.where(is_blob, determinant, 1)
    dx, dy = (hxy * gy - hyy * gx) / determinant, (hxy * gx - hxx * gy) / determinant
    dlevel = 0.5 * (coarser - finer) / np.maximum(2 * centre - finer - coarser, 1e-12)
    contrast = centre + 0.5 * (gx * dx + gy * dy)

    keep = np.flatnonzero(is_blob & (np.abs(dx) < 1) & (np.abs(dy) < 1))
    scale = blur[keep] * _STEP ** (level[keep] + dlevel[keep])
    return np.column_stack(
        [*(values * pixel[keep] for values in ((x + dx)[keep], (y + dy)[keep], scale)), contrast[keep]]
    )
