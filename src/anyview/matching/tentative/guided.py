"""A second look at a weak pair, now that its rough rotation, zoom and shift are known."""

import cv2
import numpy as np
import torch

from anyview.matching.features.values import Described
from anyview.matching.matches import Matches
from anyview.matching.options import TentativeOptions
from anyview.matching.tentative.nearest import match_nearest
from anyview.nn.sampling.pyramid import frame_scale


def match_guided(one: Described, other: Described, guide: Matches, options: TentativeOptions) -> Matches:
    """Tentative matches near where the guide puts each keypoint. Even a wrong guide finds some."""
    if not len(one.points) or not len(other.points):
        return Matches.none()
    extent = float((other.points.amax(0) - other.points.amin(0)).max())
    (spread, scale_spread), residual = options.guide_spread, options.guide_residual * extent
    affine, _ = cv2.estimateAffine2D(guide.points0, guide.points1, ransacReprojThreshold=residual)
    if affine is None:
        return Matches.none()
    linear, shift = one.points.new_tensor(affine).split([2, 1], dim=1)
    centre = other.points.mean(0)

    def places(points: torch.Tensor, frames: torch.Tensor) -> torch.Tensor:
        log_scales = frame_scale(frames).clamp(min=1e-3).log()[:, None]
        return torch.cat([(points - centre) / (spread * extent), log_scales / scale_spread], 1)

    expected = places(one.points @ linear.T + shift.T, linear @ one.frames)
    found = places(other.points, other.frames)
    # With these columns the descriptors' dot product loses |expected - found|^2, up to a constant a row.
    left = torch.cat([one.descriptors, 2 * expected, torch.ones_like(expected[:, :1])], 1)
    right = torch.cat([other.descriptors, found, -found.square().sum(1, keepdim=True)], 1)
    matches = match_nearest(one._replace(descriptors=left), other._replace(descriptors=right), options)
    rotation = np.arctan2(affine[0, 1] - affine[1, 0], affine[0, 0] + affine[1, 1])
    return matches[np.cos(matches.rotations - rotation) > np.cos(np.radians(options.guide_rotation))]
