"""The data term of the direct methods: robust normal equations for a small shift of each pixel.

Images are compared by local contrast (a local NCC), or across sensors by the orientation of their edges.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np


@dataclass(frozen=True)
class ComparisonOptions:
    """How two images on one grid are normalised and compared. Pixels are those of that grid."""

    smoothing_sigma_pixels: float = 1.0
    normalisation_sigma_pixels: float = 8.0  # over which brightness and contrast are evened out
    edge_energy_floor: float = 0.1  # of the mean squared gradient, so that noise makes no edges
    border_pixels: int = 3  # beside missing data, which are left out
    min_intensity_correlation: float = 0.45  # above it, intensities are compared whatever the edges say
    intensity_over_edges_ratio: float = 1.3  # of the two correlations, above which they are too
    outlier_sigma_pixels: float = 3.0  # over which squared residuals are pooled
    outlier_floor: float = 0.02  # of the fixed image's energy, added to the median squared residual
    cauchy_scale: float = 3.0  # times that


_OPTIONS = ComparisonOptions()
_STATISTICS_STRIDE = 7  # means and medians need no more than every seventh pixel
_MIN_BOX_SIGMA = 3  # pixels; from here on, two box filters stand in for a Gaussian
_BOX_SIDE_PER_SIGMA = 2.45  # the square root of 6, which gives the two boxes that variance


class Polarity(IntEnum):
    """How the intensities of two images correspond."""

    SAME = 1
    REVERSED = -1
    EDGES_ONLY = 0


class PixelEquations(NamedTuple):
    """The Gauss-Newton normal equations H shift = -g, for each pixel's sampling point in the moving image."""

    hessian: tuple[np.ndarray, np.ndarray, np.ndarray]  # its entries xx, xy and yy
    descent: tuple[np.ndarray, np.ndarray]  # the negative gradient's x and y
    correlation: float  # the NCC of what was compared
    pixel_count: int


def _blur(values: np.ndarray, sigma: float) -> np.ndarray:
    if sigma < _MIN_BOX_SIGMA:
        return cv2.GaussianBlur(values, (0, 0), sigma)
    side = int(_BOX_SIDE_PER_SIGMA * sigma) | 1
    return cv2.blur(cv2.blur(values, (side, side)), (side, side))


def _gradient(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (
        cv2.Sobel(values, cv2.CV_32F, 1, 0, ksize=1, scale=0.5),
        cv2.Sobel(values, cv2.CV_32F, 0, 1, ksize=1, scale=0.5),
    )


def _normalised_layers(pixels: np.ndarray, valid: np.ndarray, by_edges: bool) -> list[np.ndarray]:
    """Give an image's local contrast, or its edges' orientation. Both images must get the same `valid`."""
    fine, coarse = _OPTIONS.smoothing_sigma_pixels, _OPTIONS.normalisation_sigma_pixels
    validity = valid.astype(np.float32)
    centred = np.where(valid, pixels - pixels[valid][::_STATISTICS_STRIDE].mean(), 0)
    smooth = _blur(centred, fine) / (_blur(validity, fine) + 1e-6)
    coverage = _blur(validity, coarse) + 1e-6
    if by_edges:
        dx, dy = _gradient(smooth)
        energy = dx * dx + dy * dy
        floor = _OPTIONS.edge_energy_floor * energy[valid][::_STATISTICS_STRIDE].mean()
        normaliser = energy + _blur(energy * validity, coarse) / coverage + floor + 1e-20
        # Angles are doubled, so that a reversed edge is the same edge.
        return [_blur(part / normaliser, fine) for part in (dx * dx - dy * dy, 2 * dx * dy)]
    detail = (smooth - _blur(centred, coarse) / coverage) * validity
    variance = _blur(detail * detail, coarse) / coverage
    # Plain parts hold only noise, which must not be raised to the level of the rest.
    return [detail / np.sqrt(variance + variance[valid][::_STATISTICS_STRIDE].mean() + 1e-20)]


def _interior(valid: np.ndarray) -> np.ndarray:
    side = 2 * _OPTIONS.border_pixels + 1
    return cv2.erode(valid.view(np.uint8), np.ones((side, side)), borderValue=0)


def estimate_polarity(moving: np.ndarray, fixed: np.ndarray) -> Polarity:
    """Decide how to compare two images on one grid, by the NCC of their contrast and of their edges."""
    valid = np.isfinite(moving + fixed)
    is_interior = _interior(valid) > 0
    if not is_interior.any():
        return Polarity.EDGES_ONLY
    contrast0, contrast1 = (
        _normalised_layers(pixels, valid, by_edges=False)[0][is_interior] for pixels in (moving, fixed)
    )
    energies = (contrast0 @ contrast0) * (contrast1 @ contrast1)
    correlation = float(contrast0 @ contrast1 / np.sqrt(energies + 1e-20))
    if abs(correlation) <= _OPTIONS.min_intensity_correlation:
        edge_correlation = pixel_equations(moving, fixed, Polarity.EDGES_ONLY).correlation
        if abs(correlation) <= _OPTIONS.intensity_over_edges_ratio * edge_correlation:
            return Polarity.EDGES_ONLY
    return Polarity(int(np.sign(correlation)))


def pixel_equations(moving: np.ndarray, fixed: np.ndarray, polarity: Polarity) -> PixelEquations:
    """Linearise the difference of two images on one grid, which are NaN where they have no data.

    The Jacobian is the mean of both images' gradients, as in efficient second-order minimisation (ESM).
    """
    valid = np.isfinite(moving + fixed)
    interior = _interior(valid)
    xx, xy, yy, descent_x, descent_y = np.zeros((5, *fixed.shape), np.float32)
    if not interior.any():
        return PixelEquations((xx, xy, yy), (descent_x, descent_y), 0, 0)
    by_edges = polarity is Polarity.EDGES_ONLY
    layers0 = _normalised_layers(-moving if polarity is Polarity.REVERSED else moving, valid, by_edges)
    layers1 = _normalised_layers(fixed, valid, by_edges)

    def inner_product(first: list[np.ndarray], second: list[np.ndarray]) -> float:
        return sum(float((a * b * interior).sum()) for a, b in zip(first, second, strict=True))

    energy0, energy1 = inner_product(layers0, layers0), inner_product(layers1, layers1)
    correlation = inner_product(layers0, layers1) / np.sqrt(energy0 * energy1 + 1e-20)

    # What differs over a whole neighbourhood has changed, or lies at another depth.
    residuals = [layer1 - layer0 for layer0, layer1 in zip(layers0, layers1, strict=True)]
    pooled = _blur(np.sum(np.square(residuals), axis=0) * interior, _OPTIONS.outlier_sigma_pixels)
    floor = _OPTIONS.outlier_floor * energy1 / interior.sum()
    typical = np.median(pooled[interior > 0][::_STATISTICS_STRIDE]) + floor + 1e-20
    weights = interior / (1 + (pooled / (_OPTIONS.cauchy_scale * typical)) ** 2)

    for layer0, layer1, residual in zip(layers0, layers1, residuals, strict=True):
        dx, dy = _gradient((layer0 + layer1) / 2)
        weighted_dx, weighted_dy = weights * dx, weights * dy
        xx += weighted_dx * dx
        xy += weighted_dx * dy
        yy += weighted_dy * dy
        descent_x += weighted_dx * residual
        descent_y += weighted_dy * residual
    return PixelEquations((xx, xy, yy), (descent_x, descent_y), correlation, int(interior.sum()))
