"""Our view layer: real projection into a ring of cameras, pooled so that the bearing drops out."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anyview.nn.action.view_layer import ViewLayer
from anyview.nn.group import BilinearPool, GroupConv

_FACTORS = (8, 8)
_VIEW_CHANNELS = 16
_MAX_GRID = 16


def ring_abscissae(points: Tensor, cameras: int) -> Tensor:
    """(..., 3) -> (..., cameras): x as each camera of a level, orthographic ring about the y axis sees it.

    They all see the same y. Rotating the points by one camera's angle shifts the last axis by one.
    """
    bearings = torch.arange(cameras, device=points.device, dtype=points.dtype) * (2 * math.pi / cameras)
    return points[..., :1] * bearings.cos() + points[..., 2:] * bearings.sin()


def ring_views(points: Tensor, cameras: int) -> Tensor:
    """(B, T, J, 3) -> (B, T, 2 J, cameras): each camera's x of every point, and then their y."""
    across = ring_abscissae(points, cameras)
    return torch.cat([across, points[..., 1:2].expand_as(across)], 2)


class RingPool(nn.Module):
    """(M, C, 1, cameras) -> (M, A * B): two group convolutions round the ring, and bilinear pooling."""

    def __init__(self, channels: int, cameras: int, factors: tuple[int, int]) -> None:
        super().__init__()
        self.factors = factors
        self.conv = GroupConv(channels, sum(factors), (1, min(3, cameras)))
        self.pool = BilinearPool()

    def forward(self, views: Tensor) -> Tensor:
        return self.pool(*self.conv(views).split(self.factors, dim=1))


class CameraRing(ViewLayer):
    """Lifts features to 3-D, splats them into N cameras round the vertical axis, and pools the views.

    It takes (B, C, [T,] H, W), and gives (B, 64, [T,] H, W).

    Args:
        channels: C.
        cameras: N.
        keep_channels: Mix the result back to C channels, and add it to the input. The layer then starts as
            the identity, and can go into a trained network.

    Examples:
        >>> pooled = anyview.nn.CameraRing(64)(torch.rand(2, 64, 4, 14, 14))
    """

    def __init__(self, channels: int, cameras: int = 8, *, keep_channels: bool = False) -> None:
        if channels < 1 or cameras < 1:
            raise ValueError(f"needs at least 1 channel and 1 camera, not {channels} and {cameras}")
        super().__init__(channels, math.prod(_FACTORS), keep_channels)
        self.cameras = cameras
        self.carried = nn.Linear(channels, _VIEW_CHANNELS)
        self.depth_and_presence = nn.Linear(channels, 2)
        self.view_conv = nn.Conv2d(_VIEW_CHANNELS, _VIEW_CHANNELS, 3, padding=1)
        self.pool = RingPool(_VIEW_CHANNELS, cameras, _FACTORS)

    def forward(self, features: Tensor, points: Tensor | None = None) -> Tensor:
        """`points` (B, 3, [T,] H, W), when known, are each location's true x, y and z, from -1 to 1.

        y is vertical. Rotating them about it by a multiple of 360 / N degrees leaves the pooled views
        unchanged. Without them, x and y are the location's own, and depth is predicted.
        """
        frames = self._as_frames(features)
        batch, time, height, width, _ = frames.shape
        depth, presence = self.depth_and_presence(frames).unbind(-1)
        presence = presence.sigmoid()
        if points is None:
            y, x = torch.meshgrid(_centres(height, depth), _centres(width, depth), indexing="ij")
            world = torch.stack([x.expand_as(depth), y.expand_as(depth), depth.tanh()], -1)
        elif points.shape != (batch, 3, *features.shape[2:]):
            raise ValueError(f"points must be {(batch, 3, *features.shape[2:])}, not {tuple(points.shape)}")
        else:
            world = points.movedim(1, -1).reshape(batch, time, height, width, 3).to(depth.dtype)

        # The ring is centred on the subject, and stays put for the whole clip.
        weights = presence[..., None] / (presence.sum((1, 2, 3), keepdim=True)[..., None] + 1e-4)
        centre = (world * weights).sum((1, 2, 3), keepdim=True) * world.new_tensor([1, 0, 1])
        world = (world - centre).flatten(2, 3).flatten(0, 1)
        carried = (self.carried(frames) * presence[..., None]).flatten(2, 3).flatten(0, 1)

        rows, columns = min(height, _MAX_GRID), min(width, _MAX_GRID)
        down = _tents(world[..., 1], rows)
        across = _tents(ring_abscissae(world, self.cameras), columns)
        views = across.flatten(2).mT @ (down[..., None] * carried[:, :, None]).flatten(2)
        views = views.view(-1, columns, rows, _VIEW_CHANNELS) * (rows * columns / (height * width))
        views = F.relu(self.view_conv(views.movedim(-1, 1))).movedim(1, -1)
        ring = views.reshape(batch * time, self.cameras, -1, _VIEW_CHANNELS).transpose(1, 2)
        pooled = self.pool(ring.reshape(-1, 1, self.cameras, _VIEW_CHANNELS).movedim(-1, 1))
        pooled = pooled.view(batch * time, columns, rows, -1).transpose(1, 2)
        if (rows, columns) != (height, width):
            pooled = F.interpolate(pooled.movedim(-1, 1), (height, width), mode="bilinear").movedim(1, -1)
        return self._as_output(pooled.unflatten(0, (batch, time)).to(features.dtype), features)


def _centres(cells: int, like: Tensor) -> Tensor:
    return (2 * torch.arange(cells, device=like.device, dtype=like.dtype) + 1) / cells - 1


def _tents(positions: Tensor, cells: int) -> Tensor:
    """(...) from -1 to 1 -> (..., cells): each position's share in its two nearest cells."""
    return F.relu(1 - (positions[..., None] - _centres(cells, positions)).abs() * (cells / 2))
