"""From matches that agree with their neighbours to one geometry, and the evidence for and against it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.features.values import View
from anyview.matching.geometry.agreement import Agreement, measure_agreement
from anyview.matching.geometry.fit import Fit, fit_geometry
from anyview.matching.matches import Matches
from anyview.matching.options import GeometryOptions, Growth, MatchOptions
from anyview.matching.refine.blocks import match_blocks
from anyview.matching.refine.grow import grow
from anyview.matching.refine.rectify import by_nearest
from anyview.matching.refine.subpixel import refine


class Evidence(NamedTuple):
    fit: Fit
    tolerance: float  # of the fit
    seeds: int  # tentative matches that the fit began from
    support: int  # separate places where the descriptor, by itself, found an inlier
    confirmed: int  # inliers whose patches correlate
    exact: int  # inliers whose patches are the same
    blocks: int  # inliers from block matching
    places: int  # inliers that lie well apart
    likeness: float  # upper quartile of the seeds' correlations
    agreement: Agreement


def gather_evidence(
    seeds: Matches, view0: View, view1: View, growth: Growth, seed: int, options: MatchOptions
) -> Evidence | None:
    geometry, is_swapped = options.geometry, np.median(seeds.zooms) < 1
    if is_swapped:  # from here on, image 0 is the one that shows less detail
        seeds, view0, view1 = seeds.swapped(), view1, view0
    images = view0.image, view1.image
    refined = refine(seeds, view0, view1, options.refine)
    is_confirmed = refined.scores > geometry.seed_correlation
    matches, blocks = refined[is_confirmed], Matches.none()
    if len(matches):
        matches = grow(matches, view0, view1, growth, options.refine)
    tolerance = geometry.tolerance * max(1, (view0.image.pixels.size / 500_000) ** 0.5)
    looks_alike = is_confirmed.any() and np.median(refined.scores[is_confirmed]) > geometry.same_appearance
    if not looks_alike and (
        len(matches) < geometry.enough_confirmed or is_confirmed.mean() < geometry.most_confirmed
    ):
        # Across sensors, or from day to night, patches do not correlate: edges and the descriptor remain.
        blocks = match_blocks(seeds, images, options.blocks)
        if len(blocks) >= geometry.enough_blocks:
            tolerance *= 2
            matches = blocks + matches[_follow(matches, blocks, tolerance)]
        elif len(matches) < geometry.enough_confirmed:
            tolerance *= 2
            matches += blocks + replace(seeds, scores=seeds.scores / 2)[~is_confirmed]
    fit = fit_geometry(matches.distinct(geometry.duplicate), tolerance, seed, geometry)
    if fit is None:
        return None
    inliers = fit.inliers
    zoom = np.median(inliers.zooms)
    places = KDTree(inliers.places(zoom))
    is_support = places.query(seeds.places(zoom))[0] < geometry.same_match
    if len(blocks) >= geometry.enough_blocks:
        is_support |= _follow(seeds, inliers, 2 * tolerance)
    exact = int((inliers.scores > geometry.exact).sum())
    return Evidence(
        fit.swapped() if is_swapped else fit,
        tolerance,
        seeds=len(seeds.distinct(geometry.same_match)),
        support=len(seeds[is_support].distinct(geometry.same_match)),
        confirmed=int((inliers.scores > geometry.seed_correlation).sum()),
        exact=exact,
        blocks=int((places.query(blocks.places(zoom))[0] < geometry.duplicate).sum()),
        places=len(np.unique(inliers.points0 // geometry.place, axis=0)),
        likeness=float(np.quantile(refined.scores, 0.75)),
        agreement=measure_agreement(
            fit, refined[refined.scores > options.refine.min_correlation], images, options.agreement
        ),
    )


def _follow(matches: Matches, guides: Matches, tolerance: float) -> np.ndarray:
    """Which matches lie where the nearest guide puts them, to so many pixels of image 0."""
    residuals = np.linalg.norm(by_nearest(guides)(matches.points0) - matches.points1, axis=1)
    return residuals < tolerance * np.median(guides.zooms)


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
