"""The evidence for and against one fit, as the named numbers that the model weighs.

Counts enter as log(1 + count). Shares have a few more in their denominator, so that little proves little.
"""

from collections.abc import Mapping

import cv2
import numpy as np
from scipy.spatial import KDTree

from anyview.matching.geometry.fit import Fit
from anyview.matching.geometry.fitting import SAME_MATCH_PIXELS, Found
from anyview.matching.matches import Matches
from anyview.matching.verdict.agreement import Agreement
from anyview.matching.verdict.probes import Probes
from anyview.media.images import GreyImage

Terms = dict[str, float]
_SUREST_INLIERS = 40  # whose affine matrices are the best measured
_PLACE_PIXELS = 24  # the matches of a false fit crowd on one window or word
_STRONG_CORRELATION = 0.9
_SAME_SHIFT_PIXELS = 1.5
_UNTURNED_GAP = 0.25  # of any entry of a match's affine matrix, from the identity's
_PRIOR_PROBES = 8


def logs(counts: Mapping[str, float]) -> Terms:
    return {name: float(np.log1p(count)) for name, count in counts.items()}


def _rarity(share: float | np.floating) -> float:
    """0 for all of them, and large for none."""
    return -float(np.log(share + 0.01))


def explanation_terms(fit: Fit, unguided: Matches) -> Terms:
    """How much of all that the descriptor found by itself this fit explains, whatever led to the fit.

    A match weighs by how clearly it beat its runner-up. Windows match in any order, but seldom clearly.
    """
    inliers, matches = fit.inliers, unguided.distinct(SAME_MATCH_PIXELS)
    zoom = float(np.median(inliers.zooms))
    gaps, nearest = KDTree(inliers.points0).query(matches.points0)
    residuals = np.linalg.norm(inliers[nearest].predict(matches.points0) - matches.points1, axis=1) / zoom
    is_explained = residuals < 3 * max(1, 1 / zoom) + 0.5 * matches.scales + 0.2 * gaps
    weights = (10 * matches.scores) ** 2
    return logs({"explained": is_explained.sum(), "explained weight": weights[is_explained].sum()}) | {
        "share explained": float(weights[is_explained].sum() / (weights.sum() + 3)),
        "distinctness": float(matches.scores[is_explained][:5].sum() / 5),
    }


def inlier_terms(found: Found) -> Terms:
    """How many inliers there are, how well their patches correlate, and how their affine matrices lie."""
    fit = found.fit if np.median(found.fit.inliers.zooms) >= 1 else found.fit.swapped()
    inliers = fit.inliers
    matrices = inliers.maps[:_SUREST_INLIERS]
    longer, shorter = np.linalg.svd(matrices, compute_uv=False).T
    usual = np.median(matrices, axis=0)
    bending = np.median(np.linalg.norm(matrices - usual, axis=(1, 2))) / max(np.linalg.norm(usual), 1e-6)
    counts = {
        "confirmed": found.confirmed,
        "strongly confirmed": (inliers.scores > _STRONG_CORRELATION).sum(),
        "blocks": found.blocks / 8,
        "places": len(np.unique((inliers.points0 // _PLACE_PIXELS) @ (1, 1 << 20))),
        "bending": 20 * bending,
        "foreshortening": 10 * np.median(np.log(longer / shorter)),
        "affine misfit": 30 * _affine_misfit(found.fit),
    }
    return logs(counts) | {"likeness": max(0.0, float(np.quantile(inliers.scores, 0.75)) - 0.8) / 0.2}


def _affine_misfit(fit: Fit) -> float:
    """How far the inliers' affine matrices are from taking each epipolar line's normal to its partner's."""
    if fit.model == "homography":
        return 0.0
    inliers, fundamental = fit.inliers, fit.matrix
    normals0 = inliers.points1 @ fundamental[:2, :2] + fundamental[2, :2]
    normals1 = inliers.points0 @ fundamental[:2, :2].T + fundamental[:2, 2]
    carried = np.einsum("nji,nj->ni", inliers.maps, normals1)
    gaps, *lengths = (np.linalg.norm(vectors, axis=1) for vectors in (carried + normals0, carried, normals0))
    return float(np.median(gaps / (sum(lengths) + 1e-12)))


def motion_terms(found: Found) -> Terms:
    """How far the fit is from the motion of something that was pasted on both images: a shift and a zoom."""
    inliers = found.fit.inliers if np.median(found.fit.inliers.zooms) >= 1 else found.fit.inliers.swapped()
    spread0, spread1 = (
        np.linalg.norm(points - np.median(points, axis=0), axis=1)
        for points in (inliers.points0, inliers.points1)
    )
    zoom = np.median(spread1 / (spread0 + 1e-6))
    shifts = inliers.points1 - zoom * inliers.points0
    is_pasted = np.linalg.norm(shifts - np.median(shifts, axis=0), axis=1) < _SAME_SHIFT_PIXELS * zoom
    is_unturned = np.abs(found.seeds.maps[found.is_support] - np.eye(2)).max((1, 2)) < _UNTURNED_GAP
    return {
        "not one shift": _rarity(is_pasted.mean()),
        "turned": _rarity(is_unturned.sum() / max(len(is_unturned), 1)),
        "unmoved": float(np.mean(np.abs(inliers.points1 - inliers.points0).max(1) < _SAME_SHIFT_PIXELS)),
    }


def extent_terms(inliers: Matches, images: tuple[GreyImage, GreyImage]) -> Terms:
    """The side of the inliers' convex hull, as a share of the image in which that is the larger."""
    areas = (
        cv2.contourArea(cv2.convexHull(points.astype(np.float32))) / image.pixels.size
        for points, image in zip((inliers.points0, inliers.points1), images, strict=True)
    )
    return {"extent": max(areas) ** 0.5}


def pixel_terms(agreement: Agreement, is_planar: bool) -> Terms:
    alike, unlike, alike_further, unlike_further, mean_correlation, displaced = agreement
    contradicted = unlike_further / (alike + unlike + alike_further + unlike_further + 20)
    return logs({"cells alike": alike, "displaced": displaced}) | {
        "share alike": alike / (alike + unlike + 20),
        "mean correlation": mean_correlation,
        "rest agrees": _rarity(contradicted) * is_planar,  # only a homography says where the rest lies
    }


def probe_terms(probes: tuple[Probes, Probes]) -> Terms:
    """A probe is won when the fit's place is more like its keypoint than any other."""
    forward, backward = probes
    elsewhere = np.append(forward.cosines_elsewhere, backward.cosines_elsewhere)
    margins = np.append(forward.cosines, backward.cosines) - elsewhere
    is_free = ~np.append(forward.is_inlier, backward.is_inlier)
    reached, overlapping = forward.reached + backward.reached, forward.overlapping + backward.overlapping

    def mean(values: np.ndarray, prior: float) -> float:
        return float((values.sum() + prior * _PRIOR_PROBES) / (len(values) + _PRIOR_PROBES))

    won = mean(margins > 0, 0)
    return logs({"free probes won": (margins[is_free] > 0).sum(), "keypoints won": won * reached}) | {
        "share won": won,
        "margin": mean(margins.clip(-0.3, 0.3), -0.1),
        "cosine elsewhere": mean(elsewhere, 0.7),
        "coverage": reached / (max(reached, overlapping) + 10),
    }
