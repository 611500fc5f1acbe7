"""Matching a regular grid of points, which reaches surfaces that have no keypoints."""

import math

import numpy as np

from anyview.matching.dense.options import GridOptions
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.values import Described
from anyview.matching.matches import Matches
from anyview.matching.network.describer import Describer
from anyview.matching.tentative.consistency import locally_consistent
from anyview.matching.tentative.nearest import match_nearest
from anyview.media.images import GreyImage, shrunk_grey

_QUARTER_TURN = np.array([[0, 1], [-1, 0]])  # takes a step in an image to that step in its `np.rot90`


def match_grids(
    inliers: Matches, coarse: GreyImage, fine: GreyImage, describer: Describer, options: GridOptions
) -> Matches:
    """Match the images at one scale and about one rotation, which the sparse `inliers` tell."""
    zoom = float(np.median(inliers.zooms))
    turns = round(np.angle(np.exp(1j * inliers.rotations).sum()) / (math.pi / 2))
    larger = max(coarse.pixels.size, fine.pixels.size / zoom**2)
    shrink = max(options.min_shrink, math.sqrt(larger / options.num_pixels))
    coarse_grid = _describe(shrunk_grey(coarse, shrink), turns, describer, options.num_coarse_points, options)
    fine_grid = _describe(shrunk_grey(fine, shrink * zoom), 0, describer, options.num_fine_points, options)
    return locally_consistent(match_nearest(coarse_grid, fine_grid))


def _describe(
    shrunk: GreyImage, turns: int, describer: Describer, num_points: int, options: GridOptions
) -> Described:
    """Describe a grid in the image turned anticlockwise. Points and frames come back in working pixels."""
    height, width = shrunk.pixels.shape
    spacing = max(options.min_spacing_px, (height * width / num_points) ** 0.5)
    x, y = np.meshgrid(np.arange(0, width, spacing), np.arange(0, height, spacing))
    points = np.column_stack([x.ravel(), y.ravel()])
    points = points[shrunk.shows(points)]

    pixels, rotation = np.rot90(shrunk.pixels, turns).copy(), np.linalg.matrix_power(_QUARTER_TURN, turns % 4)
    size = pixels.shape[1], pixels.shape[0]
    turned = (points - ((width - 1) / 2, (height - 1) / 2)) @ rotation.T + (np.array(size) - 1) / 2
    frames = np.tile(options.scale_px * np.eye(2, dtype=np.float32), (len(points), 1, 1))
    described = LazyFeatures(GreyImage(pixels, None, size), describer).describe(
        turned.astype(np.float32), frames
    )
    return described._replace(
        points=shrunk.full_size(points), frames=shrunk.enlargement[:, None] * rotation.T @ frames
    )
