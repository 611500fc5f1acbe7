"""Finding stars and beads: peaks above the sky's noise, located by their windowed centroids."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from anyview.media.images import sky, without_hot_pixels


@dataclass(frozen=True)
class StarDetectionOptions:
    """What counts as a star, and how its centre is found."""

    threshold_sigmas: float = 6.0  # standard deviations of the smoothed sky
    min_noise_ratio: float = 1e-4  # of the brightest peak, for images without noise
    psf_sigma_pixels: float = 1.6  # of the matched filter
    suppression_side_pixels: int = 7  # of the square in which a peak is the maximum
    max_stars: int = 1000
    centroid_radius_pixels: int = 6
    centroid_variance_ratio: float = 1.5  # of the window's variance to the point spread function's
    centroid_iterations: int = 25
    max_centroid_offset_pixels: float = 3.0  # from the peak
    min_separation_pixels: float = 2.0  # of two closer stars, the fainter is dropped
    # A night sky over trees or houses is told from them in square cells.
    cell_pixels: int = 32
    ground_sigmas: float = 6.0  # of a cell's noise, by which a pixel of the ground differs from its cell
    max_bright_share: float = 0.25  # of a cell of sky, which its stars may cover
    max_level_ratio: float = 0.3  # by which a cell of sky may differ from the usual one
    max_noise_ratio: float = 2.0  # likewise, of its noise
    min_sky_share: float = 0.15  # of the cells
    min_stars_over_ground: int = 15  # fewer may be specks in a daytime sky


_DEFAULTS = StarDetectionOptions()


class StarField(NamedTuple):
    stars: np.ndarray  # (N, 2), brightest first
    has_ground: bool = False  # part of the image is a foreground, which does not move with the stars


def _open_sky(pixels: np.ndarray, options: StarDetectionOptions) -> np.ndarray | None:
    """The image with NaN in the cells that show any ground, or None if it has little sky."""
    side = options.cell_pixels
    rows, columns = np.array(pixels.shape) // side
    if min(rows, columns) < 4:
        return None
    cells = pixels[: rows * side, : columns * side].reshape(rows, side, columns, side).swapaxes(1, 2)
    sample = cells[..., ::4, ::4].reshape(rows, columns, -1)
    levels = np.median(sample, 2)
    thresholds = options.ground_sigmas * 1.48 * np.median(np.abs(sample - levels[..., None]), 2)
    is_sky = cells.min((2, 3)) >= levels - thresholds
    is_sky &= (sample > (levels + thresholds)[..., None]).mean(2) < options.max_bright_share
    is_starry = is_sky & (cells.max((2, 3)) > levels + 2 * thresholds)
    if not is_starry.any():
        return None
    usual, threshold = np.median(levels[is_starry]), np.median(thresholds[is_starry])
    is_sky &= np.abs(levels - usual) < options.max_level_ratio * abs(usual) + threshold
    is_sky &= thresholds <= options.max_noise_ratio * threshold
    if is_sky.mean() < options.min_sky_share:
        return None
    mask = np.kron(is_sky, np.ones((side, side), bool))
    return np.where(
        np.pad(mask, [(0, extra % side) for extra in pixels.shape], "edge"), pixels, np.float32(np.nan)
    )


def _windowed_centroids(light: np.ndarray, peaks: np.ndarray, options: StarDetectionOptions) -> np.ndarray:
    """Iterate each centroid under a Gaussian window that follows it."""
    radius = options.centroid_radius_pixels
    offsets = np.indices((2 * radius + 1, 2 * radius + 1)).reshape(2, -1).T - radius
    neighbours = peaks[:, None] + offsets
    values = light[neighbours[..., 1], neighbours[..., 0]]
    twice_variance = 2 * options.centroid_variance_ratio * options.psf_sigma_pixels**2
    centroids = np.zeros(peaks.shape)
    for _ in range(options.centroid_iterations):
        weights = values * np.exp(-((offsets - centroids[:, None]) ** 2).sum(2) / twice_variance)
        centroids = weights @ offsets / np.maximum(weights.sum(1, keepdims=True), 1e-9)
        centroids = centroids.clip(-options.max_centroid_offset_pixels, options.max_centroid_offset_pixels)
    return peaks + centroids


def detect_stars(pixels: np.ndarray, options: StarDetectionOptions = _DEFAULTS) -> StarField:
    """Find the stars. There are none unless the image, or its sky, is points on a plain ground."""
    if (background := sky(pixels)) is not None:
        return StarField(_stars(pixels, background, options))
    if (open_sky := _open_sky(pixels, options)) is not None and (background := sky(open_sky)) is not None:
        stars = _stars(open_sky, background, options)
        if len(stars) >= options.min_stars_over_ground:
            return StarField(stars, has_ground=True)
    return StarField(np.empty((0, 2)))


def _stars(
    pixels: np.ndarray, background: tuple[np.ndarray, float], options: StarDetectionOptions
) -> np.ndarray:
    light = without_hot_pixels(*background)
    smooth = cv2.GaussianBlur(light, (0, 0), options.psf_sigma_pixels)
    sample = smooth[::3, ::3][np.isfinite(pixels[::3, ::3])]
    noise = 1.48 * np.median(np.abs(sample - np.median(sample)))
    noise = max(noise, options.min_noise_ratio * smooth.max())
    side = options.suppression_side_pixels
    is_peak = smooth == cv2.dilate(smooth, np.ones((side, side)))
    is_peak &= smooth > options.threshold_sigmas * noise
    window_side = 2 * options.centroid_radius_pixels + 1
    is_peak &= ndimage.minimum_filter(np.isfinite(pixels), window_side, mode="constant")
    y, x = np.nonzero(is_peak)
    brightest = np.argsort(-smooth[y, x], kind="stable")[: options.max_stars]
    stars = _windowed_centroids(light, np.column_stack([x, y])[brightest], options)
    too_close = KDTree(stars).query_pairs(options.min_separation_pixels, output_type="ndarray")
    return np.delete(stars, too_close[:, 1], 0)
