"""From matches that agree with their neighbours to one geometry, and the evidence for it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.features.values import View
from anyview.matching.geometry.fit import Fit, fit_geometry
from anyview.matching.matches import Matches
from anyview.matching.options import GeometryOptions, Growth, MatchOptions
from anyview.matching.refine.grow import grow
from anyview.matching.refine.subpixel import refine


class Evidence(NamedTuple):
    fit: Fit
    support: int  # separate places where the descriptor, by itself, found an inlier
    confirmed: int  # inliers whose patches correlate
    tolerance: float  # of the fit


def gather_evidence(
    seeds: Matches, view0: View, view1: View, growth: Growth, seed: int, options: MatchOptions
) -> Evidence | None:
    geometry, is_swapped = options.geometry, np.median(seeds.zooms) < 1
    if is_swapped:  # from here on, picture 0 is the one that shows less detail
        seeds, view0, view1 = seeds.swapped(), view1, view0
    refined = refine(seeds, view0, view1, options.refine)
    is_confirmed = refined.scores > geometry.seed_correlation
    matches = refined[is_confirmed]
    if len(matches):
        matches = grow(matches, view0, view1, growth, options.refine)
    tolerance = geometry.tolerance * max(1, (view0.picture.pixels.size / 500_000) ** 0.5)
    looks_alike = is_confirmed.any() and np.median(refined.scores[is_confirmed]) > geometry.same_appearance
    if len(matches) < geometry.enough_confirmed and not looks_alike:
        # Across seasons or from day to night patches do not correlate, and the descriptor is all there is.
        matches, tolerance = matches + replace(seeds, scores=seeds.scores / 2)[~is_confirmed], 2 * tolerance
    fit = fit_geometry(matches.distinct(geometry.duplicate), tolerance, seed, geometry)
    if fit is None:
        return None
    inliers = fit.inliers
    zoom = np.median(inliers.zooms)
    distance, _ = KDTree(inliers.places(zoom)).query(seeds.places(zoom))
    support = len(seeds[distance < geometry.same_match].distinct(geometry.same_match))
    confirmed = int((inliers.scores > geometry.seed_correlation).sum())
    return Evidence(fit.swapped() if is_swapped else fit, support, confirmed, tolerance)


def pooled(best: Evidence, others: Sequence[Evidence], seed: int, geometry: GeometryOptions) -> Fit:
    """One fit to all the tries that found the same overlap as `best`. Each reaches other parts of it."""
    inliers = pool = best.fit.inliers
    zoom = np.median(inliers.zooms)
    places = KDTree(inliers.places(zoom))
    for other in others:
        if np.mean(places.query(other.fit.inliers.places(zoom))[0] < geometry.same_match) > geometry.shared:
            pool += other.fit.inliers
    if len(pool) == len(inliers):
        return best.fit
    fit = fit_geometry(pool.distinct(geometry.duplicate), best.tolerance, seed, geometry)
    return fit if fit and len(fit.inliers) >= len(inliers) else best.fit
