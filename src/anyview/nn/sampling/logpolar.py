"""Log-polar patches, in which rotating and enlarging about the centre are shifts."""

import math

import torch
from torch import Tensor

from anyview.nn.sampling.pyramid import Pyramid, frame_scale
from anyview.weights.patch_layout import ANGLES, INNER_RADIUS, LEVEL_PIXEL_PER_RADIUS, RING_STEP, RINGS


def log_polar_patches(pyramid: Pyramid, points: Tensor, frames: Tensor, rings: int = RINGS) -> Tensor:
    """(N, 2) pixels and (N, 2, 2) maps from patch units to pixels -> (N, 1, rings, ANGLES).

    Angles run anticlockwise on screen from the +x axis.
    """
    radii = INNER_RADIUS * torch.exp(RING_STEP * torch.arange(rings).to(points))
    angles = torch.arange(ANGLES).to(points) * (2 * math.pi / ANGLES)
    spokes = frames @ torch.stack([angles.cos(), -angles.sin()])
    return pyramid.read(points, spokes, radii, frame_scale(frames)[:, None] * radii * LEVEL_PIXEL_PER_RADIUS)
