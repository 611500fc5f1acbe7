"""A second look at a weak pair, now that its rough rotation, zoom and shift are known."""

import cv2
import numpy as np

from anyview.matching.features.values import Described
from anyview.matching.matches import Matches
from anyview.matching.sampling.pyramid import frame_scale
from anyview.matching.tentative.nearest import match_nearest

_PLACE_SPREAD = 0.18  # of the image's extent: so far from the guide's prediction, no likeness is enough
_LOG_SCALE_SPREAD = 1.2  # likewise
_GUIDE_RESIDUAL = 0.03  # of the extent, in fitting the guide's affine matrix
_MAX_ROTATION_DEGREES = 20.0  # by which a guided match may differ from its guide


def match_guided(one: Described, other: Described, guide: Matches) -> Matches:
    """Tentative matches near where the guide puts each keypoint. Even a wrong guide finds some."""
    if not len(one.points) or not len(other.points):
        return Matches.none()
    extent = float((np.ptp(other.points, axis=0)).max())
    residual = _GUIDE_RESIDUAL * extent
    affine, _ = cv2.estimateAffine2D(guide.points0, guide.points1, ransacReprojThreshold=residual)
    if affine is None:
        return Matches.none()
    linear, shift = affine[:, :2], affine[:, 2]

    def places(points: np.ndarray, frames: np.ndarray) -> np.ndarray:
        log_scales = np.log(np.maximum(frame_scale(frames), 1e-3))
        return np.array([*(points / (_PLACE_SPREAD * extent)).T, log_scales / _LOG_SCALE_SPREAD], np.float32)

    expected = places(one.points @ linear.T + shift, linear @ one.frames)
    found = places(other.points, other.frames)
    # The squared distance between the two, up to a constant a row, is one product of four terms.
    left = np.column_stack([-2 * expected.T, np.ones(len(one.points), np.float32)])
    right = np.vstack([found, np.square(found).sum(0)])
    matches = match_nearest(one, other, lambda rows: (left[rows, None] @ right)[:, 0])
    rotation = np.arctan2(affine[0, 1] - affine[1, 0], affine[0, 0] + affine[1, 1])
    return matches[np.cos(matches.rotations - rotation) > np.cos(np.radians(_MAX_ROTATION_DEGREES))]
