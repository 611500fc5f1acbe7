"""Hypotheses: groups of matches that one affine map could explain, too few to be believed as they are."""

import numpy as np

from anyview.matching.matches import Matches
from anyview.matching.options import TentativeOptions


def find_hypotheses(matches: Matches, limit: int, options: TentativeOptions) -> list[Matches]:
    """Largest first. A row of windows gives one hypothesis for each shift along it."""
    matches = matches[: options.hypothesis_matches]
    fewest, share = options.min_hypothesis
    maps, inverses = matches.maps, np.linalg.inv(matches.maps)
    steps0, steps1 = (points[None] - points[:, None] for points in (matches.points0, matches.points1))
    predicts = _predicts(maps, steps0, steps1, options) | _predicts(inverses, steps1, steps0, options)
    gaps = np.minimum(_gaps(inverses, maps), _gaps(maps, inverses))
    together = predicts & predicts.T & (gaps < options.hypothesis_map_gap)

    hypotheses: list[Matches] = []
    while len(hypotheses) < limit and together.any():
        members = together[together.sum(1).argmax()].copy()
        if members.sum() < max(fewest, share * len(hypotheses[0]) if hypotheses else 0):
            break
        hypotheses.append(matches[members])
        together[members] = together[:, members] = False
    return hypotheses


def _predicts(
    maps: np.ndarray, steps: np.ndarray, mapped: np.ndarray, options: TentativeOptions
) -> np.ndarray:
    residuals, lengths = (np.hypot(step[..., 0], step[..., 1]) for step in (steps @ maps.mT - mapped, mapped))
    return residuals < np.polyval(options.hypothesis_residual, lengths)


def _gaps(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    products = np.tensordot(left, right, (2, 1))  # (N, 2, N, 2)
    return np.sqrt(((products - np.eye(2, dtype=np.float32)[:, None]) ** 2).sum((1, 3)))
