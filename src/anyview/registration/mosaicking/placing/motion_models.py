"""Choosing one kind of transform for a whole mosaic, by matches that are left out of the fit.

Every kind is given a lens. Without one, a homography would win on tiles that a stage only shifted, by
imitating the distortion along their narrow overlaps.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anyview.registration.mosaicking.link import Link
from anyview.registration.mosaicking.placing.adjustment import (
    MOTION_MODELS,
    PURE_ROTATION,
    Lens,
    Placed,
    Sizes,
    adjust,
    intrinsics,
    link_errors,
    relative_matrix,
)
from anyview.registration.mosaicking.placing.spanning_trees import surest_tree

_EXAMINED_LINKS = 12  # half of them those that a shift fits worst
_MIN_MATCHES = 6  # for a link to have a say
_FOCAL_RATIOS = np.geomspace(0.3, 8, 14)  # of an image's longer side, among which a first guess is sought
_MIN_DISTORTION_PIXELS = 0.7  # at a corner
_LOSS_SCALE_PIXELS = 1.0
_SIMPLER_MAX_COST_RATIO = 1.4  # times the best kind's cost
_SIMPLER_MAX_COST_SAMPLES = 0.1  # added to that
# An affine or projective error grows from link to link, so those must gain much more.
_FLEXIBLE_COST_RATIO = 1.5


class MotionModel(NamedTuple):
    kind: str
    lens: Lens


class _Sample(NamedTuple):
    """Some links, each between two images of its own, with every second match held out."""

    fitted: list[Link]
    held_out: list[Link]
    sizes: Sizes


def _sample(links: Sequence[Link], sizes: Sizes) -> _Sample:
    sure = [links[index] for index in surest_tree(links)]
    sure = [link for link in sure if len(link.points[0]) >= _MIN_MATCHES] or sure
    sure.sort(key=lambda link: -float(np.std(link.points[1] - link.points[0], axis=0).sum()))
    half = _EXAMINED_LINKS // 2
    chosen = sure[:half] + sure[half :: max(1, (len(sure) - half) // half)][:half]
    halves = [
        [
            link._replace(
                ends=(2 * index, 2 * index + 1), points=(link.points[0][part], link.points[1][part])
            )
            for index, link in enumerate(chosen)
        ]
        for part in (np.s_[::2], np.s_[1::2])
    ]
    return _Sample(halves[0], halves[1], [sizes[end] for link in chosen for end in link.ends])


def _pairwise_start(kind: str, sample: _Sample, lens: Lens) -> Placed:
    matrices = {}
    for link in sample.fitted:
        first, second = link.ends
        K = intrinsics([sample.sizes[second]], lens.focal_ratio)[0]
        matrices[second] = np.linalg.inv(K) if kind == PURE_ROTATION else np.eye(3)
        matrices[first] = matrices[second] @ relative_matrix(kind, link, sample.sizes, lens)
    return Placed(matrices, lens)


def _fitted(kind: str, sample: _Sample) -> tuple[MotionModel, float]:
    """The model with its lens, and its mean error on the matches that were held out."""
    lenses = [Lens(ratio) for ratio in _FOCAL_RATIOS] if kind == PURE_ROTATION else [Lens()]
    starts = [_pairwise_start(kind, sample, lens) for lens in lenses]
    start = min(starts, key=lambda one: link_errors(sample.fitted, one, sample.sizes).mean())
    held = [link.ends[1] for link in sample.fitted]
    placed = adjust(kind, sample.fitted, sample.sizes, start, held, _LOSS_SCALE_PIXELS, fits_distortion=True)
    # Over a few photos, a distortion that hardly moves a pixel would only trade against the focal length.
    is_slight = abs(placed.lens.distortion) * np.hypot(*sample.sizes[0]) / 2 < _MIN_DISTORTION_PIXELS
    lens = placed.lens._replace(distortion=0.0) if is_slight else placed.lens
    return MotionModel(kind, lens), float(link_errors(sample.held_out, placed, sample.sizes).mean())


def fit_motion_model(kind: str, links: Sequence[Link], sizes: Sizes) -> MotionModel:
    """Estimate the lens under a given kind of transform."""
    return _fitted(kind, _sample(links, sizes))[0]


def simplest_motion_model(links: Sequence[Link], sizes: Sizes, sample_pixels: float) -> MotionModel:
    """`sample_pixels` is the side of a sample at which the matches were measured."""
    sample, floor = _sample(links, sizes), _SIMPLER_MAX_COST_SAMPLES * sample_pixels
    if max(len(link.points[0]) for link in links) < _MIN_MATCHES:
        return MotionModel("translation", Lens())
    costs: dict[MotionModel, float] = {}
    for kind in MOTION_MODELS:
        model, cost = _fitted(kind, sample)
        costs[model] = cost * (_FLEXIBLE_COST_RATIO if kind in ("affine", "homography") else 1)
        if cost < floor:  # no other kind could do enough better
            break
    threshold = _SIMPLER_MAX_COST_RATIO * min(costs.values()) + floor
    return next(model for model, cost in costs.items() if cost <= threshold)
