"""Whether two images agree pixel by pixel, once a fit has warped them together."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from anyview.matching.geometry.fit import Fit
from anyview.matching.matches import Matches
from anyview.matching.refine.rectify import Rectified, by_homography, by_nearest, landing, rectify
from anyview.media.images import GreyImage
from anyview.threads import in_parallel

CELL_SAMPLES = 12  # a side; unrelated cells then correlate by about 0.25
_SAMPLES = 130_000  # over the overlap: a page's words stay legible
_NOISE_GRADIENT = 0.0025  # from 0 to 1 a sample; under it, a cell has no texture
_NOISE_FACTOR = 4.0  # times the energy of the image's plainest tenth, which may be noise
_BLACK = 0.02
_WHITE = 0.97
_MIN_CORRELATION = 0.6  # of either sign, for a cell to be alike
_REACH_CELLS = 2.5  # from an inlier, as far as its affine matrix holds


class Agreement(NamedTuple):
    """Counts of the textured cells."""

    alike: int  # round the inliers
    unlike: int
    alike_further: int  # in the rest of the overlap, which only a homography predicts
    unlike_further: int
    mean_correlation: float  # round the inliers, of either sign
    displaced: int  # matches that correlate, from unlike cells to where the fit does not lead


class Cells(NamedTuple):
    correlations: np.ndarray
    textured: np.ndarray  # bool: both images show the cell, and it has texture in either
    is_flat: tuple[np.ndarray, np.ndarray]  # in each image: it has not even noise


def is_clipped(image: GreyImage, points: np.ndarray) -> np.ndarray:
    """Whether the image is black or burnt out at (..., 2) points."""
    x, y = np.moveaxis(points.clip(0, np.array(image.pixels.shape[::-1]) - 1).astype(int), -1, 0)
    return (image.pixels[y, x] < _BLACK) | (image.pixels[y, x] > _WHITE)


def compare_cells(grid: Rectified) -> Cells:
    """Correlate the two images in each cell.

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
    if grid.shared.any():
        for energy in (energy0, energy1):
            noise, usual = np.quantile(energy[grid.shared], [0.1, 0.5])
            textured |= energy > max(_NOISE_GRADIENT**2, min(_NOISE_FACTOR * noise, usual))
    is_flat = energy0 < _NOISE_GRADIENT**2, energy1 < _NOISE_GRADIENT**2
    return Cells(both / np.sqrt(np.maximum(energy0 * energy1, 1e-20)), textured & grid.shared, is_flat)


def measure_agreement(fit: Fit, others: Matches, images: tuple[GreyImage, GreyImage]) -> Agreement:
    """`others` are matches that correlate, and may or may not be inliers."""
    if np.median(fit.inliers.zooms) < 1:  # the cells are laid out in the image that shows less detail
        fit, others, images = fit.swapped(), others.swapped(), (images[1], images[0])
    inliers, is_planar = fit.inliers, fit.model == "homography"
    zoom = float(np.median(inliers.zooms))
    transfer = by_homography(fit.matrix, inliers.points0[0]) if is_planar else by_nearest(inliers)
    region = np.vstack([landing(*images, transfer), inliers.points0]) if is_planar else inliers.points0
    grid = rectify(images, transfer, zoom, region, _SAMPLES, CELL_SAMPLES)
    correlations, textured, is_flat = compare_cells(grid)
    # What one exposure has burnt out says nothing against the other.
    there = transfer(grid.centres.reshape(-1, 2)).reshape(grid.centres.shape)
    for image, points, flat in zip(images, (grid.centres, there), is_flat, strict=True):
        textured &= ~(flat & is_clipped(image, points))
    centres, cell, strengths = (
        grid.centres[textured],
        CELL_SAMPLES * grid.step,
        np.abs(correlations[textured]),
    )
    is_alike = strengths > _MIN_CORRELATION
    is_near = KDTree(inliers.points0).query(centres)[0] < _REACH_CELLS * cell
    is_further, unlike = ~is_near & is_planar, centres[is_near & ~is_alike]
    residuals = np.linalg.norm(transfer(others.points0) - others.points1, axis=1) / zoom
    gaps, _ = KDTree(unlike).query(others.points0[residuals > cell], distance_upper_bound=cell)
    return Agreement(
        alike=int((is_near & is_alike).sum()),
        unlike=len(unlike),
        alike_further=int((is_further & is_alike).sum()),
        unlike_further=int((is_further & ~is_alike).sum()),
        mean_correlation=float(strengths[is_near].sum() / max(is_near.sum(), 1)),
        displaced=int(np.isfinite(gaps).sum()),
    )
