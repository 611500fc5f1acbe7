"""Refining a global transform by Lucas-Kanade: on the whole overlap, then on windows at full resolution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from anyview.media.images import Window
from anyview.registration.direct.comparison import (
    PixelEquations,
    Polarity,
    estimate_polarity,
    pixel_equations,
)
from anyview.registration.geometry.transforms import GENERATORS, denormalising_matrix, transform_points
from anyview.registration.sampling.patches import PatchPair, find_overlap, read_patch_pair
from anyview.registration.sampling.working_image import WorkingImage


@dataclass(frozen=True)
class LucasKanadeOptions:
    """The levels of the refinement, and when it stops. A sample is a pixel of the level in hand."""

    overlap_samples: int = 500_000  # at the first level, which covers the whole overlap
    min_first_level_ratio: float = 1.5  # of its step to the finest; under that, it takes the finest
    level_ratio: float = 3.0  # between the steps of successive levels
    min_next_level_ratio: float = 1.3  # of the next step to the finest; under that, it takes the finest
    windows_per_side: int = 4  # at the finer levels
    window_side_samples: int = 192
    max_iterations: int = 10
    convergence_samples: float = 0.004  # by which the last update moved any corner
    min_correlation: float = 0.1
    max_correlation_loss: float = 0.01  # from the first iteration's; past it, the refinement is diverging


_DEFAULTS = LucasKanadeOptions()


class _Monomial(NamedTuple):
    """One term of the image motion that an entry of a homography causes: sign * x^x_power * y^y_power."""

    axis: int  # of the motion: 0 for x, 1 for y
    sign: int
    y_power: int
    x_power: int


def _homography_jacobian() -> list[list[_Monomial]]:
    """Give the motion of (x, y) for each of a homography's nine entries, at the identity."""
    powers = [(0, 1), (1, 0), (0, 0)]  # of y and x, in the columns x, y and 1
    affine = [[_Monomial(axis, 1, y, x)] for axis in (0, 1) for y, x in powers]
    projective = [[_Monomial(0, -1, y, x + 1), _Monomial(1, -1, y + 1, x)] for y, x in powers]
    return affine + projective


_JACOBIAN = _homography_jacobian()
_MAX_POWER = 4  # of a coordinate, in the product of two of its terms


def _homography_equations(
    equations: PixelEquations, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sum the pixels' equations into the 9x9 Hessian and the negative gradient of a homography's entries.

    The Jacobian holds only monomials of x and y, so image moments give the sums with no per-pixel matrix.
    """
    powers_x, powers_y = (np.vander(axis, _MAX_POWER + 1, increasing=True) for axis in (x, y))
    hessian_moments = [powers_y.T @ layer @ powers_x for layer in equations.hessian]
    descent_moments = [powers_y.T @ layer @ powers_x for layer in equations.descent]
    hessian, descent = np.zeros((9, 9)), np.zeros(9)
    for row, row_terms in enumerate(_JACOBIAN):
        for a in row_terms:
            descent[row] += a.sign * descent_moments[a.axis][a.y_power, a.x_power]
            for column, column_terms in enumerate(_JACOBIAN):
                for b in column_terms:
                    moments = hessian_moments[a.axis + b.axis]
                    hessian[row, column] += (
                        a.sign * b.sign * moments[a.y_power + b.y_power, a.x_power + b.x_power]
                    )
    return hessian, descent


def _gauss_newton(
    pairs: Sequence[PatchPair], matrix: np.ndarray, kind: str, polarity: Polarity, options: LucasKanadeOptions
) -> np.ndarray:
    """Refine the matrix on these patches, by compositional updates in its group's Lie algebra."""
    axes = [pair.fixed.axes() for pair in pairs]
    corners = np.array([[x[column], y[row]] for x, y in axes for column in (0, -1) for row in (0, -1)])
    radius, centre = np.ptp(corners, axis=0).max() / 2, corners.mean(0)
    to_pixels = denormalising_matrix(radius, centre)
    generators = GENERATORS[kind]
    basis = generators.reshape(-1, 9)
    step = pairs[0].fixed.step
    last_good, first_correlation = matrix, None
    for _ in range(options.max_iterations):
        hessian, descent = np.zeros((9, 9)), np.zeros(9)
        correlation_sum, pixel_count = 0.0, 0
        for pair, (x, y) in zip(pairs, axes, strict=True):
            equations = pixel_equations(pair.warped(matrix), pair.fixed.pixels, polarity)
            patch_hessian, patch_descent = _homography_equations(
                equations, (x - centre[0]) / radius, (y - centre[1]) / radius
            )
            hessian += patch_hessian
            descent += patch_descent
            correlation_sum += equations.correlation * equations.pixel_count
            pixel_count += equations.pixel_count
        correlation = correlation_sum / max(pixel_count, 1)
        if first_correlation is None:
            first_correlation = correlation
        if correlation < max(options.min_correlation, first_correlation - options.max_correlation_loss):
            return last_good
        last_good = matrix
        parameters = (
            np.linalg.lstsq(basis @ hessian @ basis.T, basis @ descent, rcond=1e-7)[0] * step / radius
        )
        update = to_pixels @ expm(-np.tensordot(parameters, generators, 1)) @ np.linalg.inv(to_pixels)
        matrix = update @ matrix
        if np.abs(transform_points(update, corners) - corners).max() < options.convergence_samples * step:
            break
    return matrix


def _window_centres(window: Window, points: np.ndarray, per_side: int) -> np.ndarray:
    """Give the matched points that are nearest to a regular grid over the window."""
    left, top, right, bottom = window
    grid = np.dstack(np.meshgrid(np.linspace(left, right, per_side), np.linspace(top, bottom, per_side)))
    distances = np.linalg.norm(points - grid.reshape(-1, 1, 2), axis=2)
    return points[np.unique(distances.argmin(1))]


def refine_transform(
    moving: WorkingImage,
    fixed: WorkingImage,
    matrix: np.ndarray,
    kind: str,
    points: np.ndarray,
    options: LucasKanadeOptions = _DEFAULTS,
) -> np.ndarray:
    """Refine a global transform on the pixels, from coarse to fine, and keep its kind.

    `points` are matches in the fixed image. The finer levels' windows lie there, since there is texture.
    """
    overlap = find_overlap(moving, fixed, matrix)
    finest = overlap.finest_step
    step = overlap.step_for(options.overlap_samples)
    if step < options.min_first_level_ratio * finest:
        step = finest
    whole = read_patch_pair(moving, fixed, matrix, overlap.window, step)
    if whole is None:
        return matrix
    polarity = estimate_polarity(whole.warped(matrix), whole.fixed.pixels)
    matrix = _gauss_newton([whole], matrix, kind, polarity, options)
    if polarity is Polarity.EDGES_ONLY:  # two sensors share no finer detail
        return matrix

    centres = _window_centres(overlap.window, points, options.windows_per_side)
    while step > finest:
        if step < options.min_next_level_ratio * options.level_ratio * finest:
            step = finest
        else:
            step = float(int(step / options.level_ratio))
        radius = options.window_side_samples / 2 * step
        boxes = np.hstack([(centres - radius).clip(0), centres + radius]).astype(int).tolist()
        candidates = (read_patch_pair(moving, fixed, matrix, Window(*box), step) for box in boxes)
        pairs = [pair for pair in candidates if pair is not None]
        if pairs:
            matrix = _gauss_newton(pairs, matrix, kind, polarity, options)
    return matrix
