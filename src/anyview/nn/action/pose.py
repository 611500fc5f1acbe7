"""Classifying joints that were estimated from video, through the ring of cameras."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anyview.nn.action.camera_ring import RingPool, ring_views

FRAME_MULTIPLE = 4
_WIDTH = 64
_FACTORS = (16, 32)


class _Temporal(nn.Module):
    """A convolution along (B, T, C), as one product: on a CPU, Conv1d is far slower at this size."""

    def __init__(self, inputs: int, span: int, stride: int) -> None:
        super().__init__()
        self.span, self.stride = span, stride
        self.linear, self.norm = nn.Linear(span * inputs, _WIDTH, bias=False), nn.BatchNorm1d(_WIDTH)

    def forward(self, steps: Tensor) -> Tensor:
        if self.span == self.stride:
            windows = steps.reshape(len(steps), -1, self.span * steps.shape[2])
        else:
            padded = F.pad(steps, (0, 0, self.span // 2, self.span // 2))
            windows = torch.cat([padded[:, i : i + steps.shape[1]] for i in range(self.span)], 2)
        return F.relu(self.norm(self.linear(windows).flatten(0, 1))).unflatten(0, (len(steps), -1))


class PoseNet(nn.Module):
    """(B, T, points, 3) -> (B, classes). With `cameras` None it reads the coordinates as they are."""

    def __init__(self, *, classes: int, points: int, cameras: int | None) -> None:
        super().__init__()
        self.cameras = cameras
        inputs = points * (3 if cameras is None else 2)
        self.norm, self.short = nn.BatchNorm1d(inputs), _Temporal(inputs, 2, 2)
        self.long = nn.Sequential(_Temporal(_WIDTH, 2, 2), _Temporal(_WIDTH, 3, 1))
        self.pool = None if cameras is None else RingPool(4 * _WIDTH, cameras, _FACTORS)
        pooled = 4 * _WIDTH if cameras is None else _FACTORS[0] * _FACTORS[1]
        self.classifier = nn.Sequential(nn.BatchNorm1d(pooled), nn.Dropout(0.3), nn.Linear(pooled, classes))

    def describe(self, points: Tensor) -> Tensor:
        """(B, D). With the ring, it does not depend on the bearing."""
        if self.cameras is None:
            views = points.flatten(2)
        else:
            views = ring_views(points, self.cameras).permute(0, 3, 1, 2).flatten(0, 1)
        short = self.short(self.norm(views.flatten(0, 1)).view(views.shape))
        long = self.long(short)
        features = torch.cat([short.mean(1), short.amax(1), long.mean(1), long.amax(1)], 1)
        return (
            features
            if self.pool is None
            else self.pool(features.unflatten(0, (len(points), -1)).mT[:, :, None])
        )

    def forward(self, points: Tensor) -> Tensor:
        return self.classifier(self.describe(points))
