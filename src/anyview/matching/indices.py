"""From a verified geometry back to pairs of keypoints, which is what reconstruction needs."""

import numpy as np
from scipy.spatial import KDTree

from anyview.matching.features.values import Described
from anyview.matching.geometry.fit import Fit
from anyview.matching.geometry.ransac import epipolar_errors
from anyview.matching.options import IndexOptions
from anyview.matching.sampling.pyramid import frame_scale
from anyview.matching.tentative.correlation import cosines_at
from anyview.media.images import GreyImage


def keypoint_pairs(
    fit: Fit, image0: GreyImage, one: Described, other: Described, options: IndexOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Indices (M, 2), one to one, and their cosines: keypoints that lie where nearby inliers predict."""
    inliers = fit.inliers
    points0, points1 = one.points, other.points
    scales0, scales1 = frame_scale(one.frames), frame_scale(other.frames)
    reach = options.guide_reach * max(image0.pixels.shape)
    gaps, near = KDTree(inliers.points0).query(points0, options.guides, distance_upper_bound=reach)
    index0, rank = np.nonzero(np.isfinite(gaps))
    guides, gaps = inliers[near[index0, rank]], gaps[index0, rank]
    predicted = guides.predict(points0[index0])
    residuals, candidates = KDTree(points1, balanced_tree=False).query(
        predicted, range(1, min(options.candidates, len(points1)) + 1)
    )

    zooms = guides.zooms
    allowed = np.maximum(1, zooms) + zooms * (
        options.residual[0] * scales0[index0] + options.residual[1] * gaps
    )
    scale_errors = np.log(scales1[candidates] / (zooms * scales0[index0])[:, None])
    row, column = np.nonzero((residuals < allowed[:, None]) & (np.abs(scale_errors) < options.max_log_zoom))
    pairs = np.column_stack([index0[row], candidates[row, column]])
    cosines = cosines_at(one.groups[pairs[:, 0]], other.groups[pairs[:, 1]], guides.rotations[row])

    keep = cosines > options.min_cosine
    if fit.model == "fundamental":
        errors = epipolar_errors(fit.matrix, points0[pairs[:, 0]], points1[pairs[:, 1]])
        keep &= errors < options.max_epipolar * max(1, (image0.pixels.size / 500_000) ** 0.5)
    best = np.flatnonzero(keep)[np.argsort(-cosines[keep], kind="stable")]
    for side in (0, 1):
        best = best[np.sort(np.unique(pairs[best, side], return_index=True)[1])]
    return pairs[best], cosines[best]
