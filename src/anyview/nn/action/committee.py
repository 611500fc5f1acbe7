"""A committee of pose networks. Each may train without some of the clips, which then test it."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anyview.nn.action.camera_projection import euler_rotation
from anyview.nn.action.motion import JOINTS, mirrored
from anyview.nn.action.pose import PoseNet

MEMBERS = 5
_BONES = list(range(3, 19)), [11, 12, 3, 4, 5, 6, 7, 8, 12, 11, 11, 12, 13, 14, 15, 16]
_POINTS = JOINTS + len(_BONES[0]) + 1
_DEPTH_WEIGHT = 0.6  # depth is guessed, where x and y are seen
_MAX_ELEVATION = math.radians(70)


def _unit_size(joints: Tensor) -> Tensor:
    size = (joints - joints.mean(2, keepdim=True)).square().sum(3).mean((1, 2), keepdim=True).sqrt()
    return (joints - joints.mean((1, 2), keepdim=True)) / (size[..., None] + 1e-9)


def _prepared(joints: Tensor) -> Tensor:
    return _unit_size(joints * joints.new_tensor([1, 1, _DEPTH_WEIGHT]))


def _points(joints: Tensor) -> Tensor:
    """The joints about their centre, the bones' directions, and the centre."""
    centre = joints.mean(2, keepdim=True)
    bones = F.normalize(joints[:, :, _BONES[0]] - joints[:, :, _BONES[1]], dim=3, eps=0.05)
    return torch.cat([joints - centre, bones / 2, centre], 2)


def augmented(joints: Tensor, mirror: bool) -> Tensor:
    """The action as if it were done with other vigour, by another build, and before another camera."""

    def uniform(*shape: int) -> Tensor:
        return torch.rand(len(joints), *shape, device=joints.device) * 2 - 1

    def rotated(points: Tensor, angles: Tensor, limits: tuple[float, float, float]) -> Tensor:
        return points @ euler_rotation(angles * angles.new_tensor(limits)).mT

    joints = _unit_size(torch.where(uniform(1, 1, 1) > 0, mirrored(joints), joints) if mirror else joints)
    rest = joints.mean(1, keepdim=True)
    joints = rest + (joints - rest) * torch.exp(0.25 * uniform(1, 1, 1))
    joints = rotated(_unit_size(joints), uniform(1, 3), (0, math.pi, 0))
    # From above, the pose network sees a foreshortened body, and often takes it for one that is upright.
    raised = rotated(joints, uniform(1, 3).clamp(min=0), (_MAX_ELEVATION, 0, 0))
    depth = torch.lerp(raised[..., 2:], joints[..., 2:], uniform(1, 1, 1).abs())
    depth = depth * torch.exp(0.4 * (uniform(1, 1, 1) - 0.3)) + 0.1 * torch.randn_like(depth[:, :1])
    joints = _prepared(torch.cat([raised[..., :2], depth], 3) * torch.exp(0.15 * uniform(1, 1, 3)))
    joints = rotated(joints, uniform(1, 3), (0.25, 0.4, 0.15))
    return joints + 0.04 * torch.randn_like(joints[:, :1]) + 0.02 * torch.randn_like(joints)


class Committee(nn.Module):
    def __init__(self, classes: int, cameras: int | None) -> None:
        super().__init__()
        self.members = nn.ModuleList(
            PoseNet(classes=classes, points=_POINTS, cameras=cameras) for _ in range(MEMBERS)
        )

    def member_logits(self, joints: Tensor, mirror: bool) -> Tensor:
        """(B, T, 19, 3) -> each member's logits, (members, B, classes)."""
        points = _points(_prepared(torch.cat([joints, mirrored(joints)]) if mirror else joints))
        return (
            torch.stack([member(points) for member in self.members]).unflatten(1, (-1, len(joints))).mean(1)
        )

    def forward(self, joints: Tensor, mirror: bool) -> Tensor:
        """In training, the batch holds each member's own clips in turn."""
        if not self.training:
            return self.member_logits(joints, mirror).mean(0)
        batches = _points(augmented(joints, mirror)).chunk(MEMBERS)
        return torch.cat([member(batch) for member, batch in zip(self.members, batches, strict=True)])
