"""From a verified geometry back to pairs of keypoints, which is what reconstruction needs."""

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.features.values import Described
from anyview.matching.geometry.fit import Fit
from anyview.matching.geometry.ransac import epipolar_errors
from anyview.matching.sampling.pyramid import frame_scale
from anyview.matching.tentative.correlation import cosines_at
from anyview.media.images import GreyImage

_GUIDES = 2  # nearest inliers that predict each keypoint's partner
_CANDIDATES = 3  # keypoints nearest to each prediction
_GUIDE_REACH = 0.06  # of the longer side, as far as an inlier's affine matrix holds
_RESIDUAL_PER_SCALE = 0.3  # of the keypoint
_RESIDUAL_PER_DISTANCE = 0.08  # from the guide
_MAX_LOG_ZOOM = 0.5  # between the keypoints' scales and the guide's zoom
_MIN_COSINE = 0.5  # of the group features: low, since the place is known
_MAX_EPIPOLAR_PIXELS = 1.5  # keypoints are not refined


def keypoint_pairs(
    fit: Fit, image0: GreyImage, one: Described, other: Described
) -> tuple[np.ndarray, np.ndarray]:
    """Indices (M, 2), one to one, and their cosines: keypoints that lie where nearby inliers predict."""
    inliers = fit.inliers
    points0, points1 = one.points, other.points
    scales0, scales1 = frame_scale(one.frames), frame_scale(other.frames)
    reach = _GUIDE_REACH * max(image0.pixels.shape)
    gaps, near = KDTree(inliers.points0).query(points0, _GUIDES, distance_upper_bound=reach)
    index0, rank = np.nonzero(np.isfinite(gaps))
    guides, gaps = inliers[near[index0, rank]], gaps[index0, rank]
    predicted = guides.predict(points0[index0])
    residuals, candidates = KDTree(points1, balanced_tree=False).query(
        predicted, range(1, min(_CANDIDATES, len(points1)) + 1)
    )

    zooms = guides.zooms
    allowed = np.maximum(1, zooms) + zooms * (
        _RESIDUAL_PER_SCALE * scales0[index0] + _RESIDUAL_PER_DISTANCE * gaps
    )
    scale_errors = np.log(scales1[candidates] / (zooms * scales0[index0])[:, None])
    row, column = np.nonzero((residuals < allowed[:, None]) & (np.abs(scale_errors) < _MAX_LOG_ZOOM))
    pairs = np.column_stack([index0[row], candidates[row, column]])
    cosines = cosines_at(one.groups[pairs[:, 0]], other.groups[pairs[:, 1]], guides.rotations[row])

    keep = cosines > _MIN_COSINE
    if fit.model == "fundamental":
        errors = epipolar_errors(fit.matrix, points0[pairs[:, 0]], points1[pairs[:, 1]])
        keep &= errors < _MAX_EPIPOLAR_PIXELS * max(1, (image0.pixels.size / 500_000) ** 0.5)
    best = np.flatnonzero(keep)[np.argsort(-cosines[keep], kind="stable")]
    for side in (0, 1):
        best = best[np.sort(np.unique(pairs[best, side], return_index=True)[1])]
    return pairs[best], cosines[best]
