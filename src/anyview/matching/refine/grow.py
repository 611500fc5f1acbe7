"""More matches from a few sure ones: each predicts its surroundings, and the images confirm it."""

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.features.values import View
from anyview.matching.matches import Matches
from anyview.matching.options import Growth
from anyview.matching.refine.subpixel import refine
from anyview.matching.refine.surfaces import NEIGHBOURS, label_surfaces, settle_claims

MIN_CORRELATION = 0.8  # of a grown match, which no descriptor vouches for
_MIN_CELL_PIXELS = 4.0  # between grown matches; closer patches repeat each other
_COARSE_CELL_PIXELS = 14.0  # a cell this large holds a coarse keypoint
_MAX_SCALE_PIXELS = 4.0  # larger blobs are placed too loosely to grow
_REACH_CELLS = 4  # from a match in each round, as far as its affine matrix holds
_SAME_GUESS_PIXELS = 2.0  # a guess this near an earlier one would end as it did
_GUESSES_PER_CELL = 0.6  # in a round, at most: this bounds the time
_MIN_GROWTH_SHARE = 0.08  # less is not worth another round


def grow(seeds: Matches, view0: View, view1: View, growth: Growth) -> Matches:
    """The seeds and their offspring, less the surfaces that lose out. Image 0 should show less detail."""
    zoom, cells = float(np.median(seeds.zooms)), growth.cells
    if len(seeds) >= growth.enough:
        return seeds
    overlap = min(view0.image.pixels.size, view1.image.pixels.size / zoom**2)
    cell = max(_MIN_CELL_PIXELS, (overlap / cells) ** 0.5)
    keypoints = view0.keypoints(cell <= _COARSE_CELL_PIXELS)
    points, scales = (column[keypoints.scales < _MAX_SCALE_PIXELS] for column in keypoints[:2])
    strongest = np.sort(np.unique((points // cell).astype(int) @ (1, 1 << 24), return_index=True)[1])
    points, scales = points[strongest], scales[strongest]

    tried = seeds.places(zoom)
    for done in range(growth.rounds):
        guesses = _guesses(seeds, points, scales, cell)
        gaps, _ = KDTree(tried, balanced_tree=False).query(
            guesses.places(zoom), distance_upper_bound=_SAME_GUESS_PIXELS
        )
        guesses = guesses[np.isinf(gaps) & view1.image.shows(guesses.points1)]
        guesses = guesses[: round(_GUESSES_PER_CELL * cells)]
        found = refine(guesses, view0, view1)
        found = found[found.scores > MIN_CORRELATION]
        tried = np.vstack([tried, guesses.places(zoom), found.places(zoom)])
        seeds += found
        if done:  # rivals get two rounds to show how far they extend
            seeds = settle_claims(seeds, cell)
        if not len(seeds) or (done and len(found) < _MIN_GROWTH_SHARE * len(seeds)):
            break
    return seeds


def _guesses(seeds: Matches, points: np.ndarray, scales: np.ndarray, cell: float) -> Matches:
    """Where each surface nearby would put each point that it does not hold yet."""
    reach = _REACH_CELLS * cell
    tree = KDTree(seeds.points0, balanced_tree=False)
    distance, parent = tree.query(points, NEIGHBOURS, distance_upper_bound=reach)
    surface = np.append(label_surfaces(seeds, cell), -1)[parent]
    by_rank = np.ascontiguousarray(surface.T)
    is_repeat = np.array([(by_rank[:rank] == labels).any(0) for rank, labels in enumerate(by_rank)]).T
    point, rank = np.nonzero((surface >= 0) & ~is_repeat & (distance > cell / 3))
    parents = seeds[parent[point, rank]]
    return Matches(points[point], parents.predict(points[point]), parents.maps, scales[point], parents.scores)
