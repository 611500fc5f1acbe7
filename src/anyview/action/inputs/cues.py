"""What the network is shown of a clip: (B, T, H, W, 3) uint8 -> (B, C, T, H, W)."""

import torch
from torch import Tensor
from torch.nn import functional as F

_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)
_NOISE_FLOOR = 0.003


def colour_cues(frames: Tensor) -> Tensor:
    pixels = frames / 255
    return ((pixels - pixels.new_tensor(_IMAGENET_MEAN)) / pixels.new_tensor(_IMAGENET_STD)).movedim(-1, 1)


def motion_cues(frames: Tensor) -> Tensor:
    """Change to the next frame, difference from the clip's mean, and edges.

    All are magnitudes at a common contrast, so they say little of the room, the clothes or the light.
    """
    pixels = frames.permute(0, 4, 1, 2, 3).contiguous() / 255
    change = pixels.diff(dim=2).abs().mean(1)
    change = torch.cat([change, change[:, -1:]], 1)
    foreground = (pixels - pixels.mean(2, keepdim=True)).abs().mean(1)
    edges = F.pad(pixels.diff(dim=4).abs().mean(1), (0, 1)) + F.pad(
        pixels.diff(dim=3).abs().mean(1), (0, 0, 0, 1)
    )
    cues = torch.stack([change, foreground, edges], 1)
    return torch.log1p(cues / (cues.square().mean((2, 3, 4), keepdim=True).sqrt() + _NOISE_FLOOR))
