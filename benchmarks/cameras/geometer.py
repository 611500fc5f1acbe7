"""Ours: a supervised regressor of 3-D points and camera rotation, frozen while the classifier trains."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cameras.network import Geometry, Variant, build

_HIDDEN = 96
_POINT_WEIGHT = 4.0


class Geometer(nn.Module):
    """It has its own copy of the blocks before the layer, so that labels cannot undo what it was taught.

    Unlike the published head, it averages over the figure alone, and regresses the camera's matrix itself,
    since Euler angles jump behind the figure.
    """

    def __init__(self) -> None:
        super().__init__()
        self.trunk = build(Variant(), 1)
        self.hidden = nn.Sequential(
            nn.Conv2d(self.trunk.view.head_conv.in_channels, _HIDDEN, 3, padding=1),
            nn.BatchNorm2d(_HIDDEN),
            nn.ReLU(),
        )
        self.points = nn.Linear(_HIDDEN, 4)
        self.camera = nn.Sequential(
            nn.BatchNorm1d(_HIDDEN), nn.Linear(_HIDDEN, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 9)
        )

    def forward(self, cues: Tensor) -> Geometry:
        """The camera's matrix is only near a rotation."""
        features = self.trunk.through_block(cues, self.trunk.after_block).movedim(1, 2)
        hidden = self.hidden(features.flatten(0, 1)).movedim(1, -1).unflatten(0, features.shape[:2])
        offsets, presence = self.points(hidden).split([3, 1], 4)
        centres = (2 * torch.arange(hidden.shape[2]) + 1) / hidden.shape[2] - 1
        cells = F.pad(torch.stack(torch.meshgrid(centres, centres, indexing="xy"), 2), (0, 1))
        weights = presence.detach().relu() + 1e-3
        pooled = (weights * hidden).sum((1, 2, 3)) / weights.sum((1, 2, 3))
        return Geometry(cells + offsets, presence[..., 0], self.camera(pooled).view(-1, 3, 3))

    def loss(self, cues: Tensor, truth: Geometry) -> Tensor:
        estimate = self(cues)
        truth = truth.pooled(estimate.points)
        distances = (estimate.points - truth.points).norm(dim=4)
        return (
            _POINT_WEIGHT * (distances * truth.presence).sum() / truth.presence.sum()
            + _POINT_WEIGHT * (estimate.presence - truth.presence).abs().mean()
            + (estimate.rotation - truth.rotation).square().sum((1, 2)).mean()
        )

    @torch.no_grad()
    def estimate(self, cues: Tensor) -> Geometry:
        points, presence, matrices = self(cues)
        return Geometry(points, presence.relu(), nearest_rotation(matrices))


def nearest_rotation(matrices: Tensor) -> Tensor:
    left, _, right = torch.linalg.svd(matrices)
    left[..., 2] *= torch.linalg.det(left @ right)[:, None]
    return left @ right
