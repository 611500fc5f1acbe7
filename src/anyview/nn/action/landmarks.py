"""From BlazePose's landmarks to the joints that the classifiers read.

Landmarks are (B, T, 33, 6) at 10 frames a second: x, y and z in metres from the hips, u and v in pixels of
a still camera, and the confidence that the joint is in view.
"""

import torch
from torch import Tensor

# The nose; then ears, shoulders, elbows, wrists, fingers, hips, knees, ankles and toes, each left then right.
_BODY = [0, 7, 8, *range(11, 17), 19, 20, *range(23, 29), 31, 32]
_LIMBS = [*range(11, 17), *range(23, 29)]
_HIPS = [23, 24]
_SCALE_RADIUS = 4  # frames either side, of the median filter


def _median_filtered(values: Tensor) -> Tensor:
    """Along T, of (B, T)."""
    frames = torch.arange(values.shape[1], device=values.device)
    near = frames[:, None] + torch.arange(-_SCALE_RADIUS, _SCALE_RADIUS + 1, device=values.device)
    return values[:, near.clamp(0, values.shape[1] - 1)].topk(_SCALE_RADIUS + 1).values[..., -1]


def moving_joints(landmarks: Tensor) -> Tensor:
    """Give (B, T, 19, 4): x, y and z in metres, with the hips' path across the image, and the confidence."""
    world, pixels = landmarks[..., :2], landmarks[..., 3:5] * landmarks.new_tensor([1, -1])
    hips = pixels[:, :, _HIPS].mean(2, keepdim=True)
    offsets = pixels - hips
    metres, extent = (points[:, :, _LIMBS].square().sum((2, 3)).sqrt() for points in (world, offsets))
    metres_per_pixel = _median_filtered(metres / (extent + 1e-6))[..., None, None]
    steps = hips - torch.cat([hips[:, :1], hips[:, :-1]], 1)
    # The network's two estimates of x and y err differently, so their mean is better than either.
    places = (world + metres_per_pixel * offsets) / 2 + (metres_per_pixel * steps).cumsum(1)
    return torch.cat([places, landmarks[..., 2:3], landmarks[..., 5:]], 3)[:, :, _BODY]


def joints_in_place(landmarks: Tensor, count: int) -> Tensor:
    """Give (B, count, 19, 3) at the middles of equal parts of the time. The hips only rise and fall."""
    joints, frames = moving_joints(landmarks)[..., :3], landmarks.shape[1]
    joints = joints - joints[:, :, 11:13].mean(2, keepdim=True) * joints.new_tensor([1, 0, 0])
    positions = ((torch.arange(count, device=joints.device) + 0.5) * frames / count - 0.5).clamp(min=0)
    before = positions.long()
    first, second = joints[:, before], joints[:, (before + 1).clamp(max=frames - 1)]
    return first + (positions - before)[:, None, None] * (second - first)
