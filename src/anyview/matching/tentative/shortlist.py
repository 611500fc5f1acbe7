"""Each descriptor's nearest neighbours, by brute force in 8 bits. They are ranked again in float32."""

from collections.abc import Callable
from functools import cache

import numpy as np

from anyview.matching.network.graphs import Graph

# The rows of image 0's keypoints -> (rows, M) by how much each pair's cosine is to be lowered.
Penalty = Callable[[slice], np.ndarray]

_ROW_LEVELS = 127  # either side of zero
_COLUMN_LEVELS = 63  # without VNNI, AVX2 adds pairs of products in 16 bits, which 127 would overflow
_LEVELS_PER_COSINE = 220
_ZERO_COSINE = np.array(32, np.uint8)  # a cosine under -0.15 is nobody's neighbour


@cache
def _similarities() -> Graph:
    return Graph("similarities", {})


class Shortlists:
    """For each of N descriptors of unit length, the most similar of M others."""

    def __init__(self, descriptors0: np.ndarray, descriptors1: np.ndarray, penalty: Penalty | None) -> None:
        peak0, peak1 = (
            max(float(one.max()), -float(one.min()), 1e-6) for one in (descriptors0, descriptors1)
        )
        self._descriptors0, self._gain0, gain1 = descriptors0, _ROW_LEVELS / peak0, _COLUMN_LEVELS / peak1
        self._columns = np.ascontiguousarray(np.rint(descriptors1 * gain1).astype(np.int8).T)
        self._scale = np.array(_LEVELS_PER_COSINE / (self._gain0 * gain1), np.float32)
        self._penalty = penalty

    def of(self, rows: slice, length: int) -> np.ndarray:
        """(rows, length) indices of the most similar descriptors, the nearest first."""
        # 128 is the graph's zero point, and the half makes the cast round to the nearest level.
        levels = (self._descriptors0[rows] * self._gain0 + 128.5).astype(np.uint8)
        (similarities,) = _similarities()(
            rows=levels, columns=self._columns, scale=self._scale, offset=_ZERO_COSINE
        )
        lowest = 0.0
        if self._penalty is not None:
            similarities, lowest = similarities - _LEVELS_PER_COSINE * self._penalty(rows), -np.inf
        each = np.arange(len(levels))
        nearest = np.empty((len(levels), min(length, similarities.shape[1])), np.intp)
        for rank in range(nearest.shape[1]):  # `argmax` is vectorised, and far quicker than a partial sort
            nearest[:, rank] = best = similarities.argmax(1)
            similarities[each, best] = lowest
        return nearest
