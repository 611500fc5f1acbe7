"""Classifying sequences of true 3-D joints through the ring of cameras."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anyview.nn.action.camera_ring import RingPool, ring_views

_WIDTH = 96
_FACTORS = (16, 32)


def level(joints: Tensor, people: int = 1) -> Tensor:
    """(B, T, J, 3), y roughly vertical -> centred, of unit size, with the body's long axis along y.

    The axis comes from the joints alone, so a camera's tilt drops out with no knowledge of the skeleton.
    """
    bodies = joints.unflatten(2, (people, -1))
    poses = (bodies - bodies.mean(3, keepdim=True)).flatten(1, 3)
    spread = poses.mT @ poses / poses.shape[1]
    size = spread.diagonal(dim1=1, dim2=2).sum(1).sqrt() + 1e-9
    up = joints.new_tensor([0, 1, 0]).expand(len(joints), 3)
    # Two steps of power iteration: they reach an upright body's axis, and leave one that lies down lying.
    for _ in range(2):
        up = F.normalize((spread @ up[..., None])[..., 0] / size[:, None] ** 2 + 1e-3 * up, dim=1)
    # The least rotation that takes `up` to y, as two reflections. It commutes with rotations about y.
    normal = F.normalize(up + up.new_tensor([0, 1, 0]), dim=1)[:, None, None]
    centred = (joints - joints.mean((1, 2), keepdim=True)) / size[:, None, None, None]
    return (centred - 2 * (centred * normal).sum(-1, keepdim=True) * normal) * joints.new_tensor([1, -1, 1])


def _temporal(inputs: int, stride: int) -> list[nn.Module]:
    return [
        nn.Conv1d(inputs, _WIDTH, 3, stride, 1, bias=False),
        nn.BatchNorm1d(_WIDTH),
        nn.ReLU(inplace=True),
    ]


class SkeletonNet(nn.Module):
    """Levelled (B, T, J, 3) -> (B, classes). With `cameras` None it reads the coordinates as they are."""

    def __init__(self, *, classes: int, joints: int, cameras: int | None) -> None:
        super().__init__()
        self.cameras = cameras
        inputs = 2 * (joints + 1) * (3 if cameras is None else 2)
        self.per_view = nn.Sequential(
            nn.BatchNorm1d(inputs), *_temporal(inputs, 1), *_temporal(_WIDTH, 2), *_temporal(_WIDTH, 2)
        )
        self.pool = None if cameras is None else RingPool(2 * _WIDTH, cameras, _FACTORS)
        pooled = 2 * _WIDTH if cameras is None else _FACTORS[0] * _FACTORS[1]
        self.classifier = nn.Sequential(nn.BatchNorm1d(pooled), nn.Dropout(0.3), nn.Linear(pooled, classes))

    def forward(self, joints: Tensor) -> tuple[Tensor, None]:
        centre = joints.mean(2, keepdim=True)
        points = torch.cat([joints - centre, centre], 2)
        if self.cameras is None:
            views = points.flatten(2).mT
        else:
            views = ring_views(points, self.cameras).permute(0, 3, 2, 1).flatten(0, 1)
        features = self.per_view(torch.cat([views, views.diff(dim=2, prepend=views[..., :1])], 1))
        features = torch.cat([features.mean(2), features.amax(2)], 1)
        if self.pool is not None:
            features = self.pool(features.unflatten(0, (len(joints), -1)).mT[:, :, None])
        return self.classifier(features), None
