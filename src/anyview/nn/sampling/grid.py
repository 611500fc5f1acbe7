"""The grid of rotations and scales over which the dense descriptors warp a picture."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

_MAX_SCALES, _MAX_ROTATIONS = 8, 32
_FIXED_POINT = 4096  # sizes are worked out in whole numbers, so that ONNX can follow for any picture
_MARGIN = 4  # pixels, so that the smallest copy has a variance; even, so that upright copies stay sharp


@dataclass(frozen=True)
class Grid:
    """`scales` halvings by `turns` angles: from -90 to 90 degrees, or round the full circle."""

    scales: int = 5
    turns: int = 5  # rotations; model files hold this name
    full_circle: bool = False

    def __post_init__(self) -> None:
        fewest = 2 if self.full_circle else 1
        if self.scales not in range(1, _MAX_SCALES + 1) or self.turns not in range(
            fewest, _MAX_ROTATIONS + 1
        ):
            raise ValueError(
                f"a grid has 1 to {_MAX_SCALES} scales and {fewest} to {_MAX_ROTATIONS} rotations, "
                f"not {self.scales} and {self.turns}"
            )

    @property
    def rotation_step(self) -> float:
        return 2 * math.pi / self.turns if self.full_circle else math.pi / max(self.turns - 1, 1)

    @property
    def angles(self) -> list[float]:
        """Radians, anticlockwise on screen, by which the copies are rotated."""
        middle = 0 if self.full_circle else (self.turns - 1) / 2
        return [(index - middle) * self.rotation_step for index in range(self.turns)]


def halved(images: Tensor) -> Tensor:
    """(B, C, H, W) at half the size, rounded up, between the same outer edges."""
    size = (images.shape[2] + 1) // 2, (images.shape[3] + 1) // 2
    return F.interpolate(images, size, mode="bilinear", antialias=True)


def extent(images: Tensor) -> Tensor:
    """(2,) width and height."""
    return torch.stack([images.new_full((), images.shape[3]), images.new_full((), images.shape[2])])


def rotated(images: Tensor, angle: float) -> tuple[Tensor, Tensor]:
    """The pictures rotated about their centre, on a canvas that holds them, filled out by mirroring.

    Also the (2, 2) map M with `place @ M` on the canvas, for places from -1 to 1 between outer edges.
    """
    cos, sin = round(math.cos(angle), 9), round(math.sin(angle), 9)
    along, across = round(abs(cos) * _FIXED_POINT), round(abs(sin) * _FIXED_POINT)
    height, width = images.shape[2:]
    columns = (width * along + height * across) // _FIXED_POINT + _MARGIN
    rows = (width * across + height * along) // _FIXED_POINT + _MARGIN
    x = torch.arange(columns, device=images.device).to(images.dtype)
    y = torch.arange(rows, device=images.device).to(images.dtype)
    x, y = (x - x[-1] / 2)[None], (y - y[-1] / 2)[:, None]
    source = torch.stack([cos * x - sin * y, sin * x + cos * y], dim=2) * (2 / extent(images))
    canvas = F.grid_sample(
        images, source.expand(images.shape[0], -1, -1, -1), padding_mode="reflection", align_corners=False
    )
    rotation = images.new_tensor([[cos, -sin], [sin, cos]])
    return canvas, extent(images)[:, None] * rotation / extent(canvas)
