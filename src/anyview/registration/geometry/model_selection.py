"""Choosing the kind of transform by spatially blocked cross-validation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anyview.registration.geometry.spline import DisplacementField
from anyview.registration.geometry.transforms import (
    GLOBAL_TRANSFORMS,
    fit_transform,
    transfer_errors,
    transform_points,
)


@dataclass(frozen=True)
class CrossValidationOptions:
    """How matches are held out, and how much worse than the best a simpler transform may be."""

    max_matches: int = 1200  # more tell nothing new
    folds: int = 5
    blocks_per_side: int = 5
    min_matches_per_fold: int = 12  # with fewer, single matches are held out and not blocks
    truncation_ratio: float = 4.0  # times the best median error; a larger residual costs no more
    truncation_pixels: float = 0.1  # added to that
    simpler_max_cost_ratio: float = 1.04  # times the best transform's cost
    simpler_max_cost_pixels: float = 0.015  # added to that
    elastic_cells: int = 12  # along the longer side of the coarse spline that stands in for elastic
    elastic_stiffness: float = 0.3  # matches at a node that weigh as much as its bending energy


FIVE_FOLDS = CrossValidationOptions()
TWO_FOLDS = CrossValidationOptions(max_matches=200, folds=2, min_matches_per_fold=4)  # for many pairs


class ModelSelection(NamedTuple):
    """The simplest global transform that does about as well as any, and what each kind achieves."""

    kind: str
    median_errors: dict[str, float]  # of the held-out matches, in pixels


def _assign_folds(points: np.ndarray, options: CrossValidationOptions) -> np.ndarray:
    """Give each point's fold. Folds are blocks of the image, since neighbours' errors are correlated."""
    if len(points) < options.min_matches_per_fold * options.folds:
        return np.arange(len(points)) % (2 * options.folds)
    ranks = np.argsort(np.argsort(points, 0), 0)
    column, row = (ranks * options.blocks_per_side // len(points)).T
    return (column + 2 * row) % options.folds


def held_out_residuals(
    kind: str,
    source: np.ndarray,
    target: np.ndarray,
    mirrored: bool,
    options: CrossValidationOptions = FIVE_FOLDS,
) -> np.ndarray:
    """Give each match's transfer error under a transform that was fitted without its fold."""
    stride = len(source) // options.max_matches + 1
    source, target = source[::stride], target[::stride]
    folds = _assign_folds(target, options)
    residuals = np.empty(len(source))
    for fold in np.unique(folds):
        is_test = folds == fold
        global_kind = "affine" if kind == "elastic" else kind
        matrix = fit_transform(global_kind, source[~is_test], target[~is_test], mirrored)
        if kind == "elastic":
            displacements = transform_points(matrix, source) - target
            residuals[is_test] = _spline_residuals(target, displacements, is_test, options)
        else:
            residuals[is_test] = transfer_errors(matrix, source[is_test], target[is_test])
    return residuals


def _spline_residuals(
    points: np.ndarray, displacements: np.ndarray, is_test: np.ndarray, options: CrossValidationOptions
) -> np.ndarray:
    extent = np.ptp(points, axis=0) + 1
    points = points - points.min(0)
    field = DisplacementField.zeros(tuple(extent), options.elastic_cells)
    field = field.fit(points[~is_test], displacements[~is_test], options.elastic_stiffness)
    return np.linalg.norm(field.at(points[is_test]) - displacements[is_test], axis=1)


def select_transform(
    source: np.ndarray,
    target: np.ndarray,
    mirrored: bool = False,
    options: CrossValidationOptions = FIVE_FOLDS,
) -> ModelSelection:
    """Choose the simplest global transform whose truncated held-out error is close to the best one's."""
    residuals = {
        kind: held_out_residuals(kind, source, target, mirrored, options) for kind in GLOBAL_TRANSFORMS
    }
    medians = {kind: float(np.median(values)) for kind, values in residuals.items()}
    truncation = options.truncation_ratio * min(medians.values()) + options.truncation_pixels
    costs = {kind: np.minimum(values, truncation).mean() for kind, values in residuals.items()}
    best = min(costs, key=costs.__getitem__)
    threshold = options.simpler_max_cost_ratio * costs[best] + options.simpler_max_cost_pixels

    def is_good_enough(kind: str) -> bool:
        # The one-standard-error rule: with few matches, a small difference is chance.
        differences = residuals[kind] - residuals[best]
        standard_error = min(costs[best], np.std(differences) / len(differences) ** 0.5)
        return bool(costs[kind] <= max(threshold, costs[best] + standard_error))

    return ModelSelection(next(filter(is_good_enough, GLOBAL_TRANSFORMS), best), medians)
