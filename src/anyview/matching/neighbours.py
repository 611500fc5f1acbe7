"""Dropping the matches whose turn, zoom and place disagree with their neighbours'."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.matches import Matches

_NEIGHBOURS = 24
_MIN_SUPPORT = 3
_MAX_TURN = np.radians(30)
_MAX_LOG_ZOOM = 0.45
_LOOSE_SLIP = 0.6  # of the distance to the neighbour: a turn and a zoom cannot express foreshortening
_TIGHT_SLIP = 0.15
_PIXEL_SLIP = 2.0
_MODES_TRIED = 300
_PERSPECTIVE_LATITUDE = 2.0  # times what neighbours may differ by


def agreeing(matches: Matches) -> Matches:
    """The matches that enough neighbours bear out, with each one's map refitted to those neighbours."""
    if len(matches) <= _MIN_SUPPORT:
        return Matches.none()
    turns, log_zooms = matches.turns, np.log(matches.zooms)
    # Near in both pictures at once, so that wrong matches do not crowd out the few right ones.
    places = matches.places()
    near = KDTree(places).query(places, min(_NEIGHBOURS + 1, len(matches)))[1][:, 1:]
    steps0 = matches.points0[near] - matches.points0[:, None]
    steps1 = matches.points1[near] - matches.points1[:, None]
    alike = np.cos(turns[near] - turns[:, None]) > np.cos(_MAX_TURN)
    alike &= np.abs(log_zooms[near] - log_zooms[:, None]) < _MAX_LOG_ZOOM

    maps, index = matches.maps, np.arange(len(matches))
    for tolerance in (_LOOSE_SLIP, 2 * _TIGHT_SLIP, _TIGHT_SLIP):
        expected = steps0 @ maps.mT
        slip = _length(steps1 - expected)
        support = alike & (slip < tolerance * _length(expected) + _PIXEL_SLIP)
        keep = support.sum(1) >= _MIN_SUPPORT
        index, steps0, steps1, alike, support = (
            index[keep],
            steps0[keep],
            steps1[keep],
            alike[keep],
            support[keep],
        )
        maps = _fit_maps(steps0, steps1, support, matches.maps[index])
    # A match whose supporters have all fallen was borne out by chance.
    stands = np.zeros(len(matches), bool)
    stands[index] = True
    keep = ((support & stands[near[index]]).sum(1) >= _MIN_SUPPORT - 1) & (np.linalg.det(maps) > 0)
    return replace(matches[index], maps=maps)[keep]


def prevailing(matches: Matches) -> Matches:
    """Those turned and zoomed roughly as most are. Perspective varies both, but only so far."""
    if not len(matches):
        return matches
    turns, log_zooms = matches.turns, np.log(matches.zooms)
    tried = slice(0, _MODES_TRIED)
    turn_gaps = np.abs((turns - turns[tried, None] + np.pi) % (2 * np.pi) - np.pi) / _MAX_TURN
    gaps = np.maximum(turn_gaps, np.abs(log_zooms - log_zooms[tried, None]) / _MAX_LOG_ZOOM)
    return matches[gaps[(gaps < 1).sum(1).argmax()] < _PERSPECTIVE_LATITUDE]


def _length(steps: np.ndarray) -> np.ndarray:
    return np.sqrt(steps[..., 0] ** 2 + steps[..., 1] ** 2)


def _fit_maps(steps0: np.ndarray, steps1: np.ndarray, support: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Least squares on steps of unit length, held to `prior` in directions that no neighbour spans."""
    weighted = steps0 * (support / (_length(steps0) ** 2 + 25))[..., None]
    spread = weighted.mT @ steps0 + 0.1 * np.eye(2, dtype=np.float32)
    return (steps1.mT @ weighted + 0.1 * prior) @ np.linalg.inv(spread)
