"""Finding the anchors on a pattern, such as paving, which fits as well when it is shifted by a period."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from anyview.matching.dense.options import RepetitionOptions
from anyview.matching.features.values import View
from anyview.matching.matches import Matches
from anyview.matching.refine.subpixel import refine

AMBIGUOUS = -1.0  # the score of such an anchor, which still guides the flow but gives no confidence


def mark_repetition(anchors: Matches, view0: View, view1: View, options: RepetitionOptions) -> Matches:
    """Score `AMBIGUOUS` the anchors around which most patches have a second match as good as their own."""
    probes = refine(anchors[:: 1 + len(anchors) // options.num_probes], view0, view1)
    offsets = [_periods(view0.image.pixels, point, options) for point in probes.points0]
    owners = np.repeat(np.arange(len(probes)), [len(own) for own in offsets])
    if not len(owners):
        return anchors
    own = probes[owners]
    rivals = refine(replace(own, points1=own.predict(own.points0 + np.concatenate(offsets))), view0, view1)
    is_as_good = 1 - rivals.scores < options.max_error_ratio * (1 - own.scores)
    is_as_good &= np.minimum(own.scores, rivals.scores) > 0  # which means that both were aligned
    is_elsewhere = np.linalg.norm(rivals.points1 - own.points1, axis=1) > options.min_period_px * own.zooms
    has_rival = np.isin(np.arange(len(probes)), owners[is_as_good & is_elsewhere])
    nearest = KDTree(probes.points0).query(anchors.points0, min(options.num_voters, len(probes)))[1]
    shares = has_rival[nearest].reshape(len(anchors), -1).mean(1)
    return replace(anchors, scores=np.where(shares > options.min_rival_share, AMBIGUOUS, anchors.scores))


def _periods(image: np.ndarray, point: np.ndarray, options: RepetitionOptions) -> np.ndarray:
    """Return the (K, 2) offsets from a point to the nearby peaks of its patch's autocorrelation."""
    x, y = np.rint(point).astype(int)
    radius, reach = options.patch_radius_px, options.patch_radius_px + options.max_period_px
    left, top = max(0, x - reach), max(0, y - reach)
    patch = image[max(0, y - radius) : y + radius + 1, max(0, x - radius) : x + radius + 1]
    if patch.shape != (2 * radius + 1,) * 2:
        return np.empty((0, 2))
    ncc = cv2.matchTemplate(image[top : y + reach + 1, left : x + reach + 1], patch, cv2.TM_CCOEFF_NORMED)
    is_peak = (ncc > options.min_ncc) & (ncc == cv2.dilate(ncc, np.ones((radius, radius))))
    peaks, own = np.argwhere(is_peak)[:, ::-1], np.array([x - left - radius, y - top - radius])
    # Along an edge the correlation stays high. Between two periods it dips.
    halfway = np.linspace(own, peaks, 8).round().astype(int)
    dips = ncc[halfway[..., 1], halfway[..., 0]].min(0, initial=1) < ncc[is_peak] - options.min_dip
    return (peaks - own)[dips][np.argsort(-ncc[is_peak][dips])[: options.num_rivals]]
