"""A committee of pose networks. Each trains without some of the clips, so every clip is held out by one."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anyview.nn.action.camera_projection import euler_rotation
from anyview.nn.action.pose import PoseNet
from anyview.nn.action.skeleton import level

MEMBERS = 5
# In the order of `people.samples.BODY`.
_OTHER_SIDE = [0, *(joint + (1 if joint % 2 else -1) for joint in range(1, 19))]
_BONES = list(range(3, 19)), [11, 12, 3, 4, 5, 6, 7, 8, 12, 11, 11, 12, 13, 14, 15, 16]
_POINTS = len(_OTHER_SIDE) + len(_BONES[0]) + 1
_DEPTH_WEIGHT = 0.6  # depth is guessed, where x and y are seen
_RIDGE_FRAMES = 12
_RIDGE_PENALTY = 0.3  # for each coordinate
_MAX_ELEVATION = math.radians(70)


def _mirrored(joints: Tensor) -> Tensor:
    return joints[:, :, _OTHER_SIDE] * joints.new_tensor([-1, 1, 1])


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


def _ridge_features(joints: Tensor) -> Tensor:
    """The features (B, D) are a constant, and the standardised coordinates at a few times."""
    centred = (joints - joints.mean((1, 2), keepdim=True)).flatten(2).mT
    rows = F.adaptive_avg_pool1d(centred, _RIDGE_FRAMES).flatten(1)
    return F.pad(rows / (rows.std(1, keepdim=True) + 1e-9), (1, 0), value=1)


def _augmented(joints: Tensor, mirror: bool) -> Tensor:
    """The action as if it were done with other vigour, by another build, and before another camera."""

    def uniform(*shape: int) -> Tensor:
        return torch.rand(len(joints), *shape, device=joints.device) * 2 - 1

    def rotated(points: Tensor, angles: Tensor, limits: tuple[float, float, float]) -> Tensor:
        return points @ euler_rotation(angles * angles.new_tensor(limits)).mT

    joints = _unit_size(torch.where(uniform(1, 1, 1) > 0, _mirrored(joints), joints) if mirror else joints)
    rest = joints.mean(1, keepdim=True)
    joints = rotated(
        level(rest + (joints - rest) * torch.exp(0.25 * uniform(1, 1, 1))), uniform(1, 3), (0, math.pi, 0)
    )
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
        self.witnesses: Tensor  # each member's ridge coefficients, by the name that stored models have
        self.register_buffer(
            "witnesses", torch.zeros(MEMBERS, 3 * len(_OTHER_SIDE) * _RIDGE_FRAMES + 1, classes)
        )

    def fit_ridge(self, joints: Tensor, truth: Tensor, weights: Tensor) -> None:
        """Fit a weighted ridge regression for each member, to detect actions that were not taught.

        A network is sure of anything, and a linear fit is not: where it scores the network's label low, the
        action was seldom taught. `weights` is (members, N).
        """
        rows = _ridge_features(joints).double()
        penalty = _RIDGE_PENALTY * rows.shape[1] * torch.diag((torch.arange(rows.shape[1]) > 0).double())
        for coefficients, own in zip(self.witnesses, weights, strict=True):
            weighted = rows.T * own * own.count_nonzero()
            coefficients.copy_(torch.linalg.solve(weighted @ rows + penalty, weighted @ truth.double()))

    def ridge_scores(self, joints: Tensor) -> Tensor:
        """Each member's ridge scores (members, B, classes), from about 0 to 1."""
        return _ridge_features(joints) @ self.witnesses

    def member_logits(self, joints: Tensor, mirror: bool) -> Tensor:
        """(B, T, 19, 3) -> each member's logits, (members, B, classes)."""
        points = _points(_prepared(torch.cat([joints, _mirrored(joints)]) if mirror else joints))
        return (
            torch.stack([member(points) for member in self.members]).unflatten(1, (-1, len(joints))).mean(1)
        )

    def describe(self, joints: Tensor) -> Tensor:
        """An embedding (B, D) of unit length."""
        points = _points(_prepared(joints))
        parts = [member.classifier[0](member.describe(points)) for member in self.members]  # type: ignore[operator, index]
        return F.normalize(torch.cat(parts, 1), dim=1)

    def forward(self, joints: Tensor, mirror: bool) -> Tensor:
        """In training, the batch holds each member's own clips in turn."""
        if not self.training:
            return self.member_logits(joints, mirror).mean(0)
        batches = _points(_augmented(joints, mirror)).chunk(MEMBERS)
        return torch.cat([member(batch) for member, batch in zip(self.members, batches, strict=True)])
