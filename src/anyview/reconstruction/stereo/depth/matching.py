"""The depth that one pair sees: semi-global matching (Hirschmüller 2008), refined by Lucas-Kanade."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import pycolmap

from anyview.reconstruction.stereo.depth.rectification import Grid, Rectification
from anyview.reconstruction.stereo.options import MatchingOptions
from anyview.reconstruction.stereo.photos import Pixels
from anyview.reconstruction.stereo.views import View

_DISPARITY_STEP = 16  # OpenCV searches a multiple of this, and gives disparities in sixteenths
_LEVELS_PER_STD = 24  # of a normalised image, when it is given to OpenCV in 8 bits
# A window with less variance than this, after normalisation, holds only noise.
_MIN_VARIANCE = 0.02


class Normalised(NamedTuple):
    """An image that is ready to be matched."""

    camera: pycolmap.Camera
    contrast: np.ndarray  # (h, w) float32, with about zero mean and unit variance around each pixel
    is_valid: np.ndarray  # (h, w) uint8


class PairDepth(NamedTuple):
    """What one pair says of each pixel of the reference image, in float32 that is NaN without a match."""

    inverse_distances: np.ndarray
    sensitivities: np.ndarray  # the change of that for one pixel of disparity
    correlations: np.ndarray


class _Disparities(NamedTuple):
    values: np.ndarray  # (h, w) float32: the pixel at column i matches the warped source at i - value
    correlations: np.ndarray  # (h, w) float32, which is NaN without a match
    source_x: np.ndarray  # (h, w) float32 x of each match in the source


def normalise(view: View, pixels: Pixels, options: MatchingOptions) -> Normalised:
    """Normalise an image's local contrast, so that exposure does not count."""
    detail = cv2.cvtColor(pixels.rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail -= cv2.GaussianBlur(detail, (0, 0), options.normalisation_sigma_px)
    variance = cv2.GaussianBlur(detail**2, (0, 0), options.normalisation_sigma_px)
    return Normalised(
        view.camera_for(detail), detail / np.sqrt(variance + options.noise_level**2), pixels.is_valid
    )


def match_pair(
    rectification: Rectification,
    reference: Normalised,
    source: Normalised,
    point_sets: Sequence[np.ndarray],
    options: MatchingOptions,
) -> PairDepth | None:
    """Match a pair, or return None if its images share nothing.

    The search spans each of the `point_sets`, which are (N, 3) points in the reference camera's frame.
    """
    grid = rectification.shared_grid(reference.camera)
    if grid is None:
        return None
    quantiles = options.range_quantile, 1 - options.range_quantile
    ends = np.array([np.quantile(rectification.disparities(points), quantiles) for points in point_sets])
    margin = options.range_margin_px / grid.scale
    grid, found = _match(
        rectification, grid, ends.min() - margin, ends.max() + margin, reference, source, options
    )

    inverse_distances, sensitivities = rectification.inverse_distances(grid, found.source_x)
    # A match at about infinity has no depth to speak of.
    inverse_distances[np.isnan(found.correlations) | (inverse_distances < 2 * sensitivities)] = np.nan
    columns, rows = rectification.places_in_grid(grid, reference.camera)
    return PairDepth(
        cv2.remap(inverse_distances, columns, rows, cv2.INTER_LINEAR, borderValue=math.nan),
        *(cv2.remap(one, columns, rows, cv2.INTER_NEAREST) for one in (sensitivities, found.correlations)),
    )


def _rescaled(grid: Grid, factor: float) -> Grid:
    width, height = math.ceil(grid.width * factor), math.ceil(grid.height * factor)
    return grid._replace(scale=float(grid.scale * factor), width=width, height=height)


def _match(
    rectification: Rectification,
    grid: Grid,
    low: float,
    high: float,
    reference: Normalised,
    source: Normalised,
    options: MatchingOptions,
) -> tuple[Grid, _Disparities]:
    """Search the disparities from `low` to `high`, in units of x. The grid may have to be made coarser."""
    low, high = min(low, 0), max(high, 0)
    grid = _rescaled(grid, min(1, options.max_num_disparities / max(1, (high - low) * grid.scale)))
    least = math.floor(low * grid.scale)
    count = _DISPARITY_STEP * math.ceil((high * grid.scale - least + 1) / _DISPARITY_STEP)
    # OpenCV gives no disparity where any of the search would leave the image.
    padding = least + count
    padded = grid._replace(left=grid.left - padding / grid.scale, width=grid.width + count + 1)
    warps = rectification.warps(padded, reference.camera, source.camera)
    left = cv2.remap(reference.contrast, warps.in_reference, None, cv2.INTER_CUBIC)
    right = cv2.remap(source.contrast, warps.in_source, None, cv2.INTER_CUBIC)

    inner = np.s_[:, padding : padding + grid.width]
    sixteenths = _semi_global_matching(left, right, least, count, options)[inner]
    is_matched = sixteenths >= _DISPARITY_STEP * least
    columns, rows = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in (grid.width, grid.height)))
    columns += padding

    def shifted(
        pixels: np.ndarray, disparities: np.ndarray, interpolation: int = cv2.INTER_LINEAR
    ) -> np.ndarray:
        return cv2.remap(pixels, columns - disparities, rows, interpolation)

    left, start = np.ascontiguousarray(left[inner]), sixteenths.astype(np.float32) / _DISPARITY_STEP
    gradient = cv2.Sobel(left, cv2.CV_32F, 1, 0, ksize=1, scale=0.5) * is_matched
    hessian = cv2.GaussianBlur(gradient**2, (0, 0), options.refinement_sigma_px) + np.float32(1e-6)
    disparities = start
    for _ in range(options.num_refinements):
        # Each pixel of a window was warped by its own disparity, so its residual is taken about that.
        residuals = shifted(right, disparities) - left
        weighted = gradient * (gradient * disparities + residuals)
        refined = cv2.GaussianBlur(weighted, (0, 0), options.refinement_sigma_px) / hessian
        disparities = np.where(np.abs(refined - start) < options.max_refinement_px, refined, start)

    correlations = _correlations(left, shifted(right, disparities), options.ncc_window_px)
    for image, warp, shift in (
        (reference, warps.in_reference, np.zeros_like(start)),
        (source, warps.in_source, disparities),
    ):
        is_valid = cv2.remap(image.is_valid, warp, None, cv2.INTER_NEAREST)
        is_matched &= shifted(cv2.erode(is_valid, np.ones((3, 3))), shift, cv2.INTER_NEAREST) > 0
    correlations[~is_matched | (correlations < options.min_ncc)] = np.nan
    return grid, _Disparities(disparities, correlations, shifted(warps.source_x, disparities))


def _semi_global_matching(
    left: np.ndarray, right: np.ndarray, least: int, count: int, options: MatchingOptions
) -> np.ndarray:
    area = options.block_size**2
    matcher = cv2.StereoSGBM.create(
        minDisparity=least,
        numDisparities=count,
        blockSize=options.block_size,
        P1=options.small_step_penalty * area,
        P2=options.large_step_penalty * area,
        disp12MaxDiff=1,
        preFilterCap=63,
        uniquenessRatio=options.uniqueness_ratio,
        speckleWindowSize=options.speckle_window_size,
        speckleRange=2,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    eight_bit = ((_LEVELS_PER_STD * pixels + 128.5).clip(0, 255).astype(np.uint8) for pixels in (left, right))
    return matcher.compute(*eight_bit)


def _correlations(left: np.ndarray, right: np.ndarray, side: int) -> np.ndarray:
    """Return each window's NCC. The images have no mean to speak of, since their contrast is normalised."""
    products, left_variance, right_variance = (
        cv2.blur(one, (side, side)) for one in (left * right, left * left, right * right)
    )
    return products / np.sqrt(
        np.maximum(left_variance, _MIN_VARIANCE) * np.maximum(right_variance, _MIN_VARIANCE)
    )
