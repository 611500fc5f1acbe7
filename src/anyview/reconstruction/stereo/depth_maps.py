"""An image's depth map, merged from what each of its pairs sees, and its file in the cache."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anyview.output import content_hash, digest, replacing
from anyview.reconstruction.stereo.matching import PairDepth, match_pair, read_pyramid
from anyview.reconstruction.stereo.options import MatchingOptions
from anyview.reconstruction.stereo.rectification import Rectification
from anyview.reconstruction.stereo.views import View

# Raise this when the code, and not its options, changes what a depth map holds.
_REVISION = 1
_CORRELATION_LEVELS = 255
_MIN_NCC_SHORTFALL = 0.05  # no match is taken to be more precise than one with this much less than 1


class DepthMap(NamedTuple):
    """For each pixel of an image's shrunk copy, in the frame in which the image is stored."""

    distances: np.ndarray  # (h, w) float32, along the pixel's ray; NaN where there is no match
    correlations: np.ndarray  # (h, w) float32: the best NCC of the pairs that agree on that distance


class DepthTask(NamedTuple):
    """All that one depth map is made from. `points` are the (N, 3) sparse points that the reference sees."""

    reference: View
    sources: Sequence[View]
    points: np.ndarray
    options: MatchingOptions

    def path(self) -> Path:
        """Return the depth map's file in the cache, which is named by a hash of all this."""
        views = [view.fingerprint() for view in (self.reference, *self.sources)]
        key = digest(_REVISION, views, content_hash(self.points), self.options)
        return self.reference.small_photo.with_name(f"depth-{key}.npz")


def write_depth_map(task: DepthTask) -> None:
    """Match an image with each of its sources, and keep the result in the cache. This runs on a worker."""
    reference, options = read_pyramid(task.reference, task.options), task.options
    points, pairs = task.reference.in_camera(task.points), []
    for source in task.sources:
        rectification = Rectification(task.reference, source, points, options)
        if pair := match_pair(rectification, reference, read_pyramid(source, options), options):
            pairs.append(pair)
    nothing = np.full(reference.fine.contrast.shape, np.nan, np.float32)
    distances, correlations = _merge(pairs or [PairDepth(nothing, nothing, nothing)], options)
    levels = np.rint(_CORRELATION_LEVELS * correlations.clip(0, 1)).astype(np.uint8)
    with replacing(task.path()) as partial:
        np.savez(partial, distances=distances, correlations=levels)


def read_depth_map(path: Path) -> DepthMap:
    """Read what `write_depth_map` wrote."""
    with np.load(path) as arrays:
        return DepthMap(arrays["distances"], arrays["correlations"] / np.float32(_CORRELATION_LEVELS))


def _merge(pairs: Sequence[PairDepth], options: MatchingOptions) -> DepthMap:
    """At each pixel, take the depth with most correlation behind it, and average the pairs that agree."""
    inverse_distances, sensitivities, correlations = map(np.array, zip(*pairs, strict=True))
    correlations[np.isnan(inverse_distances)] = 0

    def agree_with(chosen: np.ndarray, sensitivity: np.ndarray) -> np.ndarray:
        return np.abs(inverse_distances - chosen) < options.agreement_px * np.maximum(
            sensitivities, sensitivity
        )

    supports = [
        (correlations * agree_with(*one)).sum(0) for one in zip(inverse_distances, sensitivities, strict=True)
    ]
    best = np.argmax(supports, axis=0)[None]
    agrees = agree_with(*(np.take_along_axis(one, best, 0) for one in (inverse_distances, sensitivities)))
    variances = sensitivities**2 * np.maximum(1 - correlations, _MIN_NCC_SHORTFALL)
    weights = np.divide(1, variances, out=np.zeros_like(variances), where=agrees)
    total = np.where(agrees, weights * inverse_distances, 0).sum(0)
    distances = np.divide(weights.sum(0), total, out=np.full_like(total, np.nan), where=total > 0)
    return DepthMap(distances, (correlations * agrees).max(0))
