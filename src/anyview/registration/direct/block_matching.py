"""Matches by NCC of blocks, near where a transform puts them. They tell whether the pixels bear it out."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from anyview.registration.direct.correlation import peak_hessians, subpixel_offsets
from anyview.registration.direct.detail import Detail, correlation
from anyview.registration.geometry.transforms import (
    fit_transform,
    image_corners,
    transfer_errors,
    transform_points,
)
from anyview.registration.sampling.windows import bounding_window

_MIN_BLOCKS = 6  # in a small overlap, they are made smaller
_MAX_BLOCKS = 100
_BLOCK_SIGMAS = 24  # the side of a block, in the detail's smoothing, where there is no noise
_LOWEST_EXPECTED = 0.2  # correlation, by which blocks are enlarged
_MIN_BLOCK_SIDE = 10  # samples, across a narrow overlap
_MIN_VALID_SHARE = 0.7  # of a block
_MARGIN_RATIO = 0.05  # of the overlap's width, along its border, which holds no block
_TEXTURED_ENERGY = 0.45  # of that of the image's more textured blocks
_CHANCE_CORRELATION = 8.0  # times the smoothing over a block's side: about three standard deviations
_ENOUGH_CORRELATION = 0.6
_MIN_CORNERNESS = 0.06  # the peak's determinant over its squared trace; under it, a block slides on an edge
_AGREEMENT_RATIO = 0.008  # of the image's longer side, by which a lens may move a match off the transform
_AGREEMENT_SIGMAS = 1.5  # on top of that
_MATCHES_FOR = {"homography": 14, "similarity": 5, "translation": 1}  # to guide a second pass
_MAX_FURTHER_PASSES = 3
_SETTLED_SIGMAS = (
    0.4  # by which a new fit moves the blocks; a block that is warped wrongly is placed with a bias
)
_CLOSE_SEARCH_SIGMAS = 3


class BlockMatches(NamedTuple):
    source: np.ndarray  # (N, 2) in the moving image's pixels
    target: np.ndarray  # (N, 2) in the fixed one's
    matrix: np.ndarray  # a rough fit to them
    share: float  # of the overlap's textured blocks that they are
    correlation: float  # the NCC of the whole overlap under `matrix`
    rigidity: float  # the blocks' NCC where `matrix` puts them, over their peak NCC; parallax lowers it


class _Slid(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    textured: float  # the number of blocks that should have matched
    correlation: float
    rigidity: float


def match_blocks(moving: Detail, fixed: Detail, matrix: np.ndarray, search_samples: int) -> BlockMatches:
    """Search so far round where `matrix` puts each block, and again where the first matches point."""
    slid = _slide(moving, fixed, matrix, search_samples)
    tolerance = fixed.step * (_AGREEMENT_RATIO * max(fixed.size) + _AGREEMENT_SIGMAS * fixed.sigma)
    for _ in range(_MAX_FURTHER_PASSES):
        if not len(slid.source):
            break
        kind = next(kind for kind, count in _MATCHES_FOR.items() if len(slid.source) >= count)
        refitted = _refitted(matrix, slid, kind)
        moves = transfer_errors(refitted, slid.source, transform_points(matrix, slid.source))
        if np.quantile(moves, 0.8) < _SETTLED_SIGMAS * fixed.sigma * fixed.step:
            break
        again = _slide(
            moving, fixed, refitted, max(search_samples // 2, round(_CLOSE_SEARCH_SIGMAS * fixed.sigma))
        )
        if again.correlation <= slid.correlation:
            break
        slid, matrix = again, refitted
    agrees = transfer_errors(matrix, slid.source, slid.target) < tolerance
    share = float(agrees.sum() / max(slid.textured, agrees.sum(), 1))
    return BlockMatches(
        slid.source[agrees], slid.target[agrees], matrix, share, slid.correlation, slid.rigidity
    )


def _refitted(matrix: np.ndarray, slid: _Slid, kind: str) -> np.ndarray:
    return fit_transform(kind, transform_points(matrix, slid.source), slid.target) @ matrix


def _block_corners(shared: np.ndarray, side: float) -> tuple[np.ndarray, tuple[int, int]]:
    """Spread blocks of about side² samples over what is shared. Give their (N, 2) corners, and their size."""
    left, top, *extent = cv2.boundingRect(shared.astype(np.uint8))
    if min(extent) < _MIN_BLOCK_SIDE:
        return np.empty((0, 2), int), (0, 0)
    side = np.clip(
        side, math.sqrt(math.prod(extent) / _MAX_BLOCKS), math.sqrt(math.prod(extent) / _MIN_BLOCKS)
    )
    side = max(side, _MIN_BLOCK_SIDE)
    size = np.minimum(extent, round(side * max(1, side / min(extent))))
    counts = np.rint(np.divide(extent, size) + 0.25).astype(int)
    x, y = (
        start
        + np.linspace(0, length - block, count + 2 * (count == 1))[slice(1, 2) if count == 1 else slice(None)]
        for start, length, block, count in zip((left, top), extent, size, counts, strict=True)
    )
    return np.dstack(np.meshgrid(x, y)).reshape(-1, 2).astype(int), (int(size[0]), int(size[1]))


def _block_means(values: np.ndarray, corners: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    sums, (x, y), (width, height) = cv2.integral(values, sdepth=cv2.CV_64F), corners.T, size
    return (sums[y + height, x + width] - sums[y, x + width] - sums[y + height, x] + sums[y, x]) / (
        width * height
    )


def _slide(moving: Detail, whole_fixed: Detail, matrix: np.ndarray, search: int) -> _Slid:
    to_samples = np.linalg.solve(whole_fixed.to_full, matrix @ moving.to_full)
    window = bounding_window(
        transform_points(to_samples, image_corners(moving.size)), search, whole_fixed.size
    )
    nothing = _Slid(np.empty((0, 2)), np.empty((0, 2)), 0, 0.0, 0.0)
    if min(window.size) < _MIN_BLOCK_SIDE:
        return nothing
    fixed = whole_fixed.cropped(*window)
    warped = moving.warped(matrix, fixed)
    # The filters see other pixels beside each image's border, and a block there could not slide outwards.
    margin = 2 * round(np.clip(_MARGIN_RATIO * min(window.size), 2 * fixed.sigma, 6 * fixed.sigma)) + 1
    shared = cv2.erode(warped.valid * fixed.valid, np.ones((margin, margin), np.uint8), borderValue=0)
    overall = correlation(warped, fixed)
    # Noise calls for larger blocks, but a rotation, which lowers the correlation too, for small ones.
    expected = max(overall, math.sqrt(moving.signal_share * fixed.signal_share), _LOWEST_EXPECTED)
    corners, size = _block_corners(shared, _BLOCK_SIGMAS * fixed.sigma / math.sqrt(expected))
    if len(corners):
        cover = _block_means(shared, corners, size)
        corners, cover = corners[cover > _MIN_VALID_SHARE], cover[cover > _MIN_VALID_SHARE]
    if not len(corners):
        return nothing
    # A block that only one image has texture in, as where a bracket burns out, counts half.
    textured = np.mean(
        [
            _block_means(one.values**2 * shared, corners, size) / cover
            > _TEXTURED_ENERGY * _usual_energy(whole)
            for one, whole in ((warped, moving), (fixed, whole_fixed))
        ],
        axis=0,
    )

    (width, height), templates, padded = size, warped.values, np.pad(fixed.values, search)
    scores = np.array(
        [
            cv2.matchTemplate(
                padded[y : y + height + 2 * search, x : x + width + 2 * search],
                templates[y : y + height, x : x + width],
                cv2.TM_CCORR_NORMED,
            )
            for x, y in corners.tolist()
        ]
    )
    shifts, tops, is_sharp = _peaks(scores)
    is_found = is_sharp & (
        tops > min(_ENOUGH_CORRELATION, _CHANCE_CORRELATION * fixed.sigma / math.sqrt(width * height))
    )
    centres = corners[is_found] + (np.array(size) - 1) / 2
    source = transform_points(np.linalg.solve(matrix, fixed.to_full), centres)
    target = transform_points(fixed.to_full, centres + shifts[is_found] - search)
    # A block on a straight edge agrees, though it cannot be placed, and so says nothing either way.
    is_silent = ~is_sharp & (tops > _ENOUGH_CORRELATION)
    rigidity = float(scores[is_found, search, search].sum() / max(tops[is_found].sum(), 1e-9))
    return _Slid(source, target, float(textured[~is_silent].sum()), overall, rigidity)


def _usual_energy(detail: Detail) -> float:
    cells = cv2.resize(detail.values[::2, ::2] ** 2, (8, 8), interpolation=cv2.INTER_AREA)
    return float(np.sort(cells, None)[-cells.size // 4])


def _peaks(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(N, S, S) -> each one's highest place as x and y, its height, and whether it is a sharp inner peak."""
    each, side = np.arange(len(scores)), scores.shape[1]
    places = np.column_stack(np.divmod(scores.reshape(len(scores), -1).argmax(1), side))[:, ::-1]
    x, y = (inner := places.clip(1, side - 2)).T
    around = np.lib.stride_tricks.sliding_window_view(scores, (3, 3), (1, 2))[each, y - 1, x - 1]
    hessians = peak_hessians(around)
    is_corner = np.linalg.det(hessians) > _MIN_CORNERNESS * np.trace(hessians, axis1=1, axis2=2) ** 2
    return inner + subpixel_offsets(around), scores.max((1, 2)), is_corner & (inner == places).all(1)
