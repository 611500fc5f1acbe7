"""Anchors on planes that are seen at a grazing angle, such as the ground in a photo taken on foot.

A step of a few metres shears such a plane by several pixels a row, which no descriptor bears. But if the
scene is rigid, its other anchors give the epipolar lines, and along those every shear can be tried.
"""

import math

import cv2
import numpy as np
from scipy.spatial import KDTree

from anyview.matching.dense.flow import blur, normalise_contrast
from anyview.matching.dense.options import GrazingOptions
from anyview.matching.dense.strips import EpipolarPair
from anyview.matching.geometry.fit import fit_geometry
from anyview.matching.geometry.ransac import estimate_homography
from anyview.matching.matches import Matches
from anyview.media.images import GreyImage

_RANSAC_ITERATIONS = 5000


def grazing_anchors(
    anchors: Matches, coarse: GreyImage, fine: GreyImage, seed: int, options: GrazingOptions
) -> Matches:
    """Find more anchors where there are none yet. Their image 0 is `coarse`, which shows less detail."""
    # The options' pixels are those of an image of `num_pixels`.
    pixel_scale = max(1, math.sqrt(coarse.pixels.size / options.num_pixels))
    fit = fit_geometry(anchors, options.epipolar_error_px * pixel_scale, seed)
    if fit is None or fit.model != "fundamental" or len(fit.inliers) < options.min_rigid_ratio * len(anchors):
        return Matches.none()
    zoom = float(np.median(anchors.zooms))
    pair = EpipolarPair(
        _detail(coarse, pixel_scale, options),
        _detail(fine, pixel_scale * zoom, options),
        fit.matrix,
        pixel_scale,
    )
    cell = options.cell_px * pixel_scale
    points = _bare_points(anchors, pair.image0, cell, options)
    claimed = KDTree(anchors.points1)

    def matches_from(guesses: Matches, *, is_guided: bool) -> Matches:
        found = pair.search(guesses, options.guided if is_guided else options.blind)
        found = found[(found.scores > options.min_ncc) & fine.shows(found.points1)]
        # A match onto a part of image 1 that is anchored already is repeated structure, such as a window.
        return found[claimed.query(found.points1)[0] > cell * zoom]

    probes = np.random.default_rng(seed).permutation(points)[: options.num_probes]
    votes = matches_from(_by_nearest_anchor(probes, fit.inliers), is_guided=False)
    plane = _steep_plane(votes, pixel_scale * zoom, seed, options)
    if plane is None:
        return Matches.none()
    guesses = _on_plane(points, plane)
    return matches_from(
        guesses[fine.shows(guesses.points1) & (np.linalg.det(guesses.maps) > 0)], is_guided=True
    )


def _detail(image: GreyImage, pixel_scale: float, options: GrazingOptions) -> np.ndarray:
    blurred = blur(image.pixels, options.antialiasing_sigma_px * pixel_scale)
    detail = normalise_contrast(blurred, options.contrast_sigma_px * pixel_scale, options.min_contrast)
    return detail if image.opaque is None else detail * image.opaque


def _bare_points(anchors: Matches, detail: np.ndarray, cell: float, options: GrazingOptions) -> np.ndarray:
    """Return the centres of the cells that have texture, but no anchor near."""
    variances = cv2.resize(detail**2, None, fx=1 / cell, fy=1 / cell, interpolation=cv2.INTER_AREA)
    points = (np.argwhere(variances > options.min_variance)[:, ::-1] + 0.5) * cell
    return points[KDTree(anchors.points0).query(points)[0] > cell]


def _by_nearest_anchor(points: np.ndarray, anchors: Matches) -> Matches:
    """Guess that each point moves as its nearest anchor does, under the anchors' median affine matrix."""
    nearest = anchors[KDTree(anchors.points0).query(points)[1]]
    usual = np.broadcast_to(np.median(anchors.maps, 0), nearest.maps.shape)
    moved = nearest.points1 + (points - nearest.points0) @ np.median(anchors.maps, 0).T
    return Matches(points, moved, usual, nearest.scales, nearest.scores)


def _on_plane(points: np.ndarray, homography: np.ndarray) -> Matches:
    """Guess that the points lie on this plane. Their affine matrices are its Jacobians."""
    projected = points @ homography[:, :2].T + homography[:, 2]
    places = projected[:, :2] / projected[:, 2:]
    maps = (homography[:2, :2] - places[..., None] * homography[2, :2]) / projected[:, 2:, None]
    return Matches(points, places, maps, np.ones(len(points)), np.zeros(len(points)))


def _steep_plane(votes: Matches, pixel_scale: float, seed: int, options: GrazingOptions) -> np.ndarray | None:
    """Fit a homography to the strongly sheared votes. Enough must agree with it in both place and shear."""
    votes = votes[np.linalg.cond(votes.maps) > options.min_tilt] if len(votes) else votes
    if len(votes) < options.min_votes:
        return None
    tolerance = options.plane_error_px * pixel_scale
    plane, is_inlier = estimate_homography(votes.points0, votes.points1, tolerance, _RANSAC_ITERATIONS, seed)
    if plane is None:
        return None
    inliers = votes[is_inlier]
    differences = _on_plane(inliers.points0, plane).maps - inliers.maps
    errors = np.linalg.norm(differences, axis=(1, 2)) / np.linalg.norm(inliers.maps, axis=(1, 2))
    return plane if (errors < options.max_map_error_ratio).sum() >= options.min_votes else None
