"""Links by correlation: the shift between two small details, which block matching then has to bear out."""

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from anyview.registration.direct.block_matching import BlockMatches, match_blocks
from anyview.registration.direct.correlation import find_peaks, padded_size, peaks_between, spectrum_of
from anyview.registration.direct.detail import Detail
from anyview.registration.geometry.transforms import image_corners, transfer_errors, transform_points
from anyview.registration.mosaicking.link import Link, Pair
from anyview.registration.mosaicking.sources import Recent, Sources
from anyview.registration.sampling.windows import bounding_window

_PEAKS_TRIED = 2
_MIN_SCORE = 7.0  # standard deviations, among all shifts; chance reaches about 5, and a long edge 11
_SURE_SCORE = 14.0  # with which noise may have taken the correlation under the next
_MIN_CORRELATION = 0.4  # of the whole overlap
_MIN_GUIDED_CORRELATION = 0.15
_MIN_GUIDED_SCORE = 3.5  # among those near a prediction
_SEARCH_COARSE_SAMPLES = 3  # round each block: a rotation or a lens moves it off the one shift
_MIN_SEARCH_SAMPLES = 5
_MIN_BLOCKS = 4
_MIN_AGREEMENT = 0.5  # of the overlap's textured blocks: a lookalike covers fewer
_MIN_GUIDED_BLOCKS = 2
_MIN_GUIDED_AGREEMENT = 0.3
_DUPLICATE_CORRELATION = 0.7  # at no shift; with less, it is the instrument that the images share
_STRIP_SIDE = 24  # samples, to which the overlaps at a known shift are shrunk, along their length
_PARTNERS_AT_A_SHIFT = 2


class Correlator:
    """Links pairs of one mosaic's images, and remembers what it has tried."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.links: dict[Pair, Link] = {}
        self.tried: set[Pair] = set()
        largest = np.max([source.coarse.size for source in sources.all], axis=0).tolist()
        size = padded_size(largest, largest)
        self._spectrum = Recent(
            lambda index: spectrum_of(self._coarse(index), size), lambda _: 4 * math.prod(size)
        )

    def _coarse(self, index: int) -> Detail:
        return self._sources.all[index].coarse

    def blocks(self, pair: Pair, matrix: np.ndarray) -> BlockMatches:
        moving, fixed = map(self._sources.fine, pair)
        search = round(_SEARCH_COARSE_SAMPLES * self._coarse(pair[1]).step / fixed.step)
        return match_blocks(moving, fixed, matrix, max(search, _MIN_SEARCH_SAMPLES))

    def _keep(self, pair: Pair, blocks: BlockMatches) -> None:
        self.links[pair] = Link(pair, (blocks.source, blocks.target), blocks.matrix, blocks.share)

    def link(self, pair: Pair) -> None:
        """Try all shifts between the two."""
        if pair in self.tried or pair in self.links:
            return
        self.tried.add(pair)
        moving, fixed = map(self._coarse, pair)
        if moving.step != fixed.step:
            return
        for matrix, score in find_peaks(
            moving, fixed, (self._spectrum(pair[0]), self._spectrum(pair[1])), _PEAKS_TRIED
        ):
            if score < _MIN_SCORE:
                return
            blocks = self.blocks(pair, matrix)
            is_unmoved = np.abs(matrix[:2, 2]).max() < 2 * fixed.step
            if is_unmoved and blocks.correlation < _DUPLICATE_CORRELATION:
                continue
            agrees = len(blocks.source) >= _MIN_BLOCKS and blocks.share >= _MIN_AGREEMENT
            if agrees and (blocks.correlation > _MIN_CORRELATION or score > _SURE_SCORE):
                return self._keep(pair, blocks)

    def link_near(self, pair: Pair, prediction: np.ndarray, reach: float) -> None:
        """Try the shifts of up to `reach` pixels from a predicted transform."""
        if pair in self.links:
            return
        whole_moving, whole_fixed = map(self._coarse, pair)
        to_samples = np.linalg.solve(whole_fixed.to_full, prediction @ whole_moving.to_full)
        margin = math.ceil(reach / whole_fixed.step)
        outline = transform_points(to_samples, image_corners(whole_moving.size))
        window = bounding_window(outline, margin, whole_fixed.size)
        if min(window.size) < 1:
            return
        # What was predicted to lie past the fixed image's border may lie inside it.
        fixed = whole_fixed.cropped(*window).padded(margin)
        moving = whole_moving.warped(prediction, fixed)
        for shift, score in peaks_between(moving, fixed, margin / min(fixed.size), _PEAKS_TRIED, margin):
            if score < _MIN_GUIDED_SCORE:
                return
            blocks = self.blocks(pair, shift @ prediction)
            is_near = (
                len(blocks.source)
                and np.median(transfer_errors(prediction, blocks.source, blocks.target)) < 1.5 * reach
            )
            if (
                is_near
                and blocks.correlation > _MIN_GUIDED_CORRELATION
                and len(blocks.source) >= _MIN_GUIDED_BLOCKS
                and blocks.share >= _MIN_GUIDED_AGREEMENT
            ):
                return self._keep(pair, blocks)

    def partners_at(self, shift: np.ndarray, indices: Sequence[int]) -> Iterable[tuple[int, int]]:
        """Each image with those that would best overlap it at about this shift from its pixels to theirs.

        The overlaps are shrunk to short vectors, so that all are compared in one product of matrices. The
        images have one size.
        """
        detail = self._coarse(indices[0])
        offset, size = np.rint(shift / detail.step).astype(int), np.array(detail.size)
        extent = size - np.abs(offset)
        if extent.min() < 1:
            return []
        shape = np.maximum(np.rint(_STRIP_SIDE * extent / extent.max()), 3).astype(int).tolist()

        def strips(corner: np.ndarray) -> np.ndarray:
            (left, top), (right, bottom) = corner, corner + extent
            parts = (self._coarse(index).values[top:bottom, left:right] for index in indices)
            # The detail's energy bears the stage's jitter, which the detail itself does not.
            layers = np.array(
                [
                    [
                        cv2.resize(layer, shape, interpolation=cv2.INTER_AREA).ravel()
                        for layer in (part, np.abs(part))
                    ]
                    for part in parts
                ]
            )
            layers -= layers.mean(2, keepdims=True)
            return (layers / (np.linalg.norm(layers, axis=2, keepdims=True) + 1e-9)).reshape(len(indices), -1)

        similarities = strips(np.maximum(-offset, 0)) @ strips(np.maximum(offset, 0)).T
        np.fill_diagonal(similarities, -np.inf)
        best = np.argsort(-similarities, axis=1)[:, :_PARTNERS_AT_A_SHIFT]
        return [(indices[row], indices[column]) for columns in best.T for row, column in enumerate(columns)]
