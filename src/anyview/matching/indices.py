"""From a verified geometry back to pairs of keypoints, which is what reconstruction needs."""

import numpy as np
import torch
from scipy.spatial import KDTree

from anyview.matching.geometry import Fit, epipolar_errors
from anyview.matching.photo import Described, Photo
from anyview.nn.correlation import compare_at
from anyview.nn.pyramid import frame_scale

_GUIDES, _CANDIDATES = 2, 3
_MAX_GUIDE_DISTANCE = 0.06  # of picture 0's longer side
_MAX_LOG_SCALE_ERROR = 0.5
_MIN_COSINE = 0.5
_MAX_EPIPOLAR = 1.5  # pixels


def keypoint_pairs(
    fit: Fit, photo0: Photo, one: Described, other: Described
) -> tuple[np.ndarray, np.ndarray]:
    """Indices (M, 2), one to one, and their cosines: keypoints that lie where nearby inliers predict."""
    inliers = fit.inliers
    points0, points1 = one.points.cpu().numpy(), other.points.cpu().numpy()
    scales0, scales1 = frame_scale(one.frames).cpu().numpy(), frame_scale(other.frames).cpu().numpy()
    reach = _MAX_GUIDE_DISTANCE * max(photo0.picture.pixels.shape)
    gaps, near = KDTree(inliers.points0).query(points0, _GUIDES, distance_upper_bound=reach)
    index0, rank = np.nonzero(np.isfinite(gaps))
    guides, gaps = inliers[near[index0, rank]], gaps[index0, rank]
    predicted = guides.points1 + np.einsum("nij,nj->ni", guides.maps, points0[index0] - guides.points0)
    misses, candidates = KDTree(points1).query(predicted, range(1, min(_CANDIDATES, len(points1)) + 1))

    zooms = guides.zooms
    allowed = np.maximum(1, zooms) + zooms * (0.3 * scales0[index0] + 0.08 * gaps)
    scale_errors = np.log(scales1[candidates] / (zooms * scales0[index0])[:, None])
    row, column = np.nonzero((misses < allowed[:, None]) & (np.abs(scale_errors) < _MAX_LOG_SCALE_ERROR))
    pairs = np.column_stack([index0[row], candidates[row, column]])
    groups0, groups1 = one.groups[torch.as_tensor(pairs[:, 0])], other.groups[torch.as_tensor(pairs[:, 1])]
    cosines = compare_at(groups0, groups1, photo0.tensor(guides.turns[row]))[0].cpu().numpy()

    keep = cosines > _MIN_COSINE
    if fit.model == "fundamental":
        errors = epipolar_errors(fit.matrix, points0[pairs[:, 0]], points1[pairs[:, 1]])
        keep &= errors < _MAX_EPIPOLAR * max(1, (photo0.picture.pixels.size / 500_000) ** 0.5)
    best = np.flatnonzero(keep)[np.argsort(-cosines[keep], kind="stable")]
    for side in (0, 1):
        best = best[np.sort(np.unique(pairs[best, side], return_index=True)[1])]
    return pairs[best], cosines[best]
