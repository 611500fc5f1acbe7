"""The camera-projection layer of Piergiovanni and Ryoo (CVPR 2021)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anyview.nn.action.view_layer import ViewLayer


def euler_rotation(angles: Tensor) -> Tensor:
    """(..., 3) radians about x, y and z -> (..., 3, 3): R = Rz Ry Rx."""
    (cx, cy, cz), (sx, sy, sz) = angles.cos().unbind(-1), angles.sin().unbind(-1)
    rows = [
        [cz * cy, cz * sy * sx - sz * cx, cz * sy * cx + sz * sx],
        [sz * cy, sz * sy * sx + cz * cx, sz * sy * cx - cz * sx],
        [-sy, cy * sx, cy * cx],
    ]
    return torch.stack([torch.stack(row, -1) for row in rows], -2)


class CameraProjection(ViewLayer):
    """Reads the last 3 channels as 3-D points, and resamples the rest as N learned cameras see them.

    It takes (B, C, [T,] H, W), and gives (B, N * (C - 3), [T,] H, W), camera by camera.

    Args:
        channels: C, at least 4.
        cameras: N.
        keep_channels: Mix the result back to C channels, and add it to the input. The layer then starts as
            the identity, and can go into a trained network.

    Examples:
        >>> views = anyview.nn.CameraProjection(64)(torch.rand(2, 64, 4, 14, 14))
    """

    def __init__(self, channels: int, cameras: int = 3, *, keep_channels: bool = False) -> None:
        if channels < 4 or cameras < 1:
            raise ValueError(f"needs at least 4 channels and 1 camera, not {channels} and {cameras}")
        super().__init__(channels, cameras * (channels - 3), keep_channels)
        self.head_conv = nn.Conv2d(channels, 128, 3, padding=1)
        self.head_hidden = nn.Linear(128, 32)
        self.head_angles, self.head_translation = nn.Linear(32, 3), nn.Linear(32, 3)
        self.angles = nn.Parameter(torch.rand(cameras, 3) * math.pi)
        self.scales = nn.Parameter(torch.rand(cameras, 2) * 2 - 1)
        self.offsets = nn.Parameter(torch.rand(cameras, 2) * 2 - 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.forward_with_world(features)[0]

    def forward_with_world(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the points in the world frame (B, T, H, W, 3), for `consistency_loss`."""
        frames = self._as_frames(features)
        hidden = self.camera_features(frames)
        pose = self.head_angles(hidden), self.head_translation(hidden)
        # Half precision would move the sampling positions by whole cells.
        with torch.autocast(features.device.type, enabled=False):
            frames = frames.to(torch.promote_types(features.dtype, torch.float32))
            angles, translation = (part.to(frames.dtype) for part in pose)
            world = frames[..., -3:].flatten(1, 3) @ euler_rotation(angles).mT + translation[:, None]
            world = world.unflatten(1, frames.shape[1:4])
            views = self.gather(frames[..., :-3], self.project(world))
        return self._as_output(views.to(features.dtype), features), world

    def camera_features(self, frames: Tensor) -> Tensor:
        """Internal: from (B, T, H, W, C), the (B, 32) numbers from which the real camera is predicted."""
        hidden = F.relu(self.head_conv(frames.flatten(0, 1).movedim(-1, 1))).mean((2, 3))
        return F.relu(self.head_hidden(hidden.unflatten(0, frames.shape[:2]).mean(1)))

    def project(self, world: Tensor) -> Tensor:
        """Internal: where each camera sees points (B, T, H, W, 3), as (B * T, N, H * W, 2) from -1 to 1."""
        points = world.flatten(2, 3).flatten(0, 1)[:, None]
        seen = points @ euler_rotation(self.angles.to(world.dtype))[:, :2].mT
        return torch.tanh(seen * self.scales[:, None] + self.offsets[:, None])

    @staticmethod
    def gather(frames: Tensor, places: Tensor) -> Tensor:
        """Internal: sample (B, T, H, W, C) at the places of `project`, which gives (B, T, H, W, N * C)."""
        views = F.grid_sample(frames.flatten(0, 1).movedim(-1, 1), places, align_corners=True)
        return views.permute(0, 3, 2, 1).reshape(*frames.shape[:4], -1)

    def spread_loss(self) -> Tensor:
        """The mean squared cosine between the cameras' viewing directions: 0 when all are square on."""
        directions = euler_rotation(self.angles)[:, 2]
        count = len(directions)
        return (directions @ directions.T).triu(1).square().sum() / max(1, count * (count - 1) // 2)

    @staticmethod
    def consistency_loss(world: Tensor, labels: Tensor) -> Tensor:
        """How far apart the world points of clips with a label in common lie, against all pairs' spread.

        `labels` is (B,) classes or (B, K) of 0 and 1. Dividing by the spread leaves nothing to gain
        from shrinking every point to zero.
        """
        same = labels[:, None] == labels[None] if labels.ndim == 1 else labels.float() @ labels.float().T > 0
        others = ~torch.eye(len(world), dtype=torch.bool, device=world.device)
        flat = world.flatten(1) - world.flatten(1).mean(0)
        lengths = flat.square().sum(1)
        distances = lengths[:, None] + lengths[None] - 2 * flat @ flat.T
        within = (distances * (same & others)).sum() / (same & others).sum().clamp(min=1)
        return within / ((distances * others).sum() / others.sum().clamp(min=1) + 1e-6)
