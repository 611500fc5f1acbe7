"""Which transform the matches support, judged on matches that were left out of each fit."""

import numpy as np

from anyview.registration.field import Field
from anyview.registration.transforms import GLOBAL, apply, fit, misses

_FOLDS, _BLOCKS = 5, 5
_MOST = 1200  # matches; more tell nothing new
_MARGIN = 1.04, 0.015  # a simpler transform may miss by that factor, and that many pixels, more than the best
_COARSE_CELLS, _STIFFNESS = 12, 0.3


def _folds(points: np.ndarray) -> np.ndarray:
    """By blocks of the picture, since neighbours share their errors."""
    if len(points) < 12 * _FOLDS:
        return np.arange(len(points)) % (2 * _FOLDS)
    x, y = (np.argsort(np.argsort(points, 0), 0) * _BLOCKS // len(points)).T
    return (x + 2 * y) % _FOLDS


def held_out_misses(kind: str, source: np.ndarray, target: np.ndarray, mirrored: bool) -> np.ndarray:
    every = len(source) // _MOST + 1
    source, target = source[::every], target[::every]
    folds, off = _folds(target), np.empty(len(source))
    low, size = target.min(0), np.ptp(target, axis=0) + 1
    for out in (folds == fold for fold in np.unique(folds)):
        matrix = fit("affine" if kind == "elastic" else kind, source[~out], target[~out], mirrored)
        off[out] = misses(matrix, source[out], target[out])
        if kind == "elastic":
            shifts = apply(matrix, source) - target
            field = Field.still(tuple(size), _COARSE_CELLS).through(
                target[~out] - low, shifts[~out], _STIFFNESS
            )
            off[out] = np.linalg.norm(field.shifts(target[out] - low) - shifts[out], axis=1)
    return off


def held_out_errors(source: np.ndarray, target: np.ndarray, mirrored: bool) -> tuple[str, dict[str, float]]:
    """The simplest global transform that does about as well as any, and each one's median miss."""
    off = {kind: held_out_misses(kind, source, target, mirrored) for kind in GLOBAL}
    medians = {kind: float(np.median(values)) for kind, values in off.items()}
    costs = {kind: np.minimum(values, 4 * min(medians.values()) + 0.1).mean() for kind, values in off.items()}
    best = min(costs, key=costs.__getitem__)
    # With few matches, a difference within its own standard error is luck.
    luck = {kind: min(costs[best], np.std(off[kind] - off[best]) / len(off[best]) ** 0.5) for kind in off}
    allowed = _MARGIN[0] * costs[best] + _MARGIN[1]
    return next(kind for kind in GLOBAL if costs[kind] <= max(allowed, costs[best] + luck[kind])), medians
