"""Elastic registration: a B-spline field is fitted to the matches, and refined on the pixels."""

from dataclasses import dataclass

import numpy as np

from anyview.registration.direct.comparison import estimate_polarity, pixel_equations
from anyview.registration.direct.optical_flow import refine_by_optical_flow
from anyview.registration.geometry.spline import DisplacementField
from anyview.registration.geometry.transforms import transform_points
from anyview.registration.sampling.patches import PatchPair, find_overlap, read_patch_pair
from anyview.registration.sampling.working_image import WorkingImage


@dataclass(frozen=True)
class ElasticOptions:
    """The field's resolution and stiffness. A sample is a pixel of the finest level."""

    cells: int = 40  # along the fixed image's longer side
    overlap_samples: int = 800_000  # at the finest level
    level_factors: tuple[int, ...] = (8, 4, 2, 1)  # times the finest level's step
    iterations: int = 10  # at each level
    match_stiffness: float = 100.0  # matches at a node that weigh as much as its bending energy
    pixel_stiffness: float = 0.05  # times the mean trace of the nodes' Hessians
    min_flow_residual_samples: float = 0.9  # of the matches; under it, optical flow would only follow noise


_DEFAULTS = ElasticOptions()


def _refine_level(
    pair: PatchPair, matrix: np.ndarray, field: DisplacementField, options: ElasticOptions
) -> DisplacementField:
    """Refine the field at one resolution, by Gauss-Newton with a Hessian that is lumped at the nodes."""
    polarity = estimate_polarity(pair.warped(matrix, field), pair.fixed.pixels)
    x, y = pair.fixed.axes()
    basis_x, basis_y = field.basis(x, 1).T, field.basis(y, 0)
    for _ in range(options.iterations):
        equations = pixel_equations(pair.warped(matrix, field), pair.fixed.pixels, polarity)
        xx, xy, yy = (basis_y @ layer @ basis_x for layer in equations.hessian)
        descent = np.dstack([basis_y @ layer @ basis_x for layer in equations.descent])
        trace = xx + yy
        if not trace.any():
            break
        stiffness = options.pixel_stiffness * float(trace[trace > 0].mean())
        step = field.gauss_newton_step(np.stack([xx, xy, xy, yy], -1), pair.fixed.step * descent, stiffness)
        field = field.line_search(step)
    return field


def fit_displacement_field(
    moving: WorkingImage,
    fixed: WorkingImage,
    matrix: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    options: ElasticOptions = _DEFAULTS,
) -> DisplacementField:
    """Fit the deformation that is left after a global transform, from coarse to fine."""
    displacements = transform_points(matrix, source) - target
    field = DisplacementField.zeros(fixed.size, options.cells)
    field = field.fit(target, np.nan_to_num(displacements), options.match_stiffness)
    finest = find_overlap(moving, fixed, matrix).step_for(options.overlap_samples)
    for factor in options.level_factors:
        pair = read_patch_pair(moving, fixed, matrix, fixed.original.whole, max(factor * finest, fixed.step))
        if pair is not None:
            field = _refine_level(pair, matrix, field, options)
    residuals = np.linalg.norm(displacements - field.at(target), axis=1)
    if pair is not None and np.nanmedian(residuals) > options.min_flow_residual_samples * finest:
        return refine_by_optical_flow(pair, matrix, field, fixed.size)
    return field
