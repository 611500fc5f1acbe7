"""View selection: the images that each depth map is made from, by the sparse points that they share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from anyview.reconstruction.sparse import SparseModel, group_rows, pixels_per_radian
from anyview.reconstruction.stereo.options import NeighbourOptions


class Neighbourhood(NamedTuple):
    """One image's part of the model.

    Attributes:
        image: The reference image.
        points: The (N, 3) sparse points that it sees.
        sources: The images to match it with, the best first. There may be none.
        checking_views: The images whose depth maps check its own. The sources are the first of them.
    """

    image: int
    points: np.ndarray
    sources: list[int]
    checking_views: list[int]


def choose_neighbours(model: SparseModel, options: NeighbourOptions) -> Iterator[Neighbourhood]:
    """Choose each image's sources greedily, by triangulation angle, likeness of scale and coverage."""
    observations = model.observations
    shape = len(model.xyz), max(model.poses) + 1
    visibility = csr_array(
        (np.ones(len(observations), bool), (observations["point"], observations["image"])), shape
    )
    for image, rows in group_rows(observations["image"]):
        points = observations["point"][rows]
        seen_by = visibility[points]
        others = np.flatnonzero(np.bincount(seen_by.indices) >= options.min_num_shared_points)
        others = others[others != image]
        is_shared = seen_by[:, others].toarray().T
        scores = np.zeros(is_shared.shape)
        for row, other in enumerate(others):
            scores[row, is_shared[row]] = _pair_scores(
                model, image, other, model.xyz[points[is_shared[row]]], options
            )
        by_score = [
            int(others[row]) for row in np.argsort(-scores.sum(1), kind="stable") if scores[row].any()
        ]
        sources = []
        for _ in range(min(options.num_sources, len(by_score))):
            best = scores.sum(1).argmax()
            sources.append(int(others[best]))
            scores[:, is_shared[best]] *= options.repeated_point_ratio
            scores[best] = 0
        checking_views = list(dict.fromkeys([*sources, *by_score]))[: options.num_checking_views]
        yield Neighbourhood(image, model.xyz[points], sources, checking_views)


def _pair_scores(
    model: SparseModel, image: int, other: int, xyz: np.ndarray, options: NeighbourOptions
) -> np.ndarray:
    """Return, from 0 to 1, how well this pair would give the depth at each of (N, 3) points."""
    vectors = [xyz - model.centre(one) for one in (image, other)]
    distances = np.linalg.norm(vectors, axis=2)
    angles = np.degrees(np.arccos(np.clip((vectors[0] * vectors[1]).sum(1) / distances.prod(0), -1, 1)))
    if np.median(angles) < options.min_angle_deg:
        return np.zeros(len(xyz))
    footprints = distances / [[pixels_per_radian(model.cameras[one])] for one in (image, other)]
    excess = np.maximum(angles - options.max_best_angle_deg, 0) / options.wide_angle_std_deg
    by_angle = np.minimum(angles / options.min_best_angle_deg, 1) ** 2 * np.exp(-0.5 * excess**2)
    return by_angle * footprints.min(0) / footprints.max(0)
