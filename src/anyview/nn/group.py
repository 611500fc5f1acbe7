"""Layers on group features: tensors of shape (N, channels, scales, rotations).

Rotating or enlarging a picture only shifts its group feature. The rotations close into a circle; the
scales do not.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def close_circle(group: Tensor, overlap: int) -> Tensor:
    """`overlap` more rotations, wrapped round. Channels-last, where CPU convolutions are fastest."""
    middle, before = group.permute(0, 2, 3, 1), overlap // 2
    last, first = middle[:, :, middle.shape[2] - before :], middle[:, :, : overlap - before]
    return torch.cat([last, middle, first], dim=2).permute(0, 3, 1, 2)


class GroupConv(nn.Conv2d):
    """Convolution over scales and rotations, circular in the rotations.

    (N, C, S, T) -> (N, C', S', T / stride). `kernel_size` and `stride` are (scales, rotations). Shifting
    the input by one stride shifts the output by one step. The scale axis shrinks, unless
    `scale_padding` adds zeros at its ends, where the shift property then holds only approximately.
    Rotations that do not close into a circle (`circular=False`) are padded with zeros too.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | tuple[int, int] = 3,
        *,
        stride: int | tuple[int, int] = 1,
        scale_padding: int = 0,
        bias: bool = True,
        circular: bool = True,
    ) -> None:
        super().__init__(in_channels, out_channels, kernel_size, stride, (scale_padding, 0), bias=bias)
        self.circular = circular

    def forward(self, input: Tensor) -> Tensor:
        rotations = input.shape[-1]
        overlap = max(self.kernel_size[1] - self.stride[1], 0)
        if rotations % self.stride[1] or (self.circular and rotations < overlap):
            raise ValueError(
                f"{rotations} rotations do not suit kernel {self.kernel_size} and stride {self.stride}"
            )
        if self.circular:
            return super().forward(close_circle(input, overlap))
        return super().forward(F.pad(input, (overlap // 2, overlap - overlap // 2)))


class BilinearPool(nn.Module):
    """d_ij = sum over g of alpha_i(g) beta_j(g), which no common shift of the group changes.

    (N, A, S, T) and (N, B, S, T) -> (N, A * B), unit length.
    """

    def forward(self, alpha: Tensor, beta: Tensor) -> Tensor:
        return F.normalize((alpha.flatten(2) @ beta.flatten(2).mT).flatten(1), dim=1)
