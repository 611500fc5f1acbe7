"""Hypotheses: groups of matches that one affine map could explain, too few to be believed as they are."""

import numpy as np

from anyview.matching.matches import Matches

_MATCHES_COMPARED = 400  # the best so many, each with each
_MAX_AFFINE_GAP = 0.9  # Frobenius distance from the identity, of one matrix times another's inverse
_RELATIVE_RESIDUAL = 0.25  # of the distance between two matches
_RESIDUAL_PIXELS = 4.0  # on top of that
_MIN_MATCHES = 4
_MIN_SHARE_OF_LARGEST = 1 / 3


def find_hypotheses(matches: Matches, limit: int) -> list[Matches]:
    """Largest first. A row of windows gives one hypothesis for each shift along it."""
    matches = matches[:_MATCHES_COMPARED]
    maps, inverses = matches.maps, np.linalg.inv(matches.maps)
    steps0, steps1 = (points.T.copy() - points[..., None] for points in (matches.points0, matches.points1))
    predicts = _predicts(maps, steps0, steps1) | _predicts(inverses, steps1, steps0)
    gaps = np.minimum(_gaps(inverses, maps), _gaps(maps, inverses))
    together = predicts & predicts.T & (gaps < _MAX_AFFINE_GAP)

    hypotheses: list[Matches] = []
    while len(hypotheses) < limit and together.any():
        members = together[together.sum(1).argmax()].copy()
        if members.sum() < max(_MIN_MATCHES, _MIN_SHARE_OF_LARGEST * len(hypotheses[0]) if hypotheses else 0):
            break
        hypotheses.append(matches[members])
        together[members] = together[:, members] = False
    return hypotheses


def _predicts(maps: np.ndarray, steps: np.ndarray, mapped: np.ndarray) -> np.ndarray:
    """(N, N): whether each match's matrix predicts its steps, (N, 2, N), to the other matches."""
    residuals, lengths = (
        np.sqrt(step[:, 0] ** 2 + step[:, 1] ** 2) for step in (maps @ steps - mapped, mapped)
    )
    return residuals < _RELATIVE_RESIDUAL * lengths + _RESIDUAL_PIXELS


def _gaps(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(N, N) Frobenius distances from the identity, of each left matrix times each right one."""
    # |L R - I|^2 = <L'L, R R'> - 2 <L', R> + 2, which is one product of eight terms.
    rows = np.hstack([(left.mT @ left).reshape(-1, 4), -2 * left.mT.reshape(-1, 4)])
    columns = np.hstack([(right @ right.mT).reshape(-1, 4), right.reshape(-1, 4)])
    return np.sqrt(np.maximum((rows[:, None] @ columns.T.copy())[:, 0] + 2, 0))
