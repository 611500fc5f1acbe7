"""Hypotheses: groups of matches that one affine map could explain, too few to be believed as they are."""

import numpy as np

from anyview.matching.matches import Matches
from anyview.matching.options import TentativeOptions


def find_hypotheses(matches: Matches, limit: int, options: TentativeOptions) -> list[Matches]:
    """Largest first. A row of windows gives one hypothesis for each shift along it."""
    matches = matches[: options.hypothesis_matches]
    fewest, share = options.min_hypothesis
    maps, inverses = matches.maps, np.linalg.inv(matches.maps)
    steps0, steps1 = (points.T.copy() - points[..., None] for points in (matches.points0, matches.points1))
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
    """(N, N): whether each match's matrix predicts its steps, (N, 2, N), to the other matches."""
    residuals, lengths = (
        np.sqrt(step[:, 0] ** 2 + step[:, 1] ** 2) for step in (maps @ steps - mapped, mapped)
    )
    share, pixels = options.hypothesis_residual
    return residuals < share * lengths + pixels


def _gaps(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(N, N) Frobenius distances from the identity, of each left matrix times each right one."""
    # |L R - I|^2 = <L'L, R R'> - 2 <L', R> + 2, which is one product of eight terms.
    rows = np.hstack([(left.mT @ left).reshape(-1, 4), -2 * left.mT.reshape(-1, 4)])
    columns = np.hstack([(right @ right.mT).reshape(-1, 4), right.reshape(-1, 4)])
    return np.sqrt(np.maximum((rows[:, None] @ columns.T.copy())[:, 0] + 2, 0))
