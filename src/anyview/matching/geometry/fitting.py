"""From matches that agree with their neighbours to one geometry: refine them, grow them, and fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.features.values import View
from anyview.matching.geometry.fit import Fit, fit_geometry
from anyview.matching.matches import Matches
from anyview.matching.options import Growth
from anyview.matching.refine.blocks import match_blocks
from anyview.matching.refine.grow import grow
from anyview.matching.refine.rectify import by_nearest
from anyview.matching.refine.subpixel import refine

SAME_MATCH_PIXELS = 4.0  # as far as refinement may have moved a match
CONFIRMING_CORRELATION = 0.7  # at which the images confirm a descriptor's match
_TOLERANCE_PIXELS = 0.75  # epipolar, for refined matches in an image of up to half a megapixel
_SAME_LOOK_CORRELATION = 0.95  # the median past which unconfirmed matches are outliers
_ENOUGH_CONFIRMED = 150  # matches; with fewer, the unconfirmed ones are fitted too
_MIN_CONFIRMED_SHARE = 0.4  # of the seeds; with fewer, the light or the sensor has changed
_ENOUGH_BLOCKS = 40  # with so many, the less precise unconfirmed matches are not needed
_DUPLICATE_PIXELS = 1.5  # closer matches would count twice in the fit
_MIN_SHARED_INLIERS = 0.3  # of a fit's, for it to have found the same overlap as another


class Found(NamedTuple):
    """A fit, and what was seen on the way to it. All matches are from image 0 to image 1."""

    fit: Fit
    tolerance: float  # of the fit, in pixels
    seeds: Matches  # the tentative matches that it began from
    is_support: np.ndarray  # (seeds,) bool: those that became inliers
    refined: Matches  # the seeds after Lucas-Kanade, with their correlations as scores
    blocks: int  # inliers from block matching

    @property
    def confirmed(self) -> int:
        """The number of inliers whose patches correlate."""
        return int((self.fit.inliers.scores > CONFIRMING_CORRELATION).sum())


def fit_seeds(seeds: Matches, view0: View, view1: View, growth: Growth, seed: int) -> Found | None:
    if np.median(seeds.zooms) >= 1:
        return _fit_from_coarser(seeds, view0, view1, growth, seed)
    found = _fit_from_coarser(seeds.swapped(), view1, view0, growth, seed)
    return found and found._replace(fit=found.fit.swapped(), seeds=seeds, refined=found.refined.swapped())


def _fit_from_coarser(seeds: Matches, view0: View, view1: View, growth: Growth, seed: int) -> Found | None:
    """Image 0 is the one that shows less detail."""
    refined = refine(seeds, view0, view1)
    is_confirmed = refined.scores > CONFIRMING_CORRELATION
    matches, blocks = refined[is_confirmed], Matches.none()
    if len(matches):
        matches = grow(matches, view0, view1, growth)
    tolerance = _TOLERANCE_PIXELS * max(1, (view0.image.pixels.size / 500_000) ** 0.5)
    looks_alike = is_confirmed.any() and np.median(refined.scores[is_confirmed]) > _SAME_LOOK_CORRELATION
    if not looks_alike and (len(matches) < _ENOUGH_CONFIRMED or is_confirmed.mean() < _MIN_CONFIRMED_SHARE):
        # Across sensors, or from day to night, patches do not correlate: edges and the descriptor remain.
        blocks = match_blocks(seeds, (view0.image, view1.image))
        if len(blocks) >= _ENOUGH_BLOCKS:
            tolerance *= 2
            matches = blocks + matches[_follow(matches, blocks, tolerance)]
        elif len(matches) < _ENOUGH_CONFIRMED:
            tolerance *= 2
            matches += blocks + replace(seeds, scores=seeds.scores / 2)[~is_confirmed]
    matches = matches.distinct(_DUPLICATE_PIXELS)
    fit = fit_geometry(matches, tolerance, seed)
    if fit is None:
        return None
    zoom = np.median(fit.inliers.zooms)
    places = KDTree(fit.inliers.places(zoom))
    is_support = places.query(seeds.places(zoom))[0] < SAME_MATCH_PIXELS
    if len(blocks) >= _ENOUGH_BLOCKS:
        is_support |= _follow(seeds, fit.inliers, 2 * tolerance)
    block_inliers = int((places.query(blocks.places(zoom))[0] < _DUPLICATE_PIXELS).sum())
    return Found(fit, tolerance, seeds, is_support, refined[refined.scores > 0], block_inliers)


def _follow(matches: Matches, guides: Matches, tolerance: float) -> np.ndarray:
    """Which matches lie where the nearest guide puts them, to so many pixels of image 0."""
    residuals = np.linalg.norm(by_nearest(guides)(matches.points0) - matches.points1, axis=1)
    return residuals < tolerance * np.median(guides.zooms)


def pooled(best: Found, others: Sequence[Found], seed: int) -> Fit:
    """One fit to all the tries that found the same overlap as `best`. Each reaches other parts of it."""
    inliers = pool = best.fit.inliers
    zoom = np.median(inliers.zooms)
    places = KDTree(inliers.places(zoom))
    for other in others:
        if np.mean(places.query(other.fit.inliers.places(zoom))[0] < SAME_MATCH_PIXELS) > _MIN_SHARED_INLIERS:
            pool += other.fit.inliers
    if len(pool) == len(inliers):
        return best.fit
    fit = fit_geometry(pool.distinct(_DUPLICATE_PIXELS), best.tolerance, seed)
    return fit if fit and len(fit.inliers) >= len(inliers) else best.fit
