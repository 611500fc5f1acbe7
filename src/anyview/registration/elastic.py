"""The smooth field that is left after a global transform: from the matches, and then from the pixels."""

import numpy as np

from anyview.registration.cues import compare, likeness
from anyview.registration.field import Field
from anyview.registration.fine_flow import with_fine_flow
from anyview.registration.subject import Subject
from anyview.registration.transforms import apply
from anyview.registration.views import overlap, view

_SAMPLES = 800_000
_LEVELS = (8, 4, 2, 1)  # times the finest step
_ITERATIONS = 10
_MATCH_STIFFNESS = 100.0  # matches at a node that weigh as much as its bending
_EXPLAINED = 0.9  # samples by which the matches miss; under that, a finer field would only follow noise
_STIFFNESS = 0.05  # times the pixels' usual hold on a node


def fit_field(
    moving: Subject, fixed: Subject, matrix: np.ndarray, source: np.ndarray, target: np.ndarray
) -> Field:
    field = Field.still(fixed.size).through(
        target, np.nan_to_num(apply(matrix, source) - target), _MATCH_STIFFNESS
    )
    _, finest, _ = overlap(moving, fixed, matrix, _SAMPLES)
    for step in (level * finest for level in _LEVELS):
        if (one := view(moving, fixed, matrix, fixed.raster.whole, max(step, fixed.step))) is None:
            continue
        (x, y), sign = one.places(), likeness(one.warped(matrix, field), one.fixed.pixels)
        across, down = field.weights(x, 1).T, field.weights(y, 0)
        for _ in range(_ITERATIONS):
            found = compare(one.warped(matrix, field), one.fixed.pixels, sign)
            xx, xy, yy, *pull = (down @ layer @ across for layer in (*found.curvature, *found.pull))
            if not (hold := xx + yy).any():
                break
            curvature, usual = np.stack([xx, xy, xy, yy], -1), float(hold[hold > 0].mean())
            field = field.stepped(
                field.solved(curvature, (x[1] - x[0]) * np.dstack(pull), _STIFFNESS * usual)
            )
    left = np.linalg.norm(apply(matrix, source) - target - field.shifts(target), axis=1)
    if one is not None and np.nanmedian(left) > _EXPLAINED * finest:
        return with_fine_flow(one, matrix, field, fixed.size)
    return field
