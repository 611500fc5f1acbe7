"""Sparse-to-dense interpolation that keeps depth edges sharp, by a vote among local quadratic warps."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.dense.options import InterpolationOptions
from anyview.matching.dense.repetition import AMBIGUOUS
from anyview.matching.matches import Matches


class _LocalWarps(NamedTuple):
    """For each anchor, a quadratic from offsets about it in image 0 to offsets about it in image 1."""

    coefficients: np.ndarray  # (N, 5, 2) of `_quadratic_terms`
    radii: np.ndarray  # (N,) of the neighbourhoods that they were fitted over


class _Votes(NamedTuple):
    """The predictions of each point's K nearest anchors, nearest first."""

    points1: np.ndarray  # (..., K, 2) in image 1
    distances: np.ndarray  # (..., K) from the point to those anchors, in image 0
    anchors: np.ndarray  # (..., K) their indices


def remove_outliers(anchors: Matches, options: InterpolationOptions) -> Matches:
    """Drop the anchors that few neighbours predict. Most are patches that slid along an edge."""
    if not len(anchors):
        return anchors
    votes = _vote(anchors, anchors.points0, options.num_outlier_neighbours, options)
    thresholds = options.max_residual_px + options.outlier_residual_ratio * votes.distances
    residuals = np.linalg.norm(votes.points1 - anchors.points1[:, None], axis=2)
    agrees = residuals < thresholds * np.median(anchors.zooms)
    return anchors[agrees.mean(1) > options.min_agreeing_ratio]


def interpolate(
    anchors: Matches, nodes: np.ndarray, options: InterpolationOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Find where (h, w, 2) nodes of image 0 lie in image 1.

    A node takes the inverse-distance weighted mean of its nearest anchors' predictions. Only the heaviest set
    of predictions that agree is averaged, so that two surfaces are never blended.

    Returns:
        The (h, w, 2) positions in image 1, and each node's (h, w) distance to its nearest anchor, which
        is far if that anchor is ambiguous.
    """
    votes, distances, voters = _vote(anchors, nodes, options.num_voters, options)
    weights = 1 / (distances**2 + options.vote_softening_px**2)
    thresholds = options.max_residual_px + options.vote_residual_ratio * distances[..., :1]
    thresholds = thresholds * max(1, np.median(anchors.zooms))
    places = (votes @ [1, 1j]).astype(np.complex64)
    agrees = np.abs(places[..., None] - places[..., None, :]) < thresholds[..., None]  # (h, w, K, K)
    winners = np.einsum("hwjk,hwk->hwj", agrees, weights).argmax(2)
    weights = weights * np.take_along_axis(agrees, winners[..., None, None], 2)[:, :, 0]
    nearest = np.where(anchors.scores[voters[..., 0]] == AMBIGUOUS, np.ptp(nodes), distances[..., 0])
    return (votes * weights[..., None]).sum(2) / weights.sum(2, keepdims=True), nearest


def _vote(anchors: Matches, points0: np.ndarray, num_voters: int, options: InterpolationOptions) -> _Votes:
    """Transfer (..., 2) points to image 1 by the warps of their nearest anchors."""
    distances, nearest = KDTree(anchors.points0).query(points0, range(1, min(num_voters, len(anchors)) + 1))
    warps = _fit_local_warps(anchors, options)
    terms = _quadratic_terms(points0[..., None, :] - anchors.points0[nearest], warps.radii[nearest])
    offsets1 = (terms[..., None, :] @ warps.coefficients[nearest])[..., 0, :]
    return _Votes(anchors.points1[nearest] + offsets1, distances, nearest)


def _quadratic_terms(offsets: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Expand (..., 2) offsets to (..., 5) terms. The quadratic ones grow linearly past the radius."""
    x, y = np.moveaxis(offsets, -1, 0)
    scale = np.maximum(radii, np.hypot(x, y))
    return np.stack([x, y, x * x / scale, x * y / scale, y * y / scale], -1)


def _fit_local_warps(anchors: Matches, options: InterpolationOptions) -> _LocalWarps:
    """Fit each anchor's warp to its neighbours, by iteratively reweighted (IRLS) ridge regression.

    A patch's own affine matrix is too noisy to extrapolate, and cannot follow perspective.
    """
    stride = max(1, int(options.warp_support_ratio * len(anchors) / options.num_warp_samples))
    ranks = range(1, min(len(anchors), options.num_warp_samples) + 1)
    distances, neighbours = KDTree(anchors.points0[::stride]).query(anchors.points0, ranks)
    neighbours *= stride
    radii = distances[:, -1] + 1
    terms = _quadratic_terms(anchors.points0[neighbours] - anchors.points0[:, None], radii[:, None])
    offsets1 = anchors.points1[neighbours] - anchors.points1[:, None]

    median_affines = np.median(anchors.maps[neighbours[:, : options.num_voters]], axis=1)
    prior = np.pad(median_affines.mT, [(0, 0), (0, 3), (0, 0)])
    ridge = np.diag([options.linear_ridge_px2] * 2 + [options.quadratic_ridge_px2] * 3)
    coefficients = prior
    for residual_ratio in options.irls_residual_ratios:
        predicted = terms @ coefficients
        residuals = np.linalg.norm(offsets1 - predicted, axis=2)
        scales = options.max_residual_px + residual_ratio * np.linalg.norm(predicted, axis=2)
        weighted_terms = (terms / (1 + (residuals / scales) ** 4)[..., None]).mT
        coefficients = np.linalg.solve(
            weighted_terms @ terms + ridge, weighted_terms @ offsets1 + ridge @ prior
        )
    return _LocalWarps(coefficients, radii)
