"""An image's detail, which is what correlation compares: band-passed, and with its contrast evened out."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from anyview.registration.geometry.transforms import upsampling_matrix
from anyview.registration.sampling.working_image import Patch

_COARSE_PER_FINE = 4.0  # of the two Gaussians whose difference is the band
_CONTRAST_SIDE_SIGMAS = 24  # of the box over which contrast is evened
_CONTRAST_FLOOR = 0.1  # of the mean energy: plain parts are not raised to the level of the rest
_NOISE_FLOOR = 2.0  # times the noise's energy, likewise
_NOISE_MASK = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) / 6  # Immerkær (1996)
_NOISE_OVER_PLAINEST = 1.3  # times the 10th percentile of the local energy, which is biased low
_NOISY_SIGNAL_SHARE = 0.6  # with less, an image is smoothed more
_NOISY_SIGMA = 2.0


class Detail(NamedTuple):
    """A sample is a pixel of `values`."""

    values: np.ndarray  # (height, width) float32 of about unit variance, and 0 where there is no data
    valid: np.ndarray  # (height, width) float32: 1 where there is data
    to_full: np.ndarray  # the affine matrix from samples to the image's pixels
    sigma: float  # samples, by which the image was smoothed
    signal_share: float  # of the energy of `values` that is not noise

    @property
    def step(self) -> float:
        """The side of a sample, in the image's pixels."""
        return float(self.to_full[0, 0])

    @property
    def size(self) -> tuple[int, int]:
        return self.values.shape[1], self.values.shape[0]

    def warped(self, matrix: np.ndarray, onto: "Detail") -> "Detail":
        """Resample onto another detail's grid, by a homography between the two images' pixels."""
        forward = np.linalg.solve(onto.to_full, matrix @ self.to_full)
        values = cv2.warpPerspective(self.values, forward, onto.size, flags=cv2.INTER_CUBIC)
        valid = (cv2.warpPerspective(self.valid, forward, onto.size) > 0.999).astype(np.float32)
        return self._replace(values=values * valid, valid=valid, to_full=onto.to_full)

    def padded(self, margin: int) -> "Detail":
        """With so many samples of no data all round."""
        values, valid = np.pad(self.values, margin), np.pad(self.valid, margin)
        return self._replace(
            values=values, valid=valid, to_full=self.to_full @ upsampling_matrix(1, -margin, -margin)
        )

    def cropped(self, left: int, top: int, right: int, bottom: int) -> "Detail":
        part = np.s_[top:bottom, left:right]
        to_full = self.to_full @ upsampling_matrix(1, left, top)
        return self._replace(values=self.values[part], valid=self.valid[part], to_full=to_full)


def downsampled(patch: Patch, step: float) -> Patch:
    """Average a patch over blocks of a whole number of its samples, to about this step in its image."""
    factor = max(1, min(round(step / patch.step), *patch.pixels.shape))
    if factor == 1:
        return patch
    height, width = (side // factor for side in patch.pixels.shape)
    whole_blocks = patch.pixels[: height * factor, : width * factor]
    pixels = cv2.resize(whole_blocks, (width, height), interpolation=cv2.INTER_AREA)
    return Patch(pixels, patch.to_full @ upsampling_matrix(factor))


def step_for(size: tuple[int, int], samples: int) -> int:
    """Give the least whole step at which an image of this size has at most about so many samples."""
    return max(1, math.ceil(math.sqrt(math.prod(size) / samples) - 0.05))


def detail_of(patch: Patch, sigma: float | None = None) -> Detail:
    """Filter by a difference of Gaussians. By default the smoothing is as much as the noise calls for."""
    if sigma is None:
        fine = detail_of(patch, 1.0)
        return fine if fine.signal_share > _NOISY_SIGNAL_SHARE else detail_of(patch, _NOISY_SIGMA)
    is_valid = np.isfinite(patch.pixels)
    valid = is_valid.astype(np.float32)
    if not is_valid.any():
        return Detail(valid, valid, patch.to_full, sigma, 0.0)
    centred = np.where(is_valid, patch.pixels - patch.pixels.mean(where=is_valid), np.float32(0))
    is_whole = bool(is_valid.all())

    def smoothed(deviation: float) -> np.ndarray:
        """This is normalised convolution, so that missing data makes no edges."""
        blurred = cv2.GaussianBlur(centred, (0, 0), deviation)
        return blurred if is_whole else blurred / (cv2.GaussianBlur(valid, (0, 0), deviation) + 1e-6)

    band = (smoothed(sigma) - smoothed(_COARSE_PER_FINE * sigma)) * valid
    inner = cv2.erode(valid, np.ones((3, 3), np.uint8))
    noise = _noise_gain(sigma) * float(np.square(cv2.filter2D(centred, -1, _NOISE_MASK) * inner).sum())
    noise /= max(float(inner.sum()), 1)
    energy, side = band * band, round(_CONTRAST_SIDE_SIGMAS * sigma) | 1
    local_energy = cv2.blur(energy, (side, side)).clip(0)
    # The finest texture passes for noise too, but there is no more noise than the plainest parts hold.
    noise = min(noise, _NOISE_OVER_PLAINEST * float(np.quantile(local_energy[is_valid][::7], 0.1)))
    floor = _CONTRAST_FLOOR * float(energy.sum() / valid.sum()) + _NOISE_FLOOR * noise + 1e-30
    weights = valid / (local_energy + np.float32(floor))
    signal_share = 1 - noise * float(weights.sum()) / max(float((energy * weights).sum()), 1e-6)
    has_contrast = floor > 1e-29
    return Detail(band * np.sqrt(weights), valid, patch.to_full, sigma, max(signal_share, 0.0) * has_contrast)


def _noise_gain(sigma: float) -> float:
    """The share of white noise's variance that passes the difference of Gaussians."""
    fine, coarse = sigma**2, (_COARSE_PER_FINE * sigma) ** 2
    return (1 / (4 * fine) + 1 / (4 * coarse) - 1 / (fine + coarse)) / math.pi


def correlation(one: Detail, other: Detail) -> float:
    """The NCC of two details on one grid, where both have data."""
    first, second = (one.values * other.valid).ravel(), (other.values * one.valid).ravel()
    return float(first @ second) / math.sqrt(float(first @ first) * float(second @ second) + 1e-12)
