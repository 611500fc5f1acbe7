"""A second look at a weak pair, now that its rough turn, zoom and shift are known."""

import cv2
import numpy as np
import torch

from anyview.matching.matches import Matches
from anyview.matching.pairing import pair_up
from anyview.matching.photo import Described
from anyview.nn.pyramid import frame_scale

_PLACE_SPREAD = 0.18  # of the keypoints' extent: a miss this far outweighs any likeness of descriptors
_LOG_SCALE_SPREAD = 1.2
_MAX_TURN = np.radians(20)


def pair_up_guided(one: Described, other: Described, guide: Matches) -> Matches:
    """Tentative matches near where the guide puts each keypoint. Even a wrong guide finds some."""
    if not len(one.points) or not len(other.points):
        return Matches.none()
    extent = float((other.points.amax(0) - other.points.amin(0)).max())
    affine, _ = cv2.estimateAffine2D(guide.points0, guide.points1, ransacReprojThreshold=0.03 * extent)
    if affine is None:
        return Matches.none()
    linear, shift = one.points.new_tensor(affine).split([2, 1], dim=1)
    centre = other.points.mean(0)

    def places(points: torch.Tensor, frames: torch.Tensor) -> torch.Tensor:
        log_scales = frame_scale(frames).clamp(min=1e-3).log()[:, None]
        return torch.cat([(points - centre) / (_PLACE_SPREAD * extent), log_scales / _LOG_SCALE_SPREAD], 1)

    expected, found = (
        places(one.points @ linear.T + shift.T, linear @ one.frames),
        places(other.points, other.frames),
    )
    # With these columns the descriptors' dot product loses |expected - found|^2, up to a constant a row.
    left = torch.cat([one.descriptors, 2 * expected, torch.ones_like(expected[:, :1])], 1)
    right = torch.cat([other.descriptors, found, -found.square().sum(1, keepdim=True)], 1)
    matches = pair_up(one._replace(descriptors=left), other._replace(descriptors=right))
    turn = np.arctan2(affine[0, 1] - affine[1, 0], affine[0, 0] + affine[1, 1])
    return matches[np.cos(matches.turns - turn) > np.cos(_MAX_TURN)]
