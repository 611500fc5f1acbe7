"""gift-polar's convolutions in 8-bit integers, on oneDNN: several times faster on an x86 processor.

The only file that calls torch's private operators. Without them, `GIFT.layers` runs in float32.
"""

import platform
from typing import Any, NamedTuple

import torch
from torch import Tensor

from anyview.nn.group import close_circle
from anyview.nn.sampling.logpolar import ANGLES, RINGS

_INPUT_STEP = 1 / 32  # standardised patches: 4 standard deviations either way
_USUAL_BATCH = 512
_SPREADS = 5.0  # of an activation's standard deviations, that 8 bits must span
_WEIGHT_LEVELS = 63  # without VNNI, AVX2 adds pairs of products in 16 bits, which 127 would overflow


def has_onednn() -> bool:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and hasattr(torch.ops.onednn, "qconv_pointwise")


class _Layer(NamedTuple):
    weights: Tensor
    scales: Tensor
    bias: Tensor
    stride: list[int]
    overlap: int


class QuantisedLayers:
    """Stands in for `GIFT.layers`. Batch norm tells each channel's range, so no sample data is needed."""

    def __init__(self, blocks: list[Any]) -> None:
        self._layers = []
        step, zero, rings, rotations = torch.tensor([_INPUT_STEP]), 128, RINGS, ANGLES
        for convolution, norm, *activation in blocks:
            gain = norm.weight.detach() / (norm.running_var + norm.eps).sqrt()
            weights = convolution.weight.detach() * gain[:, None, None, None] * step[:, None, None]
            bias = norm.bias.detach() - gain * norm.running_mean
            highest = (norm.bias + _SPREADS * norm.weight.abs()).detach().clamp(min=1e-3)
            step = highest / 255 if activation else torch.ones_like(bias)
            scales = weights.abs().amax((1, 2, 3)).clamp(min=1e-12) / _WEIGHT_LEVELS
            whole = (weights / scales[:, None, None, None]).round()
            bias, scales = (bias - zero * scales * whole.sum((1, 2, 3))) / step, scales / step
            stride, kernel = list(convolution.stride), convolution.kernel_size
            overlap = kernel[1] - stride[1]
            # Packed for another shape, the weights would be rearranged in every call.
            shape = [_USUAL_BATCH, convolution.in_channels, rings, rotations + overlap]
            packed = torch.ops.onednn.qconv_prepack(
                whole.to(torch.int8).contiguous(), scales, 1.0, 0, stride, [0, 0], [1, 1], 1, shape
            )
            self._layers.append(_Layer(packed, scales, bias, stride, overlap))
            zero, rings, rotations = 0, (rings - kernel[0]) // stride[0] + 1, rotations // stride[1]

    def __call__(self, patches: Tensor) -> Tensor:
        values = patches.mul_(1 / _INPUT_STEP).add_(128.5).clamp_(0, 255).to(torch.int32).to(torch.uint8)
        for layer in self._layers:
            is_last = layer is self._layers[-1]
            zeros = torch.zeros(len(layer.bias), dtype=torch.long)
            values = torch.ops.onednn.qconv_pointwise(
                *(close_circle(values, layer.overlap), 1.0, 0),
                *(layer.weights, layer.scales, zeros, layer.bias, layer.stride, [0, 0], [1, 1], 1),
                *(1.0, 0, torch.float32 if is_last else None, "none" if is_last else "relu", [], ""),
            )
        return values
