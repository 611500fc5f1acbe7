"""An encoder of a person's movement that does not depend on the camera's bearing."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anyview.nn.action.camera_ring import ring_abscissae
from anyview.nn.action.landmarks import moving_joints

JOINTS = 19
FEATURES = 512
EVERYDAY_MOVEMENTS = 2048
# The joints are the nose, and then pairs of left and right: ears, shoulders, elbows, wrists, fingers, hips,
# knees, ankles and toes.
OTHER_SIDE = [0, *(joint + (1 if joint % 2 else -1) for joint in range(1, JOINTS))]
_HIPS = [11, 12]
# The limbs, the trunk's sides, and the lines across the shoulders and the hips.
_BONE_ENDS = [5, 6, 7, 8, 13, 14, 15, 16, 3, 4, 3, 11]
_BONE_STARTS = [3, 4, 5, 6, 11, 12, 13, 14, 11, 12, 4, 12]
_POINTS = JOINTS + len(_BONE_ENDS)
_DEPTH_WEIGHT = 0.7  # depth is guessed, where x and y are seen
_CAMERAS = 8
_VIEW_WIDTH = 96
_WIDTH = FEATURES // 2
_VELOCITY_GAIN = 2.0


def mirrored(joints: Tensor) -> Tensor:
    """The mirror image of joints (B, T, 19, C), whose first channel is x."""
    swapped = joints[:, :, OTHER_SIDE]
    return torch.cat([-swapped[..., :1], swapped[..., 1:]], 3)


def _neighbours(steps: Tensor, dilation: int) -> Tensor:
    """Put each step of (B, T, C) beside the one before and the one after. The ends repeat."""
    index = torch.arange(steps.shape[1], device=steps.device)
    before, after = (index - dilation).clamp(min=0), (index + dilation).clamp(max=steps.shape[1] - 1)
    return torch.cat([steps.index_select(1, before), steps, steps.index_select(1, after)], 2)


class MotionEncoder(nn.Module):
    """Projects joints into a ring of cameras, pools each moment over the ring, and then pools over time.

    It takes joints (B, T, 19, 4) at 10 frames a second, for any T from 2: x, y and z, with y up and z
    towards the camera, and whether the joint is in view, from 0 to 1.
    """

    def __init__(self) -> None:
        super().__init__()
        # A camera sees only its own x. They all see the same y, so its weights are applied once.
        self.across = nn.Linear(2 * (_POINTS + 1), _VIEW_WIDTH, bias=False)
        self.upright = nn.Linear(2 * (_POINTS + 1) + JOINTS, _VIEW_WIDTH)
        self.ring = nn.Linear(2 * _VIEW_WIDTH, _VIEW_WIDTH)
        self.pooled = nn.Linear(2 * _VIEW_WIDTH, _WIDTH)
        self.norms = nn.ModuleList(nn.LayerNorm(_WIDTH) for _ in range(3))
        self.temporal = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH) for _ in range(3))
        self.summary = nn.Sequential(nn.LayerNorm(FEATURES), nn.Linear(FEATURES, FEATURES), nn.GELU())

    @staticmethod
    def _points(joints: Tensor, second: Tensor) -> Tensor:
        """Pairs of frames (B, T / 2, 2 P, 3): the joints and the bones' directions, and their change."""
        places = joints[..., :3] * joints.new_tensor([1, 1, _DEPTH_WEIGHT])
        bones = places[:, :, _BONE_ENDS] - places[:, :, _BONE_STARTS]
        lengths = bones.norm(dim=3, keepdim=True)
        size = 2 * lengths.mean((1, 2), keepdim=True) + 1e-6
        hips = places[:, :, _HIPS].mean(2, keepdim=True) / size
        shape = torch.cat([places / size - hips, bones / (lengths + 0.05 * size)], 2)
        # Of the hips' place, only their height against its mean says something of the action.
        height = (hips - hips.mean(1, keepdim=True)) * joints.new_tensor([0, 1, 0])
        state, moving = torch.cat([shape, height.clamp(-1.5, 1.5)], 2), torch.cat([shape, hips], 2)
        change = (_VELOCITY_GAIN * (moving[:, second] - moving[:, second - 1])).clamp(-1.5, 1.5)
        return torch.cat([(state[:, second] + state[:, second - 1]) / 2, change], 2)

    def forward(self, joints: Tensor) -> Tensor:
        """Give the features (B, 512)."""
        second = torch.arange(1, joints.shape[1], 2, device=joints.device)  # of each pair of frames
        points, in_view = self._points(joints, second), joints[..., 3][:, second]
        views = self.across(ring_abscissae(points, _CAMERAS).transpose(2, 3))
        views = F.gelu(views + self.upright(torch.cat([points[..., 1], in_view - 1], 2))[:, :, None])
        # A group convolution over each camera and the one that stands a quarter of the ring from it.
        views = views + F.gelu(self.ring(torch.cat([views, views.roll(_CAMERAS // 4, 2)], 3)))
        steps = self.pooled(torch.cat([views.mean(2), views.amax(2)], 2))
        for level, (norm, temporal) in enumerate(zip(self.norms, self.temporal, strict=True)):
            steps = steps + F.gelu(temporal(_neighbours(norm(steps), 2**level)))
        return self.summary(torch.cat([steps.mean(1), steps.amax(1)], 1))


class MotionEmbedding(nn.Module):
    """The pretrained encoder, with a sample of everyday movement against which others are measured."""

    centre: Tensor  # the mean features of everyday movement
    everyday: Tensor  # the sample's embeddings

    def __init__(self) -> None:
        super().__init__()
        self.encoder = MotionEncoder().requires_grad_(False)
        self.register_buffer("centre", torch.zeros(FEATURES))
        self.register_buffer("everyday", torch.zeros(EVERYDAY_MOVEMENTS, FEATURES))

    def features(self, joints: Tensor, mirror: bool) -> Tensor:
        """With `mirror`, a movement and its mirror image get the same features."""
        return (self.encoder(joints) + self.encoder(mirrored(joints))) / 2 if mirror else self.encoder(joints)

    def forward(self, landmarks: Tensor, mirror: bool) -> Tensor:
        """Convert landmarks (B, T, 33, 6) to embeddings (B, 512) of unit length."""
        return F.normalize(self.features(moving_joints(landmarks), mirror) - self.centre, dim=1)
