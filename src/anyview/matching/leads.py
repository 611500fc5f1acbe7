"""Leads: groups of matches that one affine map could explain, too few to be believed as they are."""

import numpy as np

from anyview.matching.matches import Matches

_MOST_COMPARED = 400
_SLIP, _PIXEL_SLIP = 0.25, 4.0  # of the distance between two matches, and on top of it
_MAX_MAP_GAP = 0.9  # Frobenius distance from the identity, of one map undone by the other
_MIN_MATCHES = 4
_MIN_SHARE = 1 / 3  # of the largest lead


def find_leads(matches: Matches, limit: int) -> list[Matches]:
    """Largest first. A row of windows gives one lead for each shift along it."""
    matches = matches[:_MOST_COMPARED]
    maps, inverses = matches.maps, np.linalg.inv(matches.maps)
    steps0, steps1 = (points[None] - points[:, None] for points in (matches.points0, matches.points1))
    predicts = _predicts(maps, steps0, steps1) | _predicts(inverses, steps1, steps0)
    gaps = np.minimum(_gaps(inverses, maps), _gaps(maps, inverses))
    together = predicts & predicts.T & (gaps < _MAX_MAP_GAP)

    leads: list[Matches] = []
    while len(leads) < limit and together.any():
        members = together[together.sum(1).argmax()].copy()
        if members.sum() < max(_MIN_MATCHES, _MIN_SHARE * len(leads[0]) if leads else 0):
            break
        leads.append(matches[members])
        together[members] = together[:, members] = False
    return leads


def _predicts(maps: np.ndarray, steps: np.ndarray, mapped: np.ndarray) -> np.ndarray:
    slips, lengths = (np.hypot(step[..., 0], step[..., 1]) for step in (steps @ maps.mT - mapped, mapped))
    return slips < _SLIP * lengths + _PIXEL_SLIP


def _gaps(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    products = np.tensordot(left, right, (2, 1))  # (N, 2, N, 2)
    return np.sqrt(((products - np.eye(2, dtype=np.float32)[:, None]) ** 2).sum((1, 3)))
