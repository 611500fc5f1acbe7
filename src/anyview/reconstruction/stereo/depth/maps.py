"""An image's depth map, merged from what each of its pairs sees, and its file in the cache."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from anyview.output import content_hash, digest, replacing
from anyview.reconstruction.stereo.depth.matching import PairDepth, match_pair, normalise
from anyview.reconstruction.stereo.depth.rectification import GuidePlane, Rectification
from anyview.reconstruction.stereo.depth.sweep import sweep_depth
from anyview.reconstruction.stereo.options import MatchingOptions
from anyview.reconstruction.stereo.photos import Pixels, read_small_photo
from anyview.reconstruction.stereo.views import View, pixel_rays

# Raise this when the code, and not its options, changes what a depth map holds.
_REVISION = 1
_CORRELATION_LEVELS = 255
_MIN_NCC_SHORTFALL = 0.05  # no match is taken to be more precise than one with this much less than 1


class DepthMap(NamedTuple):
    """For each pixel of an image's shrunk copy, in the frame in which the image is stored."""

    distances: np.ndarray  # (h, w) float32, along the pixel's ray; NaN where there is no match
    correlations: np.ndarray  # (h, w) float32: the best NCC of the pairs that agree on that distance

    @property
    def is_rough(self) -> np.ndarray:
        """Where only the sweep gave a depth, as in foliage. Such pixels are given a correlation of 0."""
        return self.correlations == 0


class DepthTask(NamedTuple):
    """All that one depth map is made from.

    Attributes:
        reference: Its image.
        neighbours: The images that the sweep compares it with.
        num_pairs: How many of those, from the first, are matched with it too.
        points: The (N, 3) sparse points that the reference sees.
        options: The thresholds.
    """

    reference: View
    neighbours: Sequence[View]
    num_pairs: int
    points: np.ndarray
    options: MatchingOptions

    def path(self) -> Path:
        """Return the depth map's file in the cache, which is named by a hash of all this."""
        views = [view.fingerprint() for view in (self.reference, *self.neighbours)]
        key = digest(_REVISION, views, self.num_pairs, content_hash(self.points), self.options)
        return self.reference.small_photo.with_name(f"depth-{key}.npz")


def write_depth_map(task: DepthTask) -> None:
    """Make an image's depth map, and keep it in the cache. This runs on a worker."""
    views = task.reference, *task.neighbours
    pixels = [read_small_photo(view.small_photo) for view in views]
    nothing = np.full(pixels[0].is_valid.shape, np.nan, np.float32)
    distances, correlations = (
        _depth_map(task, pixels) if task.neighbours else (nothing, np.zeros_like(nothing))
    )
    with replacing(task.path()) as partial:
        np.savez(
            partial,
            distances=distances,
            correlations=cv2.convertScaleAbs(correlations, alpha=_CORRELATION_LEVELS),
        )


def _depth_map(task: DepthTask, pixels: Sequence[Pixels]) -> DepthMap:
    """Sweep for rough depths, match each pair within their range, and let them fill what the pairs leave."""
    view, points, options = task.reference, task.reference.in_camera(task.points), task.options
    rough, is_clear = sweep_depth([view, *task.neighbours], pixels, points, options.sweep)
    point_sets = points, pixel_rays(view.camera_for(rough))[is_clear] * rough[is_clear, None]
    reference, pairs = normalise(view, pixels[0], options), []
    for source, image in zip(task.neighbours[: task.num_pairs], pixels[1:], strict=False):
        rectification = Rectification(view, source, points, options)
        if pair := match_pair(
            rectification, reference, normalise(source, image, options), point_sets, options
        ):
            pairs.append(pair)
    nothing = np.full_like(reference.contrast, np.nan)
    distances, correlations = _merge(pairs or [PairDepth(nothing, nothing, nothing)], options)
    matched_share = cv2.blur(np.isfinite(distances).astype(np.float32), (options.rough_window_px,) * 2)
    is_rough = (
        np.isnan(distances) & (matched_share < options.rough_max_matched_share) & (reference.is_valid > 0)
    )
    rough = _without_sunken(rough, is_clear, distances, view, points, options)
    distances[is_rough] = cv2.resize(rough, distances.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)[
        is_rough
    ]
    return DepthMap(distances, correlations)


def _without_sunken(
    rough: np.ndarray,
    is_clear: np.ndarray,
    matched: np.ndarray,
    view: View,
    points: np.ndarray,
    options: MatchingOptions,
) -> np.ndarray:
    """Drop the unclear rough depths that lie behind all matches around them, as foliage never does."""
    guide = GuidePlane.through(points)
    of_guide = guide.inverse_distances(pixel_rays(view.camera_for(rough)))
    relative = np.nan_to_num(
        cv2.resize(matched, rough.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) * of_guide
    )
    side = max(1, round(options.background_window_ratio * max(rough.shape)))
    background = cv2.dilate(cv2.medianBlur(relative.astype(np.float32), 5), np.ones((side, side)))
    return np.where(
        is_clear | (rough * of_guide < np.where(background > 0, background, 1) * options.max_sunken_ratio),
        rough,
        np.float32(np.nan),
    )


def read_depth_map(path: Path) -> DepthMap:
    """Read what `write_depth_map` wrote."""
    with np.load(path) as arrays:
        return DepthMap(arrays["distances"], arrays["correlations"] / np.float32(_CORRELATION_LEVELS))


def _merge(pairs: Sequence[PairDepth], options: MatchingOptions) -> DepthMap:
    """At each pixel, take the depth with most correlation behind it, and average the pairs that agree."""
    inverse_distances, sensitivities, correlations = map(np.array, zip(*pairs, strict=True))
    correlations[np.isnan(inverse_distances) | np.isnan(correlations)] = 0
    tolerances = options.agreement_px * sensitivities
    supports = correlations.copy()
    for first, second in combinations(range(len(pairs)), 2):
        agree = np.abs(inverse_distances[first] - inverse_distances[second]) < np.maximum(
            tolerances[first], tolerances[second]
        )
        supports[first] += agree * correlations[second]
        supports[second] += agree * correlations[first]
    best = supports.argmax(0)[None]
    chosen, tolerance = (np.take_along_axis(one, best, 0) for one in (inverse_distances, tolerances))
    agrees = (np.abs(inverse_distances - chosen) < np.maximum(tolerances, tolerance)) & (correlations > 0)
    variances = sensitivities**2 * np.maximum(1 - correlations, _MIN_NCC_SHORTFALL)
    weights = np.divide(1, variances, out=np.zeros_like(variances), where=agrees)
    total = np.where(agrees, weights * inverse_distances, 0).sum(0)
    distances = np.divide(weights.sum(0), total, out=np.full_like(total, np.nan), where=total > 0)
    return DepthMap(distances, (correlations * agrees).max(0))
