"""Finding stars and beads: peaks above the sky's noise, located by their windowed centroids."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage, stats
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


_DEFAULTS = StarDetectionOptions()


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


def detect_stars(pixels: np.ndarray, options: StarDetectionOptions = _DEFAULTS) -> np.ndarray:
    """Give the (N, 2) stars, brightest first. There are none unless the image is points on a plain ground."""
    background = sky(pixels)
    if background is None:
        return np.empty((0, 2))
    light = without_hot_pixels(*background)
    smooth = cv2.GaussianBlur(light, (0, 0), options.psf_sigma_pixels)
    noise = stats.median_abs_deviation(smooth[::3, ::3], None, scale="normal")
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
