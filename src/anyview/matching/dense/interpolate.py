"""Carrying scattered matches to the places between them, each along its own surface."""

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.dense.options import DenseOptions
from anyview.matching.matches import Matches


def _terms(steps: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """(..., 2) -> (..., 5) of a quadratic, which stops bending beyond `reach`."""
    x, y = np.moveaxis(steps, -1, 0)
    damping = np.maximum(reach, np.hypot(x, y))
    return np.stack([x, y, x * x / damping, x * y / damping, y * y / damping], -1)


def _surfaces(anchors: Matches, tree: KDTree, options: DenseOptions) -> tuple[np.ndarray, np.ndarray]:
    """A quadratic (N, 5, 2) through each anchor and many around it, and its reach (N,).

    A patch's own map is too noisy to carry far, and cannot follow perspective.
    """
    share, fewest = options.surface
    count = min(len(anchors), max(fewest, round(share * len(anchors))))
    distance, near = tree.query(anchors.points0, range(1, count + 1, max(1, count // fewest)))
    reach = distance[:, -1] + 1
    terms = _terms(anchors.points0[near] - anchors.points0[:, None], reach[:, None])
    steps1 = anchors.points1[near] - anchors.points1[:, None]
    slopes = np.median(anchors.maps[near[:, : options.near]], axis=1).mT
    fitted = prior = np.pad(slopes, [(0, 0), (0, 3), (0, 0)])
    stiffness = np.diag([50, 50, 500, 500, 500])
    for slack in (0.1, 0.03, 0.01):
        expected = terms @ fitted
        allowed = options.residual + slack * np.linalg.norm(expected, axis=2)
        weighted = (terms / (1 + (np.linalg.norm(steps1 - expected, axis=2) / allowed) ** 4)[..., None]).mT
        fitted = np.linalg.solve(weighted @ terms + stiffness, weighted @ steps1 + stiffness @ prior)
    return fitted, reach


def _votes(
    anchors: Matches, points: np.ndarray, count: int, options: DenseOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Where the nearest anchors put each point (..., count, 2), and how far away they are."""
    tree = KDTree(anchors.points0)
    distance, near = tree.query(points, range(1, min(count, len(anchors)) + 1))
    surfaces, reach = _surfaces(anchors, tree, options)
    terms = _terms(points[..., None, :] - anchors.points0[near], reach[near])
    return anchors.points1[near] + np.einsum("...k,...kd->...d", terms, surfaces[near]), distance


def without_outliers(anchors: Matches, options: DenseOptions) -> Matches:
    """Less those that few neighbours bear out: mostly patches that slid along an edge."""
    votes, distance = _votes(anchors, anchors.points0, options.consensus[0], options)
    allowed = (options.residual + 0.02 * distance) * np.median(anchors.zooms)
    agrees = np.linalg.norm(votes - anchors.points1[:, None], axis=2) < allowed
    return anchors[agrees.mean(1) > options.consensus[1]]


def interpolate(anchors: Matches, nodes: np.ndarray, options: DenseOptions) -> tuple[np.ndarray, np.ndarray]:
    """Nodes (h, w, 2) -> their places in picture 1, and the distance (h, w) to the nearest anchor."""
    votes, distance = _votes(anchors, nodes, options.near, options)
    # The nearest anchors weigh most, but only those that agree are averaged: edges of depth stay sharp.
    weights = 1 / (distance**2 + 16)
    allowed = (options.residual + 0.03 * distance[..., :1]) * max(1, np.median(anchors.zooms))
    agree = np.linalg.norm(votes[..., None, :] - votes[..., None, :, :], axis=4) < allowed[..., None]
    winner = (agree * weights[..., None, :]).sum(3).argmax(2)
    weights = weights * np.take_along_axis(agree, winner[..., None, None], 2)[:, :, 0]
    return (votes * weights[..., None]).sum(2) / weights.sum(2, keepdims=True), distance[..., 0]
