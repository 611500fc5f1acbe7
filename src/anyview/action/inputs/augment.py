"""Random changes of timing and camera, the same whichever view layer is used."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from anyview.nn.action.camera_projection import euler_rotation

_EDGE_DROPOUT = 0.3


def retime(samples: np.ndarray, frames: int, rng: np.random.Generator) -> np.ndarray:
    """Evenly spaced frames from three quarters or more of the clip."""
    span = rng.uniform(0.75, 1)
    return samples[
        (len(samples) * (rng.uniform(0, 1 - span) + span * (np.arange(frames) + 0.5) / frames)).astype(int)
    ]


def move_camera(cues: Tensor, mirror: bool) -> Tensor:
    """(B, C, T, H, W), as seen nearer or further, from the side, from above, and perhaps in a mirror."""
    batch, _, _, height, width = cues.shape
    zoom, across, down, roll, shear, x, y, side = torch.rand(8, batch, device=cues.device) * 2 - 1
    across = torch.exp(0.2 * zoom + 0.3 * across) * (side.sign() if mirror else 1)
    down = torch.exp(0.2 * zoom + 0.25 * (down + 0.5))  # raised cameras foreshorten
    cos, sin = torch.cos(0.15 * roll), torch.sin(0.15 * roll)
    matrices = torch.stack(
        [across * cos, across * sin, 0.2 * x, 0.2 * shear - down * sin, down * cos, 0.15 * y], 1
    )
    grid = F.affine_grid(matrices.view(batch, 2, 3), [batch, 1, height, width], align_corners=False)
    return F.grid_sample(cues.flatten(1, 2), grid, align_corners=False).view(cues.shape)


def drop_edges(motion_cues: Tensor) -> Tensor:
    """Edges show the room as well as the actor, so the network must manage without them."""
    keep = motion_cues.new_ones(*motion_cues.shape[:2], 1, 1, 1)
    keep[:, -1] = torch.rand_like(keep[:, -1]) > _EDGE_DROPOUT
    return motion_cues * keep


def move_skeleton(joints: Tensor) -> Tensor:
    """Levelled (B, T, J, 3), with other proportions, any bearing, a slight lean and misplaced joints."""
    batch, _, count, _ = joints.shape
    stretch, angles = torch.rand(2, batch, 1, 3, device=joints.device) * 2 - 1
    rotation = euler_rotation(angles * joints.new_tensor([0.25, math.pi, 0.25]))
    jitter = 0.04 * torch.randn(batch, 1, count, 3, device=joints.device)
    return (joints * torch.exp(0.15 * stretch[:, None])) @ rotation.mT + jitter
