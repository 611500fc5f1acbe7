"""A second look at a weak pair, now that its rough rotation, zoom and shift are known."""

import cv2
import numpy as np

from anyview.matching.features.values import Described
from anyview.matching.matches import Matches
from anyview.matching.options import TentativeOptions
from anyview.matching.sampling.pyramid import frame_scale
from anyview.matching.tentative.nearest import match_nearest


def match_guided(one: Described, other: Described, guide: Matches, options: TentativeOptions) -> Matches:
    """Tentative matches near where the guide puts each keypoint. Even a wrong guide finds some."""
    if not len(one.points) or not len(other.points):
        return Matches.none()
    extent = float((np.ptp(other.points, axis=0)).max())
    (spread, scale_spread), residual = options.guide_spread, options.guide_residual * extent
    affine, _ = cv2.estimateAffine2D(guide.points0, guide.points1, ransacReprojThreshold=residual)
    if affine is None:
        return Matches.none()
    linear, shift = affine[:, :2], affine[:, 2]

    def places(points: np.ndarray, frames: np.ndarray) -> np.ndarray:
        log_scales = np.log(np.maximum(frame_scale(frames), 1e-3))
        return np.array([*(points / (spread * extent)).T, log_scales / scale_spread], np.float32)

    expected = places(one.points @ linear.T + shift, linear @ one.frames)
    found = places(other.points, other.frames)
    # The squared distance between the two, up to a constant a row, is one product of four terms.
    left = np.column_stack([-2 * expected.T, np.ones(len(one.points), np.float32)])
    right = np.vstack([found, np.square(found).sum(0)])
    matches = match_nearest(one, other, options, lambda rows: (left[rows, None] @ right)[:, 0])
    rotation = np.arctan2(affine[0, 1] - affine[1, 0], affine[0, 0] + affine[1, 1])
    return matches[np.cos(matches.rotations - rotation) > np.cos(np.radians(options.guide_rotation))]
