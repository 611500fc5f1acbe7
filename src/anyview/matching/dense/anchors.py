"""Quasi-dense matching: subpixel matches all over the overlap, which no global geometry constrains."""

from dataclasses import replace

import numpy as np

from anyview.matching.dense.interpolate import remove_outliers
from anyview.matching.dense.options import AnchorOptions, DenseOptions
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.values import Described
from anyview.matching.matches import Matches
from anyview.matching.network.describer import Describer
from anyview.matching.options import DEFAULT_KEYPOINTS, EFFORTS
from anyview.matching.refine.grow import grow
from anyview.matching.refine.subpixel import refine
from anyview.matching.search import search
from anyview.matching.tentative.consistency import DUPLICATE_PIXELS, globally_consistent, locally_consistent
from anyview.matching.tentative.nearest import match_nearest
from anyview.media.images import GreyImage, shrunk_grey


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
        anchors = _propagate(inliers.swapped(), unmirrored1, features0, grid_describer, options).swapped()
    else:
        anchors = _propagate(inliers, features0, unmirrored1, grid_describer, options)
    if not outcome.mirrored:
        return anchors
    return replace(anchors, points1=features1.image.flipped(anchors.points1), maps=anchors.maps * [[-1], [1]])


def _propagate(
    inliers: Matches,
    coarse: LazyFeatures,
    fine: LazyFeatures,
    grid_describer: Describer,
    options: DenseOptions,
) -> Matches:
    """Grow verified matches, from the image with less detail to the other, over the whole overlap."""
    anchors = _find_seeds(inliers, coarse, fine, grid_describer, options.anchors)
    if len(anchors):
        anchors = grow(anchors, coarse.view, fine.view, options.anchors.growth)
    for _ in range(options.anchors.num_outlier_passes):
        anchors = remove_outliers(anchors, options.interpolation)
    # Between day and night, descriptors match where patches do not correlate.
    return inliers if len(anchors) < len(inliers) else anchors


def _find_seeds(
    inliers: Matches,
    coarse: LazyFeatures,
    fine: LazyFeatures,
    grid_describer: Describer,
    options: AnchorOptions,
) -> Matches:
    """Add the keypoints' and the grids' consistent matches to the inliers, and keep those that align."""
    keypoint_matches = match_nearest(coarse.strongest(DEFAULT_KEYPOINTS), fine.strongest(DEFAULT_KEYPOINTS))
    zoom = float(np.median(inliers.zooms))
    coarse_grid = _describe_grid(coarse.image, grid_describer, options.num_coarse_grid_points, 1, options)
    fine_grid = _describe_grid(fine.image, grid_describer, options.num_fine_grid_points, zoom, options)
    seeds = inliers + locally_consistent(keypoint_matches.distinct(DUPLICATE_PIXELS))
    seeds += locally_consistent(match_nearest(coarse_grid, fine_grid))
    seeds = refine(globally_consistent(seeds), coarse.view, fine.view)
    return seeds[seeds.scores > options.min_ncc].distinct(DUPLICATE_PIXELS)


def _describe_grid(
    image: GreyImage, describer: Describer, num_points: int, zoom: float, options: AnchorOptions
) -> Described:
    """Describe a regular grid in the image shrunk by `zoom`, and return its points in working pixels.

    Both images are thus described at one scale, and the descriptor need not be invariant to it.
    """
    shrunk = shrunk_grey(image, zoom)
    height, width = shrunk.pixels.shape
    spacing = max(options.min_grid_spacing_px, (height * width / num_points) ** 0.5)
    x, y = np.meshgrid(np.arange(0, width, spacing), np.arange(0, height, spacing))
    points = np.column_stack([x.ravel(), y.ravel()])
    points = points[shrunk.shows(points)]
    frames = np.tile(options.grid_scale_px * np.eye(2), (len(points), 1, 1))
    described = LazyFeatures(shrunk, describer).describe(points.astype(np.float32), frames.astype(np.float32))
    return described._replace(points=shrunk.full_size(points), frames=described.frames * zoom)
