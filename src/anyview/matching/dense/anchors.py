"""Quasi-dense matching: subpixel matches all over the overlap. Only grazing ground assumes rigidity."""

from dataclasses import replace

import numpy as np

from anyview.matching.dense.grazing import grazing_anchors
from anyview.matching.dense.grid import match_grids
from anyview.matching.dense.interpolate import remove_outliers
from anyview.matching.dense.options import DenseOptions
from anyview.matching.dense.repetition import mark_repetition
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.matches import Matches
from anyview.matching.network.describer import Describer
from anyview.matching.options import DEFAULT_KEYPOINTS, EFFORTS
from anyview.matching.refine.grow import grow
from anyview.matching.refine.subpixel import refine
from anyview.matching.search import search
from anyview.matching.tentative.consistency import DUPLICATE_PIXELS, globally_consistent, locally_consistent
from anyview.matching.tentative.nearest import match_nearest


def find_anchors(
    features0: LazyFeatures,
    features1: LazyFeatures,
    grid_describer: Describer,
    seed: int,
    options: DenseOptions,
) -> Matches:
    """Find the anchors of two images, in working pixels. There are none if the images do not overlap.

    Sparse matching tells whether they overlap, whether one is mirrored, and their zoom. A regular grid is
    matched too, since it reaches surfaces without keypoints. All of these then seed match propagation.
    """
    outcome = search(features0, features1, (DEFAULT_KEYPOINTS, DEFAULT_KEYPOINTS), EFFORTS["auto"], seed)
    if outcome.fit is None:
        return Matches.none()
    inliers = outcome.fit.inliers
    unmirrored1 = features1.mirrored() if outcome.mirrored else features1
    if np.median(inliers.zooms) < 1:
        anchors = _propagate(
            inliers.swapped(), unmirrored1, features0, grid_describer, seed, options
        ).swapped()
    else:
        anchors = _propagate(inliers, features0, unmirrored1, grid_describer, seed, options)
    if not outcome.mirrored:
        return anchors
    return replace(anchors, points1=features1.image.flipped(anchors.points1), maps=anchors.maps * [[-1], [1]])


def _propagate(
    inliers: Matches,
    coarse: LazyFeatures,
    fine: LazyFeatures,
    grid_describer: Describer,
    seed: int,
    options: DenseOptions,
) -> Matches:
    """Grow verified matches, from the image with less detail to the other, over the whole overlap."""
    anchors = _find_seeds(inliers, coarse, fine, grid_describer, options)
    if len(anchors):
        anchors = grow(anchors, coarse.view, fine.view, options.anchors.growth)
    anchors = _without_outliers(anchors, options)
    if len(anchors) < len(inliers):  # between day and night, descriptors match where patches do not correlate
        return inliers
    anchors += _without_outliers(
        grazing_anchors(anchors, coarse.image, fine.image, seed, options.grazing), options
    )
    return mark_repetition(anchors, coarse.view, fine.view, options.repetition)


def _without_outliers(anchors: Matches, options: DenseOptions) -> Matches:
    for _ in range(options.anchors.num_outlier_passes):
        anchors = remove_outliers(anchors, options.interpolation)
    return anchors


def _find_seeds(
    inliers: Matches,
    coarse: LazyFeatures,
    fine: LazyFeatures,
    grid_describer: Describer,
    options: DenseOptions,
) -> Matches:
    """Add the keypoints' and the grids' consistent matches to the inliers, and keep those that align."""
    keypoint_matches = match_nearest(coarse.strongest(DEFAULT_KEYPOINTS), fine.strongest(DEFAULT_KEYPOINTS))
    seeds = inliers + locally_consistent(keypoint_matches.distinct(DUPLICATE_PIXELS))
    seeds += match_grids(inliers, coarse.image, fine.image, grid_describer, options.grid)
    seeds = refine(globally_consistent(seeds), coarse.view, fine.view)
    return seeds[seeds.scores > options.anchors.min_ncc].distinct(DUPLICATE_PIXELS)
