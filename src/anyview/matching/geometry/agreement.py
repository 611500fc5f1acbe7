"""Holding a geometry to the images: where it says that two places are the same, do they look it?"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from anyview.matching.geometry.fit import Fit
from anyview.matching.matches import Matches
from anyview.matching.options import AgreementOptions
from anyview.matching.refine.rectify import Rectified, by_homography, by_nearest, landing, rectify
from anyview.media.images import GreyImage
from anyview.threads import in_parallel


class Agreement(NamedTuple):
    """Of the textured cells round the inliers."""

    alike: int
    unlike: int
    rivals: int  # tentative matches that correlate, from unlike cells to where the fit does not lead


def compare_cells(grid: Rectified, options: AgreementOptions) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's correlation, and whether it is shared and has texture in either image.

    Gradients are compared along the cell's weakest direction: a ruled line or a horizon is the same in
    many images, and it is what lies beside it that tells them apart.
    """

    def mean(values: np.ndarray) -> np.ndarray:
        planes = values.view(np.float32).reshape(*values.shape, 2)
        return cv2.resize(planes, grid.shared.shape[::-1], interpolation=cv2.INTER_AREA).view(np.complex64)[
            ..., 0
        ]

    one, other = grid[:2]
    products = in_parallel(
        lambda pair: (mean(pair[0] * pair[1].conj()).real, mean(pair[0] * pair[1])),
        ((one, one), (other, other), (one, other)),
    )
    # Along the unit vector u, the product of gradients a and b is Re(a conj(b) + a b conj(u)^2) / 2.
    strongest = np.exp(1j * np.angle(sum(doubled / (energy + 1e-12) for energy, doubled in products[:2])))
    energy0, energy1, both = ((energy - (doubled / strongest).real) / 2 for energy, doubled in products)
    textured = np.zeros_like(grid.shared)
    for energy in (energy0, energy1) if grid.shared.any() else ():
        noise, usual = np.quantile(energy[grid.shared], [0.1, 0.5])
        textured |= energy > max(options.flat**2, min(options.noise_factor * noise, usual))
    return both / np.sqrt(np.maximum(energy0 * energy1, 1e-20)), textured & grid.shared


def measure_agreement(
    fit: Fit, others: Matches, images: tuple[GreyImage, GreyImage], options: AgreementOptions
) -> Agreement:
    """`others` are confirmed matches that may or may not be inliers."""
    inliers, is_planar = fit.inliers, fit.model == "homography"
    transfer = by_homography(fit.matrix, inliers.points0[0]) if is_planar else by_nearest(inliers)
    region = np.vstack([landing(*images, transfer), inliers.points0]) if is_planar else inliers.points0
    grid = rectify(images, transfer, float(np.median(inliers.zooms)), region, options.samples, options.cell)
    correlations, textured = compare_cells(grid, options)
    centres, cell = grid.centres[textured], options.cell * grid.step
    is_alike = np.abs(correlations[textured]) > options.alike
    is_near = KDTree(inliers.points0).query(centres)[0] < options.reach * cell
    alike, unlike = is_alike[is_near], centres[is_near & ~is_alike]
    residuals = np.linalg.norm(transfer(others.points0) - others.points1, axis=1) / np.median(inliers.zooms)
    rivals = np.isfinite(KDTree(unlike).query(others.points0[residuals > cell], distance_upper_bound=cell)[0])
    return Agreement(int(alike.sum()), len(unlike), int(rivals.sum()))
