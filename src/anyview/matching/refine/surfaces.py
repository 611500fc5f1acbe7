"""Grouping matches into surfaces that move as one, and settling rival claims to the same place.

Repeated structure, such as a row of windows, gives groups of wrong matches that agree with each other
and often with the epipolar geometry. But a place can match only one place, and the true surface
extends further than any of its look-alikes.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from anyview.matching.matches import Matches
from anyview.threads import in_parallel

NEIGHBOURS = 8  # nearest matches that may join a surface, or predict a keypoint
_MAX_CONTESTED_SHARE = 0.4  # past it, a surface is a repeated pattern's false copy


def _residuals(matches: Matches, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each match's map misplaces its neighbours (N, K), and their distance, in image 0's pixels."""
    points0, points1 = (
        points @ np.array([1, 1j], np.complex64) for points in (matches.points0, matches.points1)
    )
    steps0, steps1 = points0[near] - points0[:, None], points1[near] - points1[:, None]
    a, b, c, d = matches.maps.reshape(-1, 4, 1).swapaxes(0, 1)  # inverted by hand, which is far quicker
    back = (steps1.real * (d - 1j * c) + steps1.imag * (1j * a - b)) / (a * d - b * c)
    return np.abs(back - steps0), np.abs(steps0)


def _nearest(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return KDTree(points, balanced_tree=False).query(points, range(1, min(NEIGHBOURS + 1, len(points)) + 1))


def label_surfaces(matches: Matches, cell: float) -> np.ndarray:
    """(N,) labels from 0. `cell` is the usual distance between matches in image 0."""
    _, near = _nearest(matches.places(np.median(matches.zooms)))
    residuals, distance = _residuals(matches, near)
    rows, columns = np.nonzero(residuals < np.minimum(1.5 + 0.2 * distance, cell))
    links = coo_array((np.ones(len(rows)), (rows, near[rows, columns])), shape=(len(matches),) * 2)
    return connected_components(links, directed=False)[1]


def settle_claims(matches: Matches, cell: float) -> Matches:
    """Without the surfaces that lie largely where a stronger one, moving differently, lies too."""
    sides = matches.points0, matches.points1 / np.median(matches.zooms)

    def rivals(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each match's neighbours (N, K), and which of them claim its place for another."""
        distance, near = _nearest(points)
        return near, (distance < 1.2 * cell) & (_residuals(matches, near)[0] > 1.5 * cell)

    claims = in_parallel(rivals, sides)
    if not any(is_rival.any() for _, is_rival in claims):
        return matches
    labels = label_surfaces(matches, cell)
    strength = np.bincount(labels, matches.scores**8)[labels]
    contested = np.zeros(len(matches), bool)
    for near, is_rival in claims:
        contested |= (is_rival & (strength[near] > strength[:, None])).any(1)
    share = np.bincount(labels, contested) / np.bincount(labels)
    return matches[share[labels] < _MAX_CONTESTED_SHARE]
