"""Tentative matches: shortlist by the invariant descriptor, then choose by the group feature."""

import numpy as np

from anyview.matching.features.values import Described
from anyview.matching.matches import Matches
from anyview.matching.sampling.pyramid import frame_scale, inverse_frames
from anyview.matching.tentative.correlation import correlate, log_zooms_at, peak_angles
from anyview.matching.tentative.shortlist import Penalty, Shortlists
from anyview.threads import chunks, in_parallel

_SHORTLIST_LENGTH = 6  # candidates a keypoint, among which the dearer group feature chooses
_SAME_SPOT_PIXELS = 4.0  # a runner-up this close is the same detail at another scale
_MAX_RATIO = 0.97  # Lowe's ratio: loose, since the neighbours do the filtering
_CHUNK = 256  # keypoints whose similarities and candidates are held at once


def match_nearest(one: Described, other: Described, penalty: Penalty | None = None) -> Matches:
    """At most one match a keypoint, each with the rotation and zoom that its group features tell."""
    if not len(one.points) or not len(other.points):
        return Matches.none()
    shortlists = Shortlists(one.descriptors, other.descriptors, penalty)

    def rank_again(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        shortlist = shortlists.of(rows, _SHORTLIST_LENGTH)
        return shortlist, correlate(one.groups[rows], other.groups.take(shortlist, axis=0))

    ranked = in_parallel(rank_again, chunks(len(one.points), _CHUNK))
    shortlist, curves = (np.concatenate(column) for column in zip(*ranked, strict=True))
    cosines = np.take_along_axis(curves, curves.argmax(2)[..., None], 2)[..., 0]
    each, choice = np.arange(len(cosines)), cosines.argmax(1)
    partner, best = shortlist[each, choice], cosines[each, choice]

    places = other.points[:, 0] + 1j * other.points[:, 1]
    is_rival = np.abs(places[shortlist.T] - places[partner]) > _SAME_SPOT_PIXELS
    cosines = np.ascontiguousarray(cosines.T)
    runner_up = np.where(is_rival, cosines, cosines.min(0)).max(0)
    ratio = np.sqrt(np.maximum(1 - best, 0) / np.maximum(1 - runner_up, 1e-6))
    best_claim = np.full(len(other.points), -1, np.float32)
    np.maximum.at(best_claim, partner, best)
    index0 = np.flatnonzero((best >= best_claim[partner]) & (ratio < _MAX_RATIO))
    index1 = partner[index0]

    angles = peak_angles(curves[index0, choice[index0]])
    zooms = np.exp(log_zooms_at(one.groups[index0], other.groups[index1], angles))
    cos, sin = zooms * np.cos(angles), zooms * np.sin(angles)
    similarities = np.array([cos, sin, -sin, cos]).T.reshape(-1, 2, 2)
    frames0 = one.frames[index0]
    maps = other.frames[index1] @ similarities @ inverse_frames(frames0)
    return Matches(one.points[index0], other.points[index1], maps, frame_scale(frames0), 1 - ratio[index0])
