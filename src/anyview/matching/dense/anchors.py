"""Subpixel matches spread over all that two pictures share, held to no global geometry."""

from dataclasses import replace

import numpy as np

from anyview.matching.dense.interpolate import without_outliers
from anyview.matching.dense.options import DenseOptions
from anyview.matching.features.describer import Describer, describe_at
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.values import Described
from anyview.matching.matches import Matches
from anyview.matching.options import DEFAULT_KEYPOINTS, EFFORTS, MatchOptions
from anyview.matching.refine.grow import grow
from anyview.matching.refine.subpixel import refine
from anyview.matching.search import search
from anyview.matching.tentative.consistency import globally_consistent, locally_consistent
from anyview.matching.tentative.nearest import match_nearest
from anyview.media.images import GreyImage, shrunk_grey


def _grid(picture: GreyImage, dense: Describer, count: int, shrink: float, scale: float) -> Described:
    """Described in the picture shrunk, so that the model need not bear the zoom; placed at working size."""
    small = shrunk_grey(picture, shrink)
    height, width = small.pixels.shape
    step = max(2.0, (height * width / count) ** 0.5)
    points = np.stack(np.meshgrid(np.arange(0, width, step), np.arange(0, height, step)), 2).reshape(-1, 2)
    points = points[small.shows(points)]
    where = map(dense.tensor, (points, np.tile(scale * np.eye(2), (len(points), 1, 1))))
    found = describe_at(LazyFeatures(small, dense).reader, *where)
    return found._replace(points=dense.tensor(small.full_size(points)), frames=found.frames * shrink)


def find_anchors(
    photo0: LazyFeatures, photo1: LazyFeatures, dense: Describer, seed: int, options: DenseOptions
) -> Matches:
    """Keypoints tell whether and roughly how the pictures overlap; `dense` then matches a regular grid,
    which reaches surfaces without keypoints; and all of these grow."""
    sparse = EFFORTS["auto"]
    fit, is_mirrored, *_ = search(photo0, photo1, (DEFAULT_KEYPOINTS, DEFAULT_KEYPOINTS), sparse, seed)
    if fit is None:
        return Matches.none()
    if not is_mirrored:
        return _spread(fit.inliers, photo0, photo1, dense, sparse, options)
    anchors = _spread(fit.inliers, photo0, photo1.mirrored(), dense, sparse, options)
    return replace(anchors, points1=photo1.picture.flipped(anchors.points1), maps=anchors.maps * [[-1], [1]])


def _spread(
    inliers: Matches,
    photo0: LazyFeatures,
    photo1: LazyFeatures,
    dense: Describer,
    sparse: MatchOptions,
    options: DenseOptions,
) -> Matches:
    is_swapped = np.median(inliers.zooms) < 1
    if is_swapped:  # from here on, picture 0 is the one that shows less detail
        inliers, photo0, photo1 = inliers.swapped(), photo1, photo0
    zoom = float(np.median(inliers.zooms))
    pairing = sparse.tentative
    tentative = match_nearest(
        photo0.strongest(DEFAULT_KEYPOINTS), photo1.strongest(DEFAULT_KEYPOINTS), pairing
    )
    grid0 = _grid(photo0.picture, dense, options.grid_points[0], 1, options.grid_scale)
    grid1 = _grid(photo1.picture, dense, options.grid_points[1], zoom, options.grid_scale)
    seeds = inliers + locally_consistent(tentative.distinct(pairing.duplicate), pairing)
    seeds += locally_consistent(match_nearest(grid0, grid1, pairing), pairing)
    seeds = refine(globally_consistent(seeds, pairing), photo0.view, photo1.view, sparse.refine)
    seeds = seeds[seeds.scores > options.min_correlation].distinct(pairing.duplicate)
    anchors = grow(seeds, photo0.view, photo1.view, options.growth, sparse.refine) if len(seeds) else seeds
    for _ in range(2):  # outliers vouch for each other at first
        anchors = without_outliers(anchors, options) if len(anchors) else anchors
    if len(anchors) < len(inliers):  # from day to night patches do not correlate
        anchors = inliers
    return anchors.swapped() if is_swapped else anchors
