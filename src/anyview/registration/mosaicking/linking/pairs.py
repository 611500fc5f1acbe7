"""Which pairs to correlate, so that the time grows with the overlaps and not with all pairs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, pairwise

import numpy as np
from scipy.spatial import KDTree

from anyview.progress import Listener, metered
from anyview.registration.geometry.transforms import image_corners, transform_points
from anyview.registration.mosaicking.link import Link, Pair, groups_of
from anyview.registration.mosaicking.linking.by_correlation import Correlator
from anyview.registration.mosaicking.sources import Sources

_ALL_PAIRS_IMAGES = 12  # so few are all tried with each other
_FIRST_IN_ORDER = 8  # pairs of successive images that tell whether the order means anything
_SEEDS = 3  # images that are tried with all the others, to learn the stage's steps
_MAX_STEPS = 4
_SAME_STEP_RATIO = 0.04  # of an image's longer side
_STRAY_TRIES_PER_IMAGE = 6  # of the whole set, which the images that are still apart may spend
_MIN_OVERLAP_SHARE = 0.035  # of an image; a shared corner holds too little to match
_OVERLAP_GRID = np.dstack(np.meshgrid(*[np.linspace(0.01, 0.99, 33)] * 2)).reshape(-1, 2)


def ordered(a: int, b: int) -> Pair:
    return min(a, b), max(a, b)


def link_unguided(
    sources: Sources, correlator: Correlator, indices: Sequence[int], listener: Listener | None
) -> None:
    """Join these images into as few groups as correlation can, with no word of where they lie."""
    groups = groups_of(correlator.links.values(), indices)

    def join(pairs: Iterable[tuple[int, int]]) -> int:
        joined = 0
        for a, b in pairs:
            if not groups.connected(a, b):
                correlator.link(ordered(a, b))
                joined += ordered(a, b) in correlator.links and groups.merge(a, b)
        return joined

    successive = list(pairwise(indices))
    if join(successive[:_FIRST_IN_ORDER]) or len(indices) <= _ALL_PAIRS_IMAGES:
        join(metered(successive, listener, "correlating"))
    if len(indices) <= _ALL_PAIRS_IMAGES:
        join(combinations(indices, 2))
        return
    for seed in indices[len(indices) // (2 * _SEEDS) :: len(indices) // _SEEDS]:
        join(_by_nearness(seed, indices))
        if groups.n_subsets > 1 and not correlator.links:
            continue
        for shift in _usual_steps(correlator.links.values(), max(sources.sizes[seed])):
            alike = [index for index in indices if sources.sizes[index] == sources.sizes[seed]]
            join(metered(list(correlator.partners_at(shift, alike)), listener, "correlating"))
    if correlator.links:
        budget = len(correlator.tried) + _STRAY_TRIES_PER_IMAGE * len(indices)
        for index in sorted(indices, key=groups.subset_size):
            size = groups.subset_size(index)
            for pair in _by_nearness(index, indices) if 2 * size <= len(indices) else ():
                if len(correlator.tried) > budget or join([pair]):
                    break


def _by_nearness(index: int, indices: Sequence[int]) -> list[tuple[int, int]]:
    return [
        (index, other) for other in sorted(indices, key=lambda other: abs(other - index)) if other != index
    ]


def _usual_steps(links: Iterable[Link], side: int) -> Iterator[np.ndarray]:
    """The commonest shifts between linked images, but for their sign, which are a stage's steps."""
    shifts = np.array([np.median(link.points[1] - link.points[0], axis=0) for link in links]).reshape(-1, 2)
    shifts *= np.sign(np.take_along_axis(shifts, np.abs(shifts).argmax(1)[:, None], 1))
    for _ in range(_MAX_STEPS):
        if not len(shifts):
            return
        near = KDTree(shifts).query_ball_point(shifts, _SAME_STEP_RATIO * side)
        members = max(near, key=len)
        yield np.median(shifts[members], axis=0)
        shifts = np.delete(shifts, members, 0)


def overlapping_pairs(
    matrices: Mapping[int, np.ndarray], sizes: Sequence[tuple[int, int]], are_rays: bool, margin: float = 0.0
) -> dict[Pair, np.ndarray]:
    """The pairs that overlap when placed by these matrices, each with its first-to-second matrix.

    `margin` is the share of its size by which an image is taken to reach further all round.
    """
    indices = sorted(matrices)
    outlines = np.array(
        [np.c_[image_corners(sizes[index]), np.ones(4)] @ matrices[index].T for index in indices]
    )
    outlines /= np.linalg.norm(outlines, axis=2, keepdims=True) if are_rays else outlines[..., 2:]
    centres = outlines.mean(1)
    radius = np.linalg.norm(outlines - centres[:, None], axis=2).max(1)
    found = {}
    for first, second in sorted(KDTree(centres).query_pairs((1 + 2 * margin) * 2 * np.quantile(radius, 0.9))):
        a, b = indices[first], indices[second]
        matrix = np.linalg.solve(matrices[b], matrices[a])
        there = transform_points(matrix, _OVERLAP_GRID * sizes[a]) / sizes[b]
        is_inside = np.abs(there - 0.5) < 0.5 + margin
        # Even with a margin, two that meet only at their corners are left.
        if (
            is_inside.all(1).mean() > _MIN_OVERLAP_SHARE + 2 * margin**2
            and (np.abs(there - 0.5) < 0.5).any(1).any()
        ):
            found[a, b] = matrix
    return found
