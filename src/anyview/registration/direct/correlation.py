"""The shift between two images, by cross-correlation of their details over all shifts at once."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from anyview.registration.direct.detail import Detail
from anyview.registration.geometry.transforms import upsampling_matrix

_MIN_OVERLAP_SAMPLES = 6  # along either axis
_PEAK_RADIUS_SIGMAS = 6  # round a peak, in which there is no second one


class Peak(NamedTuple):
    matrix: np.ndarray  # the translation from the moving image's pixels to the fixed one's
    score: float  # standard deviations over the correlation at other shifts


def padded_size(moving: tuple[int, int], fixed: tuple[int, int], max_shift: float = 1.0) -> tuple[int, int]:
    """The size of DFT in which shifts of up to this share of the larger image do not wrap round."""
    width, height = (
        cv2.getOptimalDFTSize(int((1 + max_shift) * max(sides))) for sides in zip(moving, fixed, strict=True)
    )
    return width, height


def spectrum_of(detail: Detail, size: tuple[int, int]) -> np.ndarray:
    padded = np.zeros(size[::-1], np.float32)
    padded[: detail.size[1], : detail.size[0]] = detail.values
    return cv2.dft(padded, nonzeroRows=detail.size[1])


def _signed(places: np.ndarray | int, length: int) -> np.ndarray:
    return (np.asarray(places) + length // 2) % length - length // 2


def _shifts(length: int, longest: int) -> np.ndarray:
    """The shift that each place of a circular correlation stands for, or NaN where two have wrapped."""
    shifts = _signed(np.arange(length), length)
    return np.where(np.abs(shifts) <= length - longest, shifts, np.nan)


@lru_cache(maxsize=8)
def _weights(moving: tuple[int, int], fixed: tuple[int, int], size: tuple[int, int]) -> np.ndarray:
    """One over the square root of each shift's overlap, which gives chance one spread at all of them."""
    factors = []
    for own, other, length in zip(moving, fixed, size, strict=True):
        shifts = _shifts(length, max(own, other))
        overlaps = np.nan_to_num(np.minimum(own + shifts, other) - np.maximum(shifts, 0))
        factors.append((overlaps >= _MIN_OVERLAP_SAMPLES) / np.sqrt(overlaps.clip(1)))
    return np.outer(factors[1], factors[0]).astype(np.float32)


def find_peaks(
    moving: Detail,
    fixed: Detail,
    spectra: tuple[np.ndarray, np.ndarray],
    count: int = 1,
    max_shift: int | None = None,
) -> list[Peak]:
    """The highest peaks, to a fraction of a sample, of those within `max_shift` samples of no shift.

    The details have one step, and the spectra one size.
    """
    height, width = spectra[0].shape
    weights = _weights(moving.size, fixed.size, (width, height))
    product = cv2.mulSpectrums(spectra[1], spectra[0], 0, conjB=True)
    scores = cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE) * weights
    chance = scores[::3, ::3][weights[::3, ::3] > 0]
    spread = float(chance.std()) if chance.size else 0.0
    if max_shift is not None:
        scores[max_shift + 1 : height - max_shift] = scores[:, max_shift + 1 : width - max_shift] = 0
    peaks, radius = [], round(_PEAK_RADIUS_SIGMAS * fixed.sigma)
    for _ in range(count if spread else 0):
        _, top, _, (x, y) = cv2.minMaxLoc(scores)
        rows, columns = (
            np.arange(at - radius, at + radius + 1) % length for at, length in ((y, height), (x, width))
        )
        around = scores[np.ix_(rows[radius - 1 : radius + 2], columns[radius - 1 : radius + 2])]
        whole = np.array([_signed(x, width), _signed(y, height)])
        shift = upsampling_matrix(1, *(whole + subpixel_offsets(around[None])[0]))
        peaks.append(Peak(fixed.to_full @ shift @ np.linalg.inv(moving.to_full), top / spread))
        scores[np.ix_(rows, columns)] = 0
    return peaks


def peaks_between(
    moving: Detail, fixed: Detail, padding_share: float, count: int = 1, max_shift: int | None = None
) -> list[Peak]:
    """`find_peaks` for details whose spectra are not kept. `padding_share` is the share of `padded_size`."""
    size = padded_size(moving.size, fixed.size, padding_share)
    return find_peaks(moving, fixed, (spectrum_of(moving, size), spectrum_of(fixed, size)), count, max_shift)


def strongest_peak(moving: Detail, fixed: Detail, max_shift: float) -> Peak | None:
    """The highest peak among shifts of up to this share of the larger image."""
    peaks = peaks_between(moving, fixed, max_shift)
    return peaks[0] if peaks else None


def peak_hessians(around: np.ndarray) -> np.ndarray:
    """(N, 3, 3) values round peaks -> (N, 2, 2) negated second differences in x and y."""
    xx = 2 * around[:, 1, 1] - around[:, 1, 0] - around[:, 1, 2]
    yy = 2 * around[:, 1, 1] - around[:, 0, 1] - around[:, 2, 1]
    xy = (around[:, 0, 2] + around[:, 2, 0] - around[:, 0, 0] - around[:, 2, 2]) / 4
    return np.array([[xx, xy], [xy, yy]], float).transpose(2, 0, 1)


def subpixel_offsets(around: np.ndarray) -> np.ndarray:
    """(N, 3, 3) values round peaks -> (N, 2) offsets to the top of a quadratic through them."""
    gradients = np.column_stack([around[:, 1, 2] - around[:, 1, 0], around[:, 2, 1] - around[:, 0, 1]]) / 2
    return (np.linalg.pinv(peak_hessians(around), hermitian=True) @ gradients[..., None])[..., 0].clip(-1, 1)
