"""More matches from a few sure ones: each predicts its surroundings, and the images confirm it."""

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.features.values import View
from anyview.matching.matches import Matches
from anyview.matching.options import Growth, RefineOptions
from anyview.matching.refine.subpixel import refine
from anyview.matching.refine.surfaces import label_surfaces, settle_claims


def grow(seeds: Matches, view0: View, view1: View, growth: Growth, options: RefineOptions) -> Matches:
    """The seeds and their offspring, less the surfaces that lose out. Image 0 should show less detail."""
    zoom, cells = float(np.median(seeds.zooms)), growth.cells
    if len(seeds) >= growth.enough:
        return seeds
    overlap = min(view0.image.pixels.size, view1.image.pixels.size / zoom**2)
    cell = max(options.min_cell, (overlap / cells) ** 0.5)
    keypoints = view0.keypoints(cell <= options.coarse_cell)
    points, scales = (column[keypoints.scales < options.max_scale] for column in keypoints[:2])
    strongest = np.sort(np.unique((points // cell).astype(int) @ (1, 1 << 24), return_index=True)[1])
    points, scales = points[strongest], scales[strongest]

    tried = seeds.places(zoom)
    for done in range(growth.rounds):
        guesses = _guesses(seeds, points, scales, cell, options)
        gaps, _ = KDTree(tried, balanced_tree=False).query(
            guesses.places(zoom), distance_upper_bound=options.same_guess
        )
        guesses = guesses[np.isinf(gaps) & view1.image.shows(guesses.points1)]
        guesses = guesses[: round(options.max_guesses * cells)]
        found = refine(guesses, view0, view1, options)
        found = found[found.scores > options.min_correlation]
        tried = np.vstack([tried, guesses.places(zoom), found.places(zoom)])
        seeds += found
        if done:  # rivals get two rounds to show how far they extend
            seeds = settle_claims(seeds, cell, options)
        if not len(seeds) or (done and len(found) < options.stalled * len(seeds)):
            break
    return seeds


def _guesses(
    seeds: Matches, points: np.ndarray, scales: np.ndarray, cell: float, options: RefineOptions
) -> Matches:
    """Where each surface nearby would put each point that it does not hold yet."""
    reach = options.growth_reach * cell
    tree = KDTree(seeds.points0, balanced_tree=False)
    distance, parent = tree.query(points, options.parents, distance_upper_bound=reach)
    surface = np.append(label_surfaces(seeds, cell, options), -1)[parent]
    by_rank = np.ascontiguousarray(surface.T)
    is_repeat = np.array([(by_rank[:rank] == labels).any(0) for rank, labels in enumerate(by_rank)]).T
    point, rank = np.nonzero((surface >= 0) & ~is_repeat & (distance > cell / 3))
    parents = seeds[parent[point, rank]]
    return Matches(points[point], parents.predict(points[point]), parents.maps, scales[point], parents.scores)
