"""Evening the images' exposure, colour and shading, so that no seam shows."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from anyview.reconstruction.orthophoto.options import OrthophotoOptions
from anyview.reconstruction.orthophoto.overview import Footprint

# Pixels outside this range are clipped or mostly noise, and say little about a gain.
_DARKEST = 8
_BRIGHTEST = 250
_UNRELIABLE_WEIGHT = 0.01
_FEATHER_SHARE = 0.25  # of an image's side
_WHITE = np.float32(275)  # a little above 255, so that clipped pixels have finite odds


def evened(colours: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Multiply the odds c / (white - c) of uint8 colours. Unlike a gain, this burns out no highlight."""
    values = colours.astype(np.float32)
    bright = cv2.multiply(values, factors)
    return cv2.divide(bright, cv2.addWeighted(bright, 1, values, -1, float(_WHITE)), scale=float(_WHITE))


def exposure_fields(
    footprints: Sequence[Footprint], shape: tuple[int, int], options: OrthophotoOptions
) -> list[np.ndarray]:
    """Return, for each footprint, the smooth (h, w, 3) float32 factors that bring it to the mean of all.

    The factors are for `evened`. A gain for each image and channel is found by Jacobi iteration. What then
    remains between an image and the feathered mean, at a coarse scale, is vignetting and the ground's sheen.
    """
    logarithms = [np.log((one.colours + np.float32(1)) / (_WHITE - one.colours)) for one in footprints]
    weights = [_weights(one)[..., None] for one in footprints]
    total = np.full((*shape, 1), 1e-9, np.float32)
    for footprint, weight in zip(footprints, weights, strict=True):
        total[footprint.window.slices] += weight

    def differences(gains: np.ndarray) -> list[np.ndarray]:
        sums = np.zeros((*shape, 3), np.float32)
        for footprint, logarithm, weight, gain in zip(footprints, logarithms, weights, gains, strict=True):
            sums[footprint.window.slices] += weight * (logarithm + gain)
        mean = sums / total
        return [
            mean[one.window.slices] - logarithm for one, logarithm in zip(footprints, logarithms, strict=True)
        ]

    gains = np.zeros((len(footprints), 3), np.float32)
    for _ in range(options.num_gain_rounds):
        for gain, difference, weight in zip(gains, differences(gains), weights, strict=True):
            gain[:] = weight.ravel() @ difference.reshape(-1, 3) / (weight.sum() + 1e-9)
        gains -= np.median(gains, axis=0)

    fields, limit = [], math.log(options.max_shading_factor)
    for gain, difference, weight in zip(gains, differences(gains), weights, strict=True):
        sigma = options.shading_sigma_ratio * max(weight.shape)
        # A glint or a moving car differs by far more than shading does, and must not stain its surroundings.
        sums = cv2.GaussianBlur(weight * (difference - gain).clip(-limit, limit), (0, 0), sigma)
        fields.append(np.exp(gain + sums / (cv2.GaussianBlur(weight, (0, 0), sigma)[..., None] + 1e-6)))
    return fields


def _weights(footprint: Footprint) -> np.ndarray:
    is_seen = np.pad(np.isfinite(footprint.costs), 1).view(np.uint8)
    from_edge = cv2.distanceTransform(is_seen, cv2.DIST_L2, 3)[1:-1, 1:-1]
    feather = np.minimum(from_edge / np.float32(_FEATHER_SHARE * min(is_seen.shape)), 1)
    is_reliable = cv2.inRange(footprint.colours, np.full(3, _DARKEST), np.full(3, _BRIGHTEST)) > 0
    return feather * np.where(is_reliable, np.float32(1), np.float32(_UNRELIABLE_WEIGHT))
