"""Probes: keypoints that are described again where a fit puts them in the other image.

Under a true fit, that place is more like the keypoint than any other. Under a chance fit it is not alike at
all, and under a shift along a row of windows some other place is as good. This holds by night and across
sensors too, where no absolute likeness would.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.values import Described
from anyview.matching.geometry.fit import Fit
from anyview.matching.matches import Matches
from anyview.matching.refine.rectify import by_homography
from anyview.matching.sampling.pyramid import frame_scale
from anyview.matching.tentative.correlation import correlate
from anyview.media.images import GreyImage

_MAX_PROBES = 40  # in each image
_COMPARED_KEYPOINTS = 2048  # of the other image, among which a better place is sought
_SHORTLIST_LENGTH = 4
_REACH_PER_SCALE = 5.0  # from the nearest inlier: as far as its affine matrix places a patch well enough
_REACH_PIXELS = 8.0  # on top of that
_MIN_SCALE_PIXELS = 0.7  # in the other image, which shows no finer detail
_MAX_SCALE_PIXELS = 10.0  # in the image with less detail: a larger patch says little about one place
_SPACING_PIXELS = 12.0  # closer probes would repeat each other


class Probes(NamedTuple):
    """From one image into the other."""

    indices: np.ndarray  # (N,) among the image's keypoints
    places: np.ndarray  # (N, 2) where the fit puts them
    scales: np.ndarray  # (N,) their sizes there
    cosines: np.ndarray  # (N,) of the group features, at those places
    cosines_elsewhere: np.ndarray  # (N,) the best with a keypoint at any other place
    is_inlier: np.ndarray  # (N,) bool: the fit was made to pass through these, so they prove less
    reached: int  # keypoints near an inlier, of which the probes are the strongest
    overlapping: int  # keypoints that the inliers' common affine matrix puts inside the other image


def probe(fit: Fit, own: Described, other: Described, features: LazyFeatures, shown: GreyImage) -> Probes:
    """Probe with `own`, the keypoints of the fit's image 0.

    `other`, `features` and `shown` are of its image 1. In `shown`, any overlay is hidden.
    """
    inliers, scales = fit.inliers, frame_scale(own.frames)
    gaps, nearest = KDTree(inliers.points0).query(own.points)
    guides = inliers[nearest]
    places = guides.predict(own.points)
    zooms = guides.zooms
    is_visible = (scales * zooms > _MIN_SCALE_PIXELS) & (scales * np.minimum(zooms, 1) < _MAX_SCALE_PIXELS)
    is_reached = is_visible & (gaps < _REACH_PER_SCALE * scales + _REACH_PIXELS / np.minimum(zooms, 1))
    if fit.model == "homography":
        places = by_homography(fit.matrix, inliers.points0[0])(own.points)
    is_reached &= shown.shows(places)
    overlapping = is_visible & shown.shows(_by_common_affine(inliers, own.points))

    reached = np.flatnonzero(is_reached)
    cells = (own.points[reached] // (_SPACING_PIXELS / min(float(np.median(zooms)), 1))).astype(int)
    indices = reached[np.sort(np.unique(cells @ (1, 1 << 24), return_index=True)[1])][:_MAX_PROBES]
    frames = (guides.maps[indices] @ own.frames[indices]).astype(np.float32)
    places, scales_there = places[indices].astype(np.float32), frame_scale(frames)
    cosines = elsewhere = np.empty(0, np.float32)
    if len(indices):
        groups = own.groups[indices]
        cosines = (groups * features.describe(places, frames).groups).sum((1, 2, 3))
        offsets = other.points[:_COMPARED_KEYPOINTS] @ (1, 1j) - (places @ (1, 1j))[:, None]
        similarities = own.descriptors[indices] @ other.descriptors[:_COMPARED_KEYPOINTS].T
        similarities[np.abs(offsets) < same_place_radii(scales_there)[:, None]] = -1
        length = min(_SHORTLIST_LENGTH, similarities.shape[1])
        shortlist = np.argpartition(similarities, -length)[:, -length:]
        elsewhere = correlate(groups, other.groups.take(shortlist, axis=0)).max((1, 2))
    is_inlier = gaps[indices] < scales[indices]
    return Probes(
        indices, places, scales_there, cosines, elsewhere, is_inlier, len(reached), int(overlapping.sum())
    )


def same_place_radii(scales: np.ndarray) -> np.ndarray:
    """Pixels within which a patch of each scale shows the same detail."""
    return 3 * scales + 4


def _by_common_affine(inliers: Matches, points: np.ndarray) -> np.ndarray:
    centre0, centre1, matrix = (
        np.median(one, axis=0) for one in (inliers.points0, inliers.points1, inliers.maps)
    )
    return (points - centre0) @ matrix.T + centre1


class Contest(NamedTuple):
    """Of the keypoints that two fits both probe."""

    agreed: int  # they put at the same place
    won: int  # they put apart, and the first fit's place is the more alike
    lost: int


def contest(first: tuple[Probes, Probes], second: tuple[Probes, Probes]) -> Contest:
    counts = np.zeros(3, int)
    for one, other in zip(first, second, strict=True):
        _, here, there = np.intersect1d(one.indices, other.indices, assume_unique=True, return_indices=True)
        gaps = np.linalg.norm(one.places[here] - other.places[there], axis=1)
        agrees, wins = gaps < same_place_radii(one.scales[here]), one.cosines[here] > other.cosines[there]
        counts += agrees.sum(), (~agrees & wins).sum(), (~agrees & ~wins).sum()
    return Contest(*counts.tolist())
