"""Dropping the matches whose rotation, zoom and place disagree with their neighbours'."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.matches import Matches
from anyview.matching.options import TentativeOptions
from anyview.matching.sampling.pyramid import inverse_frames

_MODES_TRIED = 300


def locally_consistent(matches: Matches, options: TentativeOptions) -> Matches:
    """The matches that enough neighbours bear out, with each one's map refitted to those neighbours."""
    if len(matches) <= options.min_support:
        return Matches.none()
    rotations, log_zooms = matches.rotations, np.log(matches.zooms)
    # Near in both images at once, so that wrong matches do not crowd out the few right ones.
    places = matches.places()
    near = KDTree(places, balanced_tree=False).query(places, min(options.neighbours + 1, len(matches)))[1][
        :, 1:
    ]
    steps0, steps1 = (_steps_to(points, near) for points in (matches.points0, matches.points1))
    alike = np.cos(rotations[near] - rotations[:, None]) > np.cos(np.radians(options.max_rotation))
    alike &= np.abs(log_zooms[near] - log_zooms[:, None]) < options.max_log_zoom

    maps, index = matches.maps, np.arange(len(matches))
    for tolerance in options.residuals:
        expected = maps @ steps0
        residual = _length(steps1 - expected)
        support = alike & (residual < tolerance * _length(expected) + options.pixel_residual)
        keep = support.sum(1) >= options.min_support
        index, steps0, steps1, alike, support = (a[keep] for a in (index, steps0, steps1, alike, support))
        maps = _fit_maps(steps0, steps1, support, matches.maps[index])
    # A match whose supporters have all fallen was borne out by chance.
    stands = np.zeros(len(matches), bool)
    stands[index] = True
    keep = ((support & stands[near[index]]).sum(1) >= options.min_support - 1) & (np.linalg.det(maps) > 0)
    return replace(matches[index], maps=maps)[keep]


def globally_consistent(matches: Matches, options: TentativeOptions) -> Matches:
    """Those rotated and zoomed roughly as most are. Perspective varies both, but only so far."""
    if not len(matches):
        return matches
    rotations, log_zooms = matches.rotations, np.log(matches.zooms)
    cos, sin, tried = np.cos(rotations), np.sin(rotations), slice(0, _MODES_TRIED)
    cosines = cos[tried, None] * cos + sin[tried, None] * sin
    zoom_gaps = np.abs(log_zooms - log_zooms[tried, None])

    def are_within(rows: int | np.integer | slice, latitude: float) -> np.ndarray:
        is_turned_alike = cosines[rows] > math.cos(math.radians(latitude * options.max_rotation))
        return is_turned_alike & (zoom_gaps[rows] < latitude * options.max_log_zoom)

    return matches[
        are_within(np.count_nonzero(are_within(tried, 1), axis=1).argmax(), options.perspective_latitude)
    ]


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
