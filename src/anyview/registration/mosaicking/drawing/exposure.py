"""Each image's gain, told apart from the shading that all of them share."""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from anyview.media.images import Image, Metadata
from anyview.registration.direct.detail import downsampled, step_for
from anyview.registration.geometry.transforms import transform_points
from anyview.registration.mosaicking.link import Pair
from anyview.registration.mosaicking.sources import Sources
from anyview.registration.sampling.windows import sample_grey
from anyview.registration.sampling.working_image import Patch

Exposure = Literal["auto", "even", "keep"]
EXPOSURES = get_args(Exposure)
_SAMPLES = 4000  # of each image, each the mean of a block, so that neither noise nor a small misfit shows
_DARK = 0.04  # of the brightest; a darker block's ratio is mostly noise and offset
_CLIPPED = 0.97  # of the type's range
_GAIN_RIDGE = 0.02  # in overlaps: where a slope of gains and a slope of shading are alike, it is shading
_SHADING_RIDGE = 1e-4
_MIN_DRIFT_SHARE = 0.6  # of the fitted slope
_MIN_USABLE_SHARE = 0.25  # of a tile's pixels, for its own slope to be measured
_MIN_SLOPE = 0.005  # of a log ratio, over half a tile
_IRLS_ITERATIONS = 4
_IRLS_SCALE = 0.03  # of a log ratio
_MIN_LOG_SPREAD = 0.05  # between the gains, for exposures to really differ
_HIGHLIGHT_PERCENTILE = 90.0  # of each image, which its gain must keep inside the type's range


def are_photos(like: Image, metadata: Sequence[Metadata], kind: str) -> bool:
    """Tell a camera's pictures, whose values are for the eye, from an instrument's measurements."""
    about = like.metadata
    if about.tiff.dialect or about.stage_positions or about.georeferencing or about.channel_names:
        return False
    has_camera = any(one.exif.camera for one in metadata)
    return has_camera or (like.dtype == np.uint8 and (about.is_colour or kind != "translation"))


def _shading_terms(points: np.ndarray, size: tuple[int, int], is_stage: bool) -> np.ndarray:
    """A lens only darkens its corners. A microscope's lamp may be off centre too."""
    x, y = (points / size * 2 - 1).T
    radial = (x * size[0]) ** 2 + (y * size[1]) ** 2
    return np.column_stack([x, y, x * x, y * y, x * y] if is_stage else [radial / np.square(size).sum()])


def find_gains(
    sources: Sources, overlaps: Mapping[Pair, np.ndarray], is_stage: bool, exposure: str
) -> dict[int, float]:
    """Fit log(first / second) in each overlap as two gains plus one field of shading, by IRLS.

    Args:
        sources: The images.
        overlaps: The matrix from the first image to the second, for each pair that overlaps.
        is_stage: Whether the images only shift.
        exposure: With "auto", no gains are given unless they really differ.
    """
    indices = sorted({end for pair in overlaps for end in pair})
    small: dict[int, Patch] = {
        index: downsampled(sources.working(index).overview, step_for(sources.sizes[index], _SAMPLES))
        for index in indices
    }
    like = sources.like.shown()
    white = np.iinfo(like.dtype).max if like.dtype.kind in "iu" else np.inf
    darkest = _DARK * max((np.nanmax(patch.pixels, initial=0) for patch in small.values()), default=0)
    ends, shading, ratios = [], [], []
    for (a, b), matrix in overlaps.items():
        here = np.dstack(np.meshgrid(*small[a].axes()))
        there = transform_points(matrix, here)
        second = sample_grey(
            small[b].pixels, transform_points(np.linalg.inv(small[b].to_full), there), cv2.INTER_LINEAR
        )
        values = np.array([small[a].pixels, second])
        usable = ((values > darkest) & (values < _CLIPPED * white)).all(0)
        ends.append(np.tile([a, b], (usable.sum(), 1)))
        terms = (
            _shading_terms(points[usable], sources.sizes[end], is_stage)
            for points, end in ((here, a), (there, b))
        )
        shading.append(np.subtract(*terms))
        ratios.append(np.log(values[0][usable] / values[1][usable]))
    if not sum(map(len, ratios)):
        return {}

    design = np.vstack(ends), np.vstack(shading)
    exposures, lamp = _solve(*design, ratios, len(sources))
    if is_stage:
        drift = _drift(lamp[:2], [patch.pixels for patch in small.values()], darkest, _CLIPPED * white)
        if drift.any():
            known = np.split(design[1][:, :2] @ (lamp[:2] - drift), np.cumsum([*map(len, ratios)])[:-1])
            rest = [ratio - part for ratio, part in zip(ratios, known, strict=True)]
            exposures, _ = _solve(design[0], design[1][:, 2:], rest, len(sources))
    log_gains = -exposures[indices]
    if exposure == "auto" and np.ptp(log_gains) < _MIN_LOG_SPREAD:
        return {}
    gains = np.exp(log_gains - np.median(log_gains))
    # Brightening must not burn out what a darker exposure kept.
    highlights = np.array([np.nanpercentile(small[index].pixels, _HIGHLIGHT_PERCENTILE) for index in indices])
    gains /= max(1, np.nanmax(gains * highlights * (highlights < _CLIPPED * white)) / white)
    return dict(zip(indices, gains.tolist(), strict=True))


def _drift(lamp_slope: np.ndarray, tiles: list[np.ndarray], darkest: float, brightest: float) -> np.ndarray:
    """Give the part of the fitted slope that does not show inside the tiles, in x and y, or 0 if in doubt.

    In the overlaps, an exposure that drifts along the rows looks like a lamp that is off centre. But only a
    lamp shows inside each tile too, so its slope is no steeper than theirs usually is.
    """
    masked = ((tile, (tile > darkest) & (tile < brightest)) for tile in tiles)
    slopes = np.array([_slope(tile, usable) for tile, usable in masked if usable.mean() > _MIN_USABLE_SHARE])
    if len(slopes) < 2:
        return np.zeros(2)
    two_standard_errors = 2 * slopes.std(0, ddof=1) / len(slopes) ** 0.5
    shown = np.clip(np.median(slopes, axis=0), np.minimum(lamp_slope, 0), np.maximum(lamp_slope, 0))
    drift = lamp_slope - shown
    threshold = np.maximum(_MIN_DRIFT_SHARE * np.abs(lamp_slope), two_standard_errors + _MIN_SLOPE)
    return np.where(np.abs(drift) > threshold, drift, 0)


def _slope(pixels: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Give the rise of the log brightness from the middle of a tile to its right edge, and to its bottom."""
    rows, columns = np.nonzero(usable)
    places = np.column_stack([columns, rows]) / pixels.shape[::-1] * 2 - 1
    plane = np.column_stack([places, np.ones(len(places))])
    return np.linalg.lstsq(plane, np.log(pixels[rows, columns]), rcond=None)[0][:2]


def _solve(
    ends: np.ndarray, shading: np.ndarray, ratios: list[np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give each image's log exposure, and the shading. Every overlap weighs the same, whatever its size."""
    rows = np.arange(len(ends)).repeat(2)
    by_exposure = sparse.csr_array(
        (np.tile([1.0, -1.0], len(ends)), (rows, ends.ravel())), (len(ends), count)
    )
    design, observed = sparse.hstack([by_exposure, shading]).tocsr(), np.concatenate(ratios)
    ridge = sparse.diags_array(
        np.repeat([_GAIN_RIDGE / count, _SHADING_RIDGE / count], [count, shading.shape[1]])
    )
    shares = weights = np.concatenate([np.full(len(one), 1 / max(len(one), 1)) for one in ratios])
    for _ in range(_IRLS_ITERATIONS):
        weighted = design.T * weights
        solution = spsolve((weighted @ design + ridge).tocsc(), weighted @ observed)
        weights = shares / np.hypot(1, (design @ solution - observed) / _IRLS_SCALE)
    return solution[:count], solution[count:]
