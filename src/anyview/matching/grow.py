"""More matches from a few sure ones: each predicts its surroundings, and the pictures confirm it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.matches import Matches
from anyview.matching.photo import Photo
from anyview.matching.refine import refine
from anyview.matching.surfaces import label_surfaces, settle_claims

_MIN_CORRELATION = 0.8
_MIN_CELL = 4.0
_COARSE_CELL = 14.0  # a cell this large holds a coarse keypoint
_REACH = 4  # cells from a match, in each round
_MAX_SCALE = 4.0
_PARENTS = 8
_SAME_GUESS = 2.0  # pixels
_MAX_GUESSES = 0.6  # for each cell, in a round
_STALLED = 0.08  # growth by less than this share is not worth another round


class Growth(NamedTuple):
    rounds: int  # at least 2, for rival surfaces to be settled
    cells: int  # across the largest overlap that the zoom allows; one keypoint is tried in each
    enough: float = np.inf  # so many seeds are left as they are


def grow(seeds: Matches, photo0: Photo, photo1: Photo, growth: Growth) -> Matches:
    """The seeds and their offspring, less the surfaces that lose out. Picture 0 should show less detail."""
    zoom, (rounds, cells, enough) = float(np.median(seeds.zooms)), growth
    if len(seeds) >= enough:
        return seeds
    overlap = min(photo0.picture.pixels.size, photo1.picture.pixels.size / zoom**2)
    cell = max(_MIN_CELL, (overlap / cells) ** 0.5)
    keypoints = photo0.coarse_keypoints if cell > _COARSE_CELL else photo0.keypoints
    points, scales = (column[keypoints.scales < _MAX_SCALE] for column in keypoints[:2])
    strongest = np.sort(np.unique((points // cell).astype(int) @ (1, 1 << 24), return_index=True)[1])
    points, scales = points[strongest], scales[strongest]

    tried = seeds.places(zoom)
    for done in range(rounds):
        guesses = _guesses(seeds, points, scales, cell)
        is_new = np.isinf(KDTree(tried).query(guesses.places(zoom), distance_upper_bound=_SAME_GUESS)[0])
        guesses = guesses[is_new & photo1.shows(guesses.points1)][: round(_MAX_GUESSES * cells)]
        found = refine(guesses, photo0, photo1)
        found = found[found.scores > _MIN_CORRELATION]
        tried = np.vstack([tried, guesses.places(zoom), found.places(zoom)])
        seeds += found
        if done:  # rivals get two rounds to show how far they extend
            seeds = settle_claims(seeds, cell)
        if not len(seeds) or (done and len(found) < _STALLED * len(seeds)):
            break
    return seeds


def _guesses(seeds: Matches, points: np.ndarray, scales: np.ndarray, cell: float) -> Matches:
    """Where each surface nearby would put each point that it does not hold yet."""
    distance, parent = KDTree(seeds.points0).query(points, _PARENTS, distance_upper_bound=_REACH * cell)
    surface = np.append(label_surfaces(seeds, cell), -1)[parent]
    is_repeat = np.tril(surface[:, :, None] == surface[:, None], -1).any(2)
    point, rank = np.nonzero((surface >= 0) & ~is_repeat & (distance > cell / 3))
    parents = seeds[parent[point, rank]]
    predicted = parents.points1 + np.einsum("nij,nj->ni", parents.maps, points[point] - parents.points0)
    return Matches(points[point], predicted, parents.maps, scales[point], parents.scores)
