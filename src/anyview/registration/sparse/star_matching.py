"""Stars and beads have no texture of their own, so they are matched by similar triangles (asterisms)."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.spatial import KDTree

from anyview.registration.geometry.transforms import fit_transform, transform_points


@dataclass(frozen=True)
class StarMatchingOptions:
    """How hypotheses are drawn from triangles, and what a match of two fields must reach."""

    triangle_stars: int = 80  # the brightest so many form triangles
    triangle_neighbours: int = 6  # of each star
    max_side_ratio_distance: float = 0.015  # between two triangles' ratios of sides
    max_hypotheses: int = 1500
    scoring_stars: int = 160  # the brightest so many score a hypothesis
    inlier_threshold_pixels: float = 2.0
    refinements: int = 3
    min_affine_inliers: int = 13  # fewer are fitted by a similarity
    min_inliers: int = 6
    min_inlier_ratio: float = 0.25  # of the stars in the overlap
    max_false_alarms: float = 1e-6  # the expected number of hypotheses that chance makes as good


_DEFAULTS = StarMatchingOptions()
_SAMPLE_SIZE = 3  # the corners of a hypothesis's triangle, which agree with it whatever the sky


class StarMatches(NamedTuple):
    """The same stars in two images."""

    points0: np.ndarray  # (N, 2)
    points1: np.ndarray
    mirrored: bool


class _Triangles(NamedTuple):
    corners: np.ndarray  # (N, 3, 2), from the one opposite the shortest side
    side_ratios: np.ndarray  # (N, 2): the shorter sides over the longest


class _Hypothesis(NamedTuple):
    inliers: int
    projected: np.ndarray  # (N, 2): the first image's brightest stars in the second image
    mirrored: bool


def _triangles(stars: np.ndarray, options: StarMatchingOptions) -> _Triangles:
    stars = stars[: options.triangle_stars]
    count = min(options.triangle_neighbours + 1, len(stars))
    neighbours = KDTree(stars).query(stars, count)[1]
    triples = neighbours[:, list(combinations(range(count), 3))].reshape(-1, 3)
    corners = stars[np.unique(np.sort(triples), axis=0)]
    sides = np.linalg.norm(np.roll(corners, 1, 1) - np.roll(corners, 2, 1), axis=2)
    order = np.argsort(sides, 1)
    sides = np.take_along_axis(sides, order, 1)
    return _Triangles(np.take_along_axis(corners, order[..., None], 1), sides[:, :2] / sides[:, 2:])


def _similar_triangles(
    stars0: np.ndarray, stars1: np.ndarray, options: StarMatchingOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Give the (N, 3, 2) corners in each image of the triangles that are most alike."""
    triangles0, triangles1 = _triangles(stars0, options), _triangles(stars1, options)
    distances, nearest = KDTree(triangles1.side_ratios).query(
        triangles0.side_ratios, [1, 2, 3], distance_upper_bound=options.max_side_ratio_distance
    )
    count = min(options.max_hypotheses, np.isfinite(distances).sum())
    rows, ranks = np.unravel_index(np.argsort(distances, None)[:count], distances.shape)
    return triangles0.corners[rows], triangles1.corners[nearest[rows, ranks]]


def _best_similarity(
    corners0: np.ndarray,
    corners1: np.ndarray,
    stars0: np.ndarray,
    tree1: KDTree,
    mirrored: bool,
    options: StarMatchingOptions,
) -> _Hypothesis:
    """Score the similarity of each pair of triangles by its distinct inliers. Points are complex numbers."""
    to_complex = (-1 if mirrored else 1, 1j)
    z0, z1 = corners0 @ to_complex, corners1 @ (1, 1j)
    centroid0, centroid1 = z0.mean(1, keepdims=True), z1.mean(1, keepdims=True)
    factors = ((z1 - centroid1) * (z0 - centroid0).conj()).sum(1) / (abs(z0 - centroid0) ** 2).sum(1)
    projected = (stars0[: options.scoring_stars] @ to_complex - centroid0) * factors[:, None] + centroid1
    projected = np.stack([projected.real, projected.imag], 2)
    # A star without a neighbour gets the index `tree1.n`, and so adds no step to the sorted row.
    nearest = np.sort(tree1.query(projected, distance_upper_bound=options.inlier_threshold_pixels)[1], 1)
    inliers = (np.diff(nearest, append=tree1.n) > 0).sum(1)
    return _Hypothesis(inliers.max(), projected[inliers.argmax()], mirrored)


def _is_significant(
    inliers: int, projected: np.ndarray, stars1: np.ndarray, hypotheses: int, options: StarMatchingOptions
) -> bool:
    """Test the inliers a contrario: against stars that are scattered uniformly, by a binomial tail."""
    radius = options.inlier_threshold_pixels
    low, high = stars1.min(0) - radius, stars1.max(0) + radius
    in_overlap = max(inliers, ((projected > low) & (projected < high)).all(1).sum())
    chance = min(1, len(stars1) * np.pi * radius**2 / (high - low).prod())
    tail = stats.binom.sf(inliers - _SAMPLE_SIZE - 1, in_overlap - _SAMPLE_SIZE, chance)
    return bool(
        inliers >= options.min_inliers
        and hypotheses * tail < options.max_false_alarms
        and inliers > options.min_inlier_ratio * min(in_overlap, len(stars1))
    )


def match_stars(
    stars0: np.ndarray, stars1: np.ndarray, options: StarMatchingOptions = _DEFAULTS
) -> StarMatches | None:
    """Match two lists of (N, 2) stars, brightest first. The result is None if chance could explain it."""
    if min(len(stars0), len(stars1)) < options.min_inliers:
        return None
    corners0, corners1 = _similar_triangles(stars0, stars1, options)
    if not len(corners0):
        return None
    tree1 = KDTree(stars1)
    hypotheses = [
        _best_similarity(corners0, corners1, stars0, tree1, mirrored, options) for mirrored in (False, True)
    ]
    best = max(hypotheses, key=lambda hypothesis: hypothesis.inliers)
    projected = best.projected
    for _ in range(options.refinements):
        distances, nearest = tree1.query(projected, distance_upper_bound=options.inlier_threshold_pixels)
        inliers = np.flatnonzero(np.isfinite(distances))
        inliers = inliers[np.unique(nearest[inliers], return_index=True)[1]]
        if len(inliers) <= _SAMPLE_SIZE:
            return None
        matches = StarMatches(stars0[inliers], stars1[nearest[inliers]], best.mirrored)
        kind = "affine" if len(inliers) >= options.min_affine_inliers else "similarity"
        projected = transform_points(fit_transform(kind, *matches), stars0)
    tried = len(hypotheses) * len(corners0)
    return matches if _is_significant(len(inliers), projected, stars1, tried, options) else None
