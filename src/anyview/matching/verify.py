"""From matches that agree with their neighbours to one geometry, and the evidence for it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.geometry import Fit, fit_geometry
from anyview.matching.grow import Growth, grow
from anyview.matching.matches import Matches
from anyview.matching.photo import Photo
from anyview.matching.refine import refine

_SEED_CORRELATION = 0.7
_ENOUGH_CONFIRMED = 150
_SAME_APPEARANCE = 0.95
_TOLERANCE = 0.75  # pixels, for refined matches in a picture of up to half a megapixel
_SAME_MATCH = 4.0  # pixels
_SHARED = 0.3  # of the matches of a try


class Evidence(NamedTuple):
    fit: Fit
    witnesses: int  # separate places where the descriptor, by itself, found an inlier
    confirmed: int  # inliers whose patches correlate
    tolerance: float  # of the fit


def verify(seeds: Matches, photo0: Photo, photo1: Photo, growth: Growth, seed: int) -> Evidence | None:
    if not len(seeds):
        return None
    is_swapped = np.median(seeds.zooms) < 1
    if is_swapped:  # from here on, picture 0 is the one that shows less detail
        seeds, photo0, photo1 = seeds.swapped(), photo1, photo0
    refined = refine(seeds, photo0, photo1)
    is_confirmed = refined.scores > _SEED_CORRELATION
    matches = refined[is_confirmed]
    if len(matches):
        matches = grow(matches, photo0, photo1, growth)
    tolerance = _TOLERANCE * max(1, (photo0.picture.pixels.size / 500_000) ** 0.5)
    looks_alike = is_confirmed.any() and np.median(refined.scores[is_confirmed]) > _SAME_APPEARANCE
    if len(matches) < _ENOUGH_CONFIRMED and not looks_alike:
        # Across seasons or from day to night patches do not correlate, and the descriptor is all there is.
        matches, tolerance = matches + replace(seeds, scores=seeds.scores / 2)[~is_confirmed], 2 * tolerance
    fit = fit_geometry(matches.distinct(1.5), tolerance, seed)
    if fit is None:
        return None
    inliers = fit.inliers
    zoom = np.median(inliers.zooms)
    distance, _ = KDTree(inliers.places(zoom)).query(seeds.places(zoom))
    witnesses = len(seeds[distance < _SAME_MATCH].distinct(_SAME_MATCH))
    confirmed = int((inliers.scores > _SEED_CORRELATION).sum())
    return Evidence(fit.swapped() if is_swapped else fit, witnesses, confirmed, tolerance)


def pooled(best: Evidence, others: Sequence[Evidence], seed: int) -> Fit:
    """One fit to all the tries that found the same overlap as `best`. Each reaches other parts of it."""
    inliers = pool = best.fit.inliers
    zoom = np.median(inliers.zooms)
    places = KDTree(inliers.places(zoom))
    for other in others:
        if np.mean(places.query(other.fit.inliers.places(zoom))[0] < _SAME_MATCH) > _SHARED:
            pool += other.fit.inliers
    fit = fit_geometry(pool.distinct(1.5), best.tolerance, seed) if len(pool) > len(inliers) else None
    return fit if fit and len(fit.inliers) >= len(inliers) else best.fit
