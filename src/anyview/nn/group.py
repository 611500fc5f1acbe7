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

    It takes (N, C, scales, rotations), and gives (N, C', scales', rotations / stride). Shifting the input by
    one stride shifts the output by one step.

    Args:
        in_channels: C.
        out_channels: C'.
        kernel_size: Its extent over (scales, rotations).
        stride: Its step over (scales, rotations).
        scale_padding: Zeros at each end of the scale axis, where the shift property then holds only
            approximately. Without them that axis shrinks.
        bias: Whether to add a learned bias.
        circular: Whether the rotations close into a circle. If not, they are padded with zeros.

    Examples:
        >>> features = anyview.nn.GroupConv(32, 8)(torch.rand(10, 32, 5, 8))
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
        self.scale_padding, self.circular = scale_padding, circular

    def forward(self, input: Tensor) -> Tensor:
        rotations = input.shape[-1]
        overlap = max(self.kernel_size[1] - self.stride[1], 0)
        if rotations % self.stride[1] or (self.circular and rotations < overlap):
            raise ValueError(
                f"{rotations} rotations do not suit kernel {self.kernel_size} and stride {self.stride}"
            )
        if self.circular:
            return super().forward(close_circle(input, overlap))
        if overlap % 2:
            input = F.pad(input, (0, 1))
        return F.conv2d(input, self.weight, self.bias, self.stride, (self.scale_padding, overlap // 2))


class BilinearPool(nn.Module):
    """Bilinear pooling: d_ij = sum over g of alpha_i(g) beta_j(g), which no shift of the group changes.

    It has no weights. It takes alpha (N, A, scales, rotations) and beta (N, B, scales, rotations), and gives
    (N, A * B) descriptors of unit length.

    Examples:
        >>> descriptors = anyview.nn.BilinearPool()(torch.rand(10, 8, 3, 8), torch.rand(10, 16, 3, 8))
    """

    def forward(self, alpha: Tensor, beta: Tensor) -> Tensor:
        return F.normalize((alpha.flatten(2) @ beta.flatten(2).mT).flatten(1), dim=1)
