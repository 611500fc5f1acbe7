"""Stars and beads have no texture of their own, so they are matched by the triangles that they form."""

from itertools import combinations

import cv2
import numpy as np
from scipy import ndimage, stats
from scipy.spatial import KDTree

from anyview.media.images import sky, without_hot_pixels
from anyview.registration.transforms import apply, fit

_DETECTION = 6.0  # standard deviations of the smoothed sky
_WIDTH, _REACH = 1.6, 6  # pixels: of the window that weighs a star's light, and to its edge
_MOST, _BRIGHTEST, _NEIGHBOURS = 1000, 80, 6
_SAME_SHAPE, _TRIALS = 0.015, 1500
_SAME_STAR = 2.0  # pixels
_FEWEST, _CHANCE = 6, 1e-6


def find_stars(pixels: np.ndarray) -> np.ndarray:
    if (found := sky(pixels)) is None:
        return np.empty((0, 2))
    light = without_hot_pixels(*found)
    smooth = cv2.GaussianBlur(light, (0, 0), _WIDTH)
    noise = max(stats.median_abs_deviation(smooth[::3, ::3], None, scale="normal"), 1e-4 * smooth.max())
    is_peak = (smooth == cv2.dilate(smooth, np.ones((7, 7)))) & (smooth > _DETECTION * noise)
    is_peak &= ndimage.minimum_filter(np.isfinite(pixels), 2 * _REACH + 1, mode="constant")
    y, x = np.nonzero(is_peak)
    order = np.argsort(-smooth[y, x], kind="stable")[:_MOST]
    peaks = np.column_stack([x, y])[order]
    offsets = np.indices((2 * _REACH + 1,) * 2).reshape(2, -1).T - _REACH
    around = peaks[:, None] + offsets
    values, centres = light[around[..., 1], around[..., 0]], np.zeros(peaks.shape)
    for _ in range(25):  # the centroid under a window that follows it
        weights = values * np.exp(-((offsets - centres[:, None]) ** 2).sum(2) / (2 * 1.5 * _WIDTH**2))
        centres = (weights @ offsets / np.maximum(weights.sum(1, keepdims=True), 1e-9)).clip(-3, 3)
    stars = peaks + centres
    return np.delete(stars, KDTree(stars).query_pairs(_SAME_STAR, output_type="ndarray")[:, 1], 0)


def _triangles(stars: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their corners (N, 3, 2), from that opposite the shortest side, and the ratios of their sides."""
    near = KDTree(stars).query(stars, min(_NEIGHBOURS + 1, len(stars)))[1]
    triples = np.unique(np.sort(near[:, list(combinations(range(near.shape[1]), 3))].reshape(-1, 3)), axis=0)
    points = stars[triples]
    sides = np.linalg.norm(np.roll(points, 1, 1) - np.roll(points, 2, 1), axis=2)
    order = np.argsort(sides, 1)
    sides = np.take_along_axis(sides, order, 1)
    return np.take_along_axis(points, order[..., None], 1), sides[:, :2] / sides[:, 2:]


def match_stars(stars0: np.ndarray, stars1: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool] | None:
    """The same stars in each, and whether they are mirrored; None unless chance could not give so many."""
    if min(len(stars0), len(stars1)) < _FEWEST:
        return None
    (corners0, shapes0), (corners1, shapes1) = (
        _triangles(stars0[:_BRIGHTEST]),
        _triangles(stars1[:_BRIGHTEST]),
    )
    gaps, alike = KDTree(shapes1).query(shapes0, [1, 2, 3], distance_upper_bound=_SAME_SHAPE)
    rows, ranks = np.unravel_index(
        np.argsort(gaps, None)[: min(_TRIALS, np.isfinite(gaps).sum())], gaps.shape
    )
    if not len(rows):
        return None
    tree, there = KDTree(stars1), corners1[alike[rows, ranks]] @ (1, 1j)
    best = 0, stars0, False
    for mirrored in (False, True):
        axes = (-1 if mirrored else 1, 1j)
        here = corners0[rows] @ axes
        middle0, middle1 = here.mean(1, keepdims=True), there.mean(1, keepdims=True)
        factors = ((there - middle1) * (here - middle0).conj()).sum(1) / (abs(here - middle0) ** 2).sum(1)
        moved = (stars0[: 2 * _BRIGHTEST] @ axes - middle0) * factors[:, None] + middle1
        moved = np.stack([moved.real, moved.imag], 2)
        nearest = np.sort(tree.query(moved, distance_upper_bound=_SAME_STAR)[1], 1)
        counts = (np.diff(nearest, append=len(stars1)) > 0).sum(1)  # of distinct stars
        if counts.max() > best[0]:
            best = counts.max(), moved[counts.argmax()], mirrored
    _, moved, mirrored = best
    for _ in range(3):
        gaps, nearest = tree.query(moved, distance_upper_bound=_SAME_STAR)
        kept = np.flatnonzero(np.isfinite(gaps))
        kept = kept[np.unique(nearest[kept], return_index=True)[1]]
        if len(kept) < 4:
            return None
        pairs = stars0[kept], stars1[nearest[kept]]
        moved = apply(fit("affine" if len(kept) > 12 else "similarity", *pairs, mirrored), stars0)
    low, high = stars1.min(0) - _SAME_STAR, stars1.max(0) + _SAME_STAR
    inside = max(len(kept), ((moved > low) & (moved < high)).all(1).sum())
    hit = min(1, len(stars1) * np.pi * _SAME_STAR**2 / (high - low).prod())
    is_beyond_chance = 2 * len(rows) * stats.binom.sf(len(kept) - 4, inside - 3, hit) < _CHANCE
    is_most = len(kept) > 0.25 * min(inside, len(stars1))
    return (*pairs, mirrored) if len(kept) >= _FEWEST and is_beyond_chance and is_most else None
