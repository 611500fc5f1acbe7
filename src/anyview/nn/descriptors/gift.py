"""The shipped descriptor: GIFT computed on log-polar patches."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anyview.nn.descriptors.protocol import Descriptor
from anyview.nn.group import BilinearPool, GroupConv
from anyview.nn.sampling.inputs import checked_grey
from anyview.nn.sampling.logpolar import log_polar_patches
from anyview.nn.sampling.pyramid import Pyramid
from anyview.weights.patch_layout import (
    BARE_RINGS,
    BARE_SCALE,
    HEAD_CHANNELS,
    PATCH_VARIANCE_FLOOR,
    RING_VARIANCE_FLOOR,
    RINGS,
)

_CHUNK = 512  # patches a pass: activations stay in the CPU's cache


def _block(inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int]) -> nn.Sequential:
    return nn.Sequential(
        GroupConv(inputs, outputs, kernel, stride=stride, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def _standardise(patches: Tensor) -> Tensor:
    """Two channels: contrast set over the whole patch, and ring by ring.

    The second keeps the centre legible when something bright or dark lies further out.
    """
    patches = patches[:, 0]
    centred = patches - patches.mean((1, 2), keepdim=True)
    whole = centred * (centred.square().mean((1, 2), keepdim=True) + PATCH_VARIANCE_FLOOR).rsqrt()
    ring = whole - whole.mean(2, keepdim=True)
    ring = ring * (ring.square().mean(2, keepdim=True) + RING_VARIANCE_FLOOR).rsqrt()
    return torch.stack([whole, ring], dim=3).permute(0, 3, 1, 2)


class GIFT(Descriptor):
    """The shipped architecture: group convolutions on log-polar patches, then bilinear pooling.

    Its descriptors do not change when the image rotates. It takes no arguments, and starts with random
    weights; `anyview.load_model()` gives the trained ones.

    Examples:
        >>> gift = anyview.nn.GIFT()
        >>> descriptors = gift(torch.rand(2, 1, 96, 128), 95 * torch.rand(2, 10, 2))
    """

    architecture = "gift-polar"

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            _block(2, 24, (4, 4), (2, 2)),
            _block(24, 32, (3, 3), (1, 1)),
            _block(32, 64, (3, 3), (1, 2)),
            _block(64, 96, (2, 3), (1, 1)),
        )
        self.heads = nn.Sequential(
            GroupConv(96, sum(HEAD_CHANNELS), (1, 3), bias=False), nn.BatchNorm2d(sum(HEAD_CHANNELS))
        )
        self.pool = BilinearPool()

    def forward(self, images: Tensor, points: Tensor, scales: Tensor | None = None) -> Tensor:
        """Describe points.

        Args:
            images: (B, 3 or 1, H, W), from 0 to 1.
            points: (B, N, 2) as (x, y), with the centre of the top-left pixel at (0, 0).
            scales: (B, N) blob scales (sigma) in pixels, or (B, N, 2, 2) affine frames. Without them, the
                descriptor pools over a range of scales.

        Returns:
            (B, N, 128) descriptors of unit length.
        """
        images = checked_grey(images, points)
        if scales is not None and scales.ndim == 2:
            scales = scales[..., None, None].to(images) * torch.eye(2).to(images)
        batch = zip(
            images, points.to(images), [None] * len(images) if scales is None else scales, strict=True
        )
        return torch.stack([self.describe(Pyramid(image[0]), xy, frames)[0] for image, xy, frames in batch])

    def traceable(self, image: Tensor, points: Tensor, scales: Tensor | None = None) -> Tensor:
        assert scales is not None
        return self.encode(log_polar_patches(Pyramid(image), points, scales[:, None, None] * torch.eye(2)))[0]

    def describe(self, pyramid: Pyramid, points: Tensor, frames: Tensor | None) -> tuple[Tensor, Tensor]:
        """Internal: `encode` at points (N, 2), seen through frames (N, 2, 2)."""
        rings = BARE_RINGS if frames is None else RINGS
        if frames is None:
            frames = BARE_SCALE * torch.eye(2).to(points).expand(len(points), 2, 2)
        chunks = zip(points.split(_CHUNK), frames.split(_CHUNK), strict=True)
        encoded = (self.encode(log_polar_patches(pyramid, xy, frame, rings)) for xy, frame in chunks)
        descriptors, groups = zip(*encoded, strict=True)
        return torch.cat(descriptors), torch.cat(groups)

    def encode(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Internal: (N, 1, rings, 32) -> descriptor (N, 128) and group feature (N, 24, scales, 8)."""
        alpha, beta, group = self.heads(self.trunk(_standardise(patches))).split(HEAD_CHANNELS, dim=1)
        group = group.contiguous()
        return self.pool(alpha, beta), F.normalize(group.flatten(1), dim=1).view_as(group)
