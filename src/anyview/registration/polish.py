"""A global transform, made exact on the pixels: on the whole overlap, then on windows at full size."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import expm

from anyview.registration.cues import compare, likeness
from anyview.registration.subject import Subject
from anyview.registration.transforms import GENERATORS, apply
from anyview.registration.views import View, overlap, view

_SAMPLES = 500_000
_WINDOWS, _WINDOW_SIDE, _FINER = 4, 192, 3.0  # each way; samples; and the ratio between levels
_ITERATIONS, _SETTLED = 10, 0.004  # samples of movement
_LEAST_AGREEMENT = 0.1


def _polished(views: Sequence[View], matrix: np.ndarray, kind: str, signs: list[int]) -> np.ndarray:
    """Gauss-Newton. `signs` remembers how the pictures compare."""
    outline = np.array([[x[n], y[m]] for x, y in map(View.places, views) for n in (0, -1) for m in (0, -1)])
    unit, (left, top) = np.ptp(outline, axis=0).max() / 2, outline.mean(0)
    from_unit, generators = np.array([[unit, 0, left], [0, unit, top], [0, 0, 1]]), GENERATORS[kind]
    step, best, first = views[0].fixed.to_full[0, 0], matrix, None
    for _ in range(_ITERATIONS):
        curvature, pull, agreement, count = np.zeros((9, 9)), np.zeros(9), 0.0, 0
        for one in views:
            warped = one.warped(matrix)
            signs[:] = signs or [likeness(warped, one.fixed.pixels)]
            found, (x, y) = compare(warped, one.fixed.pixels, signs[0]), one.places()
            more = _normal_equations(found.curvature, found.pull, (x - left) / unit, (y - top) / unit)
            curvature, pull = curvature + more[0], pull + more[1]
            agreement, count = agreement + found.agreement, count + found.pixels
        score = agreement / max(count, 1)
        first = score if first is None else first
        if score < max(_LEAST_AGREEMENT, first - 0.01):
            return best
        basis, best = generators.reshape(-1, 9), matrix
        amounts = np.linalg.lstsq(basis @ curvature @ basis.T, basis @ pull, rcond=1e-7)[0] * step / unit
        change = from_unit @ expm(-np.tensordot(amounts, generators, 1)) @ np.linalg.inv(from_unit)
        matrix = change @ matrix
        if np.abs(apply(change, outline) - outline).max() < _SETTLED * step:
            break
    return matrix


def _normal_equations(
    curvature: Sequence[np.ndarray], pull: Sequence[np.ndarray], x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For a matrix's nine entries. Each moves a pixel by monomials of x and y, so moments are enough."""
    across, down = (np.vander(axis, 5, increasing=True) for axis in (x, y))
    moments = [down.T @ layer @ across for layer in (*curvature, *pull)]  # [power of y, power of x]
    powers = [(0, 1), (1, 0), (0, 0)]
    # For each entry: the axis that it moves, the sign, and the powers of y and x.
    moves = [[(axis, 1, *power)] for axis in (0, 1) for power in powers]
    moves += [[(0, -1, py, px + 1), (1, -1, py + 1, px)] for py, px in powers]
    square = [
        [
            sum(s * t * moments[a + b][py + qy, px + qx] for a, s, py, px in one for b, t, qy, qx in other)
            for other in moves
        ]
        for one in moves
    ]
    return np.array(square), np.array(
        [sum(s * moments[3 + a][py, px] for a, s, py, px in one) for one in moves]
    )


def polish(moving: Subject, fixed: Subject, matrix: np.ndarray, kind: str, points: np.ndarray) -> np.ndarray:
    """`points` are matched places in the fixed raster, which have detail for windows to hold."""
    (window, step, finest), signs = overlap(moving, fixed, matrix, _SAMPLES), list[int]()
    step = finest if step < 1.5 * finest else step
    if (whole := view(moving, fixed, matrix, window, step)) is not None:
        matrix = _polished([whole], matrix, kind, signs)
    spots = np.stack(np.meshgrid(*np.linspace(window[:2], window[2:], _WINDOWS).T), -1).reshape(-1, 1, 2)
    centres = points[np.unique(np.linalg.norm(points - spots, axis=2).argmin(1))]
    while step > finest and any(signs):  # two sensors share no detail that is so fine
        step = finest if step < 1.3 * _FINER * finest else float(int(step / _FINER))
        reach = _WINDOW_SIDE / 2 * step
        boxes = np.hstack([(centres - reach).clip(0), centres + reach]).astype(int).tolist()
        views = [one for box in boxes if (one := view(moving, fixed, matrix, tuple(box), step)) is not None]
        matrix = _polished(views, matrix, kind, signs) if views else matrix
    return matrix
