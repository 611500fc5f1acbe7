"""More matches from a few sure ones: each predicts its surroundings, and the pictures confirm it."""

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.matches import Matches
from anyview.matching.photo import Photo
from anyview.matching.refine import refine

MIN_CORRELATION = 0.8
_REACH = 40.0  # pixels from a sure match, in each round
_MAX_SCALE = 4.0
_CELL = 5


def grow(seeds: Matches, photo0: Photo, photo1: Photo, rounds: int, per_round: int) -> Matches:
    """The seeds and their offspring. Picture 0 should be the one that shows less detail."""
    points, scales, _ = (column[photo0.keypoints.scales < _MAX_SCALE] for column in photo0.keypoints)
    strongest = np.sort(np.unique((points // _CELL).astype(int) @ (1, 1 << 24), return_index=True)[1])
    points, scales = points[strongest], scales[strongest]
    tried_from = np.full(len(points), _REACH)
    for _ in range(rounds):
        distance, nearest = KDTree(seeds.points0).query(points, distance_upper_bound=_REACH)
        # A failed point gets another try once a much nearer match can predict it.
        due = np.flatnonzero((distance < tried_from) & (distance > _CELL / 2))[:per_round]
        tried_from[due] = distance[due] / 2
        parents = seeds[nearest[due]]
        predicted = parents.points1 + np.einsum("nij,nj->ni", parents.maps, points[due] - parents.points0)
        guesses = Matches(points[due], predicted, parents.maps, scales[due], parents.scores)
        found = refine(guesses[photo1.shows(predicted)], photo0, photo1)
        found = found[found.scores > MIN_CORRELATION]
        if not len(found):
            break
        seeds += found
    return seeds
