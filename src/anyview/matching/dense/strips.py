"""Correlating a patch along its epipolar lines, row by row, so that it matches under any shear.

A patch's rows lie on epipolar lines, and a slanted surface only slides each row along its line. So each row
is correlated once, and every shear is then a sum of those correlations, shifted.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft

from anyview.matching.dense.options import StripSearch
from anyview.matching.matches import Matches
from anyview.threads import chunks, in_parallel

_ROWS = np.arange(-7, 8, dtype=np.float32)
_COLUMNS = np.arange(-16, 17, dtype=np.float32)
_COLUMN_STEP = 1.5  # times the step between rows: foreshortened texture is coarser along them
_CHUNK = 8  # patches a pass, whose strips stay in a core's cache


def _homogeneous(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points, np.ones_like(points[..., :1])], -1)


def _directions(lines: np.ndarray) -> np.ndarray:
    along = np.stack([lines[..., 1], -lines[..., 0]], -1)
    return along / (np.linalg.norm(along, axis=-1, keepdims=True) + 1e-30)


def _read_rows(image: np.ndarray, centres: np.ndarray, steps: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Sample (N, rows, columns) values about (N, rows, 2) centres. They are zero outside the image."""
    centres, steps = (array.reshape(-1, 2, 1).astype(np.float32) for array in (centres, steps))
    x, y = (centres[:, axis] + steps[:, axis] * columns for axis in (0, 1))
    return cv2.remap(image, x, y, cv2.INTER_LINEAR).reshape(-1, len(_ROWS), len(columns))


@dataclass(frozen=True)
class EpipolarPair:
    """Two images of a rigid scene, each with a local mean of 0 and a local variance of up to 1."""

    image0: np.ndarray
    image1: np.ndarray
    fundamental: np.ndarray
    row_step: float  # pixels of image 0

    def search(self, guesses: Matches, options: StripSearch) -> Matches:
        """Move each guess along its line, and shear and stretch it, to where it correlates best.

        The score is near an NCC, since both images are normalised locally, but it can pass 1.
        """
        if not len(guesses):
            return guesses
        parts = in_parallel(lambda part: self._search(guesses[part], options), chunks(len(guesses), _CHUNK))
        return sum(parts, Matches.none())

    def _patches(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sample image 0 about (N, 2) points.

        Returns:
            The (N, rows, columns) patches, their rows' (N, rows, 2) centres, and (N, 2, 2) matrices whose
            columns are one step along a row and one step across the rows.
        """
        epipole = np.linalg.svd(self.fundamental)[2][2]
        along = _directions(np.cross(epipole, _homogeneous(points)))
        axes = self.row_step * np.stack([_COLUMN_STEP * along, along[:, ::-1] * [-1, 1]], 2)
        centres = points[:, None] + _ROWS[:, None] * axes[:, None, :, 1]
        steps = self.row_step * _COLUMN_STEP * _directions(np.cross(epipole, _homogeneous(centres)))
        patches = _read_rows(self.image0, centres, steps, _COLUMNS)
        norms = np.sqrt(np.square(patches).mean((1, 2), keepdims=True) + 1e-6) * patches[0].size
        # An edge along the rows would match anywhere. Taking off each row's mean only now lowers its score.
        return (patches - patches.mean(2, keepdims=True)) / norms, centres, axes

    def _strips(
        self, guesses: Matches, centres0: np.ndarray, axes0: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre of each row's strip on its line in image 1, and its step: (N, rows, 2) each."""
        axes1 = guesses.maps @ axes0
        lines = _homogeneous(centres0) @ self.fundamental.T
        lines /= np.linalg.norm(lines[..., :2], axis=2, keepdims=True)
        centres = guesses.points1[:, None] + _ROWS[:, None] * axes1[:, None, :, 1]
        centres -= lines[..., :2] * (lines * _homogeneous(centres)).sum(2, keepdims=True)
        return centres, _directions(lines) * (_directions(lines) @ axes1[..., :1])

    def _scores(
        self, patches: np.ndarray, centres: np.ndarray, steps: np.ndarray, options: StripSearch
    ) -> np.ndarray:
        """Correlate the patches with their strips, giving (N, stretches, shears, places)."""
        slides = np.rint(np.outer(options.shears, _ROWS)).astype(int)
        max_slide, places = np.abs(slides).max(), 2 * options.reach + 1
        columns = np.arange(places + 2 * max_slide + len(_COLUMNS) - 1, dtype=np.float32)
        columns -= columns[-1] / 2
        strips = [_read_rows(self.image1, centres, stretch * steps, columns) for stretch in options.stretches]
        size = fft.next_fast_len(len(columns), real=True)
        by_row = fft.irfft(
            fft.rfft(np.stack(strips, 1), size) * fft.rfft(patches, size)[:, None].conj(), size
        )
        windows = np.lib.stride_tricks.sliding_window_view(by_row, places, axis=3)
        scores = windows[:, :, 0, max_slide + slides[:, 0]]
        for row in range(1, len(_ROWS)):
            scores += windows[:, :, row, max_slide + slides[:, row]]
        return scores

    def _search(self, guesses: Matches, options: StripSearch) -> Matches:
        patches, centres0, axes0 = self._patches(guesses.points0)
        centres1, steps1 = self._strips(guesses, centres0, axes0)
        scores = self._scores(patches, centres1, steps1, options)

        each, middle, places = np.arange(len(guesses)), len(_ROWS) // 2, scores.shape[3]
        stretch, shear, place = np.unravel_index(scores.reshape(len(each), -1).argmax(1), scores.shape[1:])
        before, best, after = (scores[each, stretch, shear, (place + step) % places] for step in (-1, 0, 1))
        subpixel = (after - before) / (4 * best - 2 * (before + after) + 1e-9)
        step = np.take(options.stretches, stretch)[:, None] * steps1[:, middle]
        across = (centres1[:, -1] - centres1[:, 0]) / (len(_ROWS) - 1)
        across += np.take(options.shears, shear)[:, None] * step
        points1 = centres1[:, middle] + (place - options.reach + subpixel)[:, None] * step
        maps = np.stack([step, across], 2) @ np.linalg.pinv(axes0)
        is_peak = (place > 0) & (place < places - 1)
        return Matches(guesses.points0, points1, maps, guesses.scales, best * is_peak)
