"""A second opinion on a fit that the matcher doubts: whether the two images agree under it, seen coarsely.

Neighbouring tissue sections share their vessels and none of their cells, so the matcher's patches differ.
It cannot ask for more than patches, since its scenes have depth. A registration can.
"""

import numpy as np

from anyview.registration.direct.block_matching import BlockMatches, match_blocks
from anyview.registration.direct.correlation import peaks_between
from anyview.registration.direct.detail import Detail, detail_of, downsampled, step_for
from anyview.registration.geometry.transforms import fit_transform, local_scale
from anyview.registration.sampling.patches import find_overlap
from anyview.registration.sampling.working_image import WorkingImage

_SAMPLES = (10_000, 20_000, 40_000)  # over the overlap; the size of the shared structure is not known
_SEARCH_SAMPLES = 6
_MIN_BLOCKS = 7
_MIN_BLOCK_SHARE = 0.6
_MIN_CORRELATION = 0.25
_MAX_SECOND_PEAK = 0.6  # of the first; a repeated pattern agrees as well at another shift
_MAX_SCALE = 8.0  # either way


def borne_out(
    moving: WorkingImage, fixed: WorkingImage, source: np.ndarray, target: np.ndarray
) -> BlockMatches | None:
    """Give block matches near the affine fit to these matches, if most of the overlap agrees with it."""
    matrix = fit_transform("affine", source, target)
    scale = local_scale(matrix, source.mean(0))
    if not 1 / _MAX_SCALE < scale < _MAX_SCALE or np.linalg.cond(matrix[:2, :2]) > _MAX_SCALE:
        return None
    overlap_size = find_overlap(moving, fixed, matrix).window.size
    for samples in _SAMPLES:
        step = step_for(overlap_size, samples)
        own = detail_of(downsampled(moving.overview, step / scale), 1.0)
        other = detail_of(downsampled(fixed.overview, step), 1.0)
        if (blocks := _agreeing_blocks(own, other, matrix)) is not None:
            return blocks
    return None


def _agreeing_blocks(own: Detail, other: Detail, matrix: np.ndarray) -> BlockMatches | None:
    blocks = match_blocks(own, other, matrix, _SEARCH_SAMPLES)
    if (
        len(blocks.source) < _MIN_BLOCKS
        or blocks.share < _MIN_BLOCK_SHARE
        or blocks.correlation < _MIN_CORRELATION
    ):
        return None
    first, second = peaks_between(own.warped(blocks.matrix, other), other, padding_share=1.0, count=2)
    return blocks if second.score < _MAX_SECOND_PEAK * first.score else None
