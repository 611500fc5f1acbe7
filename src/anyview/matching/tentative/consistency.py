"""Dropping the matches whose rotation, zoom and place disagree with their neighbours'."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.matches import Matches
from anyview.matching.sampling.pyramid import inverse_frames

DUPLICATE_PIXELS = 2.0  # matches this close would support each other falsely
_NEIGHBOURS = 24  # asked about each match
_MIN_SUPPORT = 3  # of them must agree: the fewest that fix an affine matrix with one to spare
_MAX_ROTATION_DEGREES = 30.0  # between neighbours that agree
_MAX_LOG_ZOOM = 0.45  # likewise; the detector's scales are no more repeatable
_RELATIVE_RESIDUALS = 0.6, 0.3, 0.15  # in each pass; the first has only a similarity, so it is loose
_RESIDUAL_PIXELS = 2.0  # on top of those, for the detector's noise
_PERSPECTIVE_LATITUDE = 2.0  # times what neighbours may differ by, across a whole image
_MODES_TRIED = 300


def locally_consistent(matches: Matches) -> Matches:
    """The matches that enough neighbours bear out, with each one's map refitted to those neighbours."""
    if len(matches) <= _MIN_SUPPORT:
        return Matches.none()
    rotations, log_zooms = matches.rotations, np.log(matches.zooms)
    # Near in both images at once, so that wrong matches do not crowd out the few right ones.
    places = matches.places()
    near = KDTree(places, balanced_tree=False).query(places, min(_NEIGHBOURS + 1, len(matches)))[1][:, 1:]
    steps0, steps1 = (_steps_to(points, near) for points in (matches.points0, matches.points1))
    alike = np.cos(rotations[near] - rotations[:, None]) > np.cos(np.radians(_MAX_ROTATION_DEGREES))
    alike &= np.abs(log_zooms[near] - log_zooms[:, None]) < _MAX_LOG_ZOOM

    maps, index = matches.maps, np.arange(len(matches))
    for tolerance in _RELATIVE_RESIDUALS:
        expected = maps @ steps0
        residual = _length(steps1 - expected)
        support = alike & (residual < tolerance * _length(expected) + _RESIDUAL_PIXELS)
        keep = support.sum(1) >= _MIN_SUPPORT
        index, steps0, steps1, alike, support = (a[keep] for a in (index, steps0, steps1, alike, support))
        maps = _fit_maps(steps0, steps1, support, matches.maps[index])
    # A match whose supporters have all fallen was borne out by chance.
    stands = np.zeros(len(matches), bool)
    stands[index] = True
    keep = ((support & stands[near[index]]).sum(1) >= _MIN_SUPPORT - 1) & (np.linalg.det(maps) > 0)
    return replace(matches[index], maps=maps)[keep]


def globally_consistent(matches: Matches) -> Matches:
    """Those rotated and zoomed roughly as most are. Perspective varies both, but only so far."""
    if not len(matches):
        return matches
    rotations, log_zooms = matches.rotations, np.log(matches.zooms)
    cos, sin, tried = np.cos(rotations), np.sin(rotations), slice(0, _MODES_TRIED)
    cosines = cos[tried, None] * cos + sin[tried, None] * sin
    zoom_gaps = np.abs(log_zooms - log_zooms[tried, None])

    def are_within(rows: int | np.integer | slice, latitude: float) -> np.ndarray:
        is_turned_alike = cosines[rows] > math.cos(math.radians(latitude * _MAX_ROTATION_DEGREES))
        return is_turned_alike & (zoom_gaps[rows] < latitude * _MAX_LOG_ZOOM)

    return matches[are_within(np.count_nonzero(are_within(tried, 1), axis=1).argmax(), _PERSPECTIVE_LATITUDE)]


def _steps_to(points: np.ndarray, near: np.ndarray) -> np.ndarray:
    """(N, 2, K), from each point to its K neighbours."""
    return np.stack([axis[near] - axis[:, None] for axis in points.T], axis=1)


def _length(steps: np.ndarray) -> np.ndarray:
    return np.sqrt(steps[:, 0] ** 2 + steps[:, 1] ** 2)


def _fit_maps(steps0: np.ndarray, steps1: np.ndarray, support: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Least squares on steps of unit length, held to `prior` in directions that no neighbour spans."""
    weighted = steps0 * (support / (_length(steps0) ** 2 + 25))[:, None]
    spread = weighted @ steps0.mT + 0.1 * np.eye(2, dtype=np.float32)
    return (steps1 @ weighted.mT + 0.1 * prior) @ inverse_frames(spread)
