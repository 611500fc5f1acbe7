"""Matches between images whose brightness does not correlate: blocks of edge orientations, slid to fit.

Two sensors, or night and day, disagree on which side of an edge is brighter, but not on where it runs.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

from anyview.matching.matches import Matches
from anyview.matching.refine.rectify import by_homography, landing, rectify
from anyview.media.images import GreyImage

_SAMPLES = 110_000  # over the overlap: coarse enough to forgive speckle and a rough guide
_CELL_SAMPLES = 8
_BLOCK_CELLS = 4  # in a block's side: two sensors share only some of its edges
_STRIDE_CELLS = 3  # with more overlap, neighbouring blocks would agree by chance
_SEARCH_SAMPLES = 12  # either way
_NOISE_GRADIENT = 0.001  # from 0 to 1 a sample; under it, orientation is noise
_MAX_RATIO = 0.92  # of the runner-up to the peak: along a straight edge they are equal
_AGREEMENT_SAMPLES = 1.5  # by which neighbouring blocks' shifts may differ
_MIN_SUPPORT = 2  # of 8 neighbours; chance gives that to about 1 block in 100
_MIN_BLOCKS = 5  # for another pass
_MIN_BLOCKS_FOR_HOMOGRAPHY = 20  # fewer guide the next pass by an affine matrix
_PASSES = 4  # each guided by the last, and reaching further
_MIN_GROWTH = 1.2  # times as many blocks, or there is no further pass


def match_blocks(seeds: Matches, images: tuple[GreyImage, GreyImage]) -> Matches:
    """Blocks that move as their neighbours do, near where the seeds' dominant plane puts them."""
    found = Matches.none()
    for _ in range(_PASSES):
        homography = _plane(found) if len(found) else _affine(seeds)
        more = Matches.none() if homography is None else _slide(homography, seeds, images)
        has_grown = len(more) >= max(_MIN_BLOCKS, _MIN_GROWTH * len(found))
        found = max(more, found, key=len)
        if not has_grown:
            break
    return found


def _affine(seeds: Matches) -> np.ndarray | None:
    """Each match's own map counts too, since the matches may be few and crowded."""
    beside = seeds.points0 + _SEARCH_SAMPLES * np.array([[0, 0], [1, 0], [0, 1]], np.float32)[:, None]
    there = np.concatenate([seeds.predict(points) for points in beside])
    affine, _ = cv2.estimateAffine2D(
        np.concatenate(beside), there, None, cv2.RANSAC, _SEARCH_SAMPLES / 2, 200
    )
    return None if affine is None else np.vstack([affine, [0, 0, 1]])


def _plane(blocks: Matches) -> np.ndarray | None:
    if len(blocks) < _MIN_BLOCKS_FOR_HOMOGRAPHY:
        return _affine(blocks)
    return cv2.findHomography(blocks.points0, blocks.points1, cv2.RANSAC, _SEARCH_SAMPLES / 3, maxIters=200)[
        0
    ]


def _orientations(gradients: np.ndarray) -> np.ndarray:
    """Doubled angles, so that a reversed edge is the same edge, at a strength set by the surroundings."""
    strength = np.abs(gradients) + np.float32(1e-6)
    usual = cv2.blur(strength, (_SEARCH_SAMPLES + 1,) * 2) + np.float32(_NOISE_GRADIENT)
    return gradients**2 * (1 / (strength * (strength + usual)))


def _slide(homography: np.ndarray, seeds: Matches, images: tuple[GreyImage, GreyImage]) -> Matches:
    from scipy import fft  # most pairs never need it

    cell, search, transfer = _CELL_SAMPLES, _SEARCH_SAMPLES, by_homography(homography, seeds.points0[0])
    region = np.vstack([landing(*images, transfer), seeds.points0])
    grid = rectify(images, transfer, float(np.median(seeds.zooms)), region, _SAMPLES, cell)
    side = _BLOCK_CELLS * cell
    if min(grid.shared.shape) < _BLOCK_CELLS:
        return Matches.none()
    inside = sliding_window_view(grid.shared, (_BLOCK_CELLS,) * 2).mean((2, 3)) > 0.7
    row, column = _STRIDE_CELLS * np.array(np.nonzero(inside[::_STRIDE_CELLS, ::_STRIDE_CELLS]))
    if len(row) < _MIN_BLOCKS:
        return Matches.none()
    fields = [_orientations(gradients) for gradients in grid[:2]]
    blocks = sliding_window_view(fields[0], (side, side))[cell * row, cell * column]
    windows = sliding_window_view(np.pad(fields[1], search), (side + 2 * search,) * 2)[
        cell * row, cell * column
    ]
    spectra = fft.fft2(blocks - blocks.mean((1, 2), keepdims=True), windows.shape[1:]).conj()
    scores = fft.ifft2(spectra * fft.fft2(windows)).real[:, : 2 * search + 1, : 2 * search + 1]
    shifts, is_sharp = _peaks(scores)

    points = grid.centres[row, column] + (_BLOCK_CELLS - 1) / 2 * cell * grid.step
    places = np.hstack([np.column_stack([row, column]) / (1.5 * _STRIDE_CELLS), shifts / _AGREEMENT_SAMPLES])
    pairs = KDTree(places[is_sharp]).query_pairs(1, p=np.inf, output_type="ndarray")
    support = np.bincount(pairs.ravel(), minlength=is_sharp.sum())
    keep = np.flatnonzero(is_sharp)[support >= _MIN_SUPPORT]
    moved = points[keep] + grid.step * (shifts[keep] - search)
    maps = np.stack([transfer(moved + step) - transfer(moved) for step in np.eye(2)], 2)
    ranks = 0.5 + support[support >= _MIN_SUPPORT] / 100  # above unrefined matches, below confirmed
    columns = points[keep], transfer(moved), maps, np.full(len(keep), grid.step), ranks
    found = Matches(*(values.astype(np.float32) for values in columns))
    return found[images[0].shows(found.points0) & images[1].shows(found.points1) & (np.linalg.det(maps) > 0)]


def _peaks(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, S, S) -> each one's highest place (N, 2) as x and y, and whether it stands out from all others."""
    each, side = np.arange(len(scores)), scores.shape[1]
    y, x = np.divmod(scores.reshape(len(scores), -1).argmax(1), side)
    top, is_inside = scores[each, y, x], (np.minimum(x, y) > 0) & (np.maximum(x, y) < side - 1)
    x, y = x.clip(1, side - 2), y.clip(1, side - 2)
    shifts = []
    for start, dx, dy in ((x, 1, 0), (y, 0, 1)):
        before, after = scores[each, y - dy, x - dx], scores[each, y + dy, x + dx]
        shifts.append(start + 0.5 * (after - before) / np.maximum(2 * top - before - after, 1e-9))
    far_y, far_x = (np.abs(np.arange(side) - peak[:, None]) > 3 for peak in (y, x))
    runner_up = np.where(far_y[:, :, None] | far_x[:, None], scores, 0).max((1, 2))
    return np.column_stack(shifts), is_inside & (runner_up < _MAX_RATIO * top)
