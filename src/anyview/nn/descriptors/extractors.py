"""Plain convolutional networks from a grey picture to a map of 32 features."""

from torch import Tensor, nn
from torch.nn import functional as F

CHANNELS = 32


class _InstanceNorm(nn.Module):
    """torch's own is quicker, but loses the fourth digit on a large image, so it serves training only."""

    def forward(self, maps: Tensor) -> Tensor:
        if self.training and len(maps) == 1:  # for one image, batch norm is the same thing and the quickest
            return F.batch_norm(maps, None, None, training=True)
        pixels = maps.permute(0, 2, 3, 1)  # as they lie in memory, which makes this nine times as quick
        centred = pixels - pixels.mean(2, keepdim=True).mean(1, keepdim=True)
        variances = centred.square().mean(2, keepdim=True).mean(1, keepdim=True)
        return (centred * (variances + 1e-5).rsqrt()).permute(0, 3, 1, 2)


def _convolve(inputs: int, outputs: int, kernel: int = 5, stride: int = 1) -> list[nn.Module]:
    padding = (kernel - stride) // 2
    return [
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False),
        _InstanceNorm(),
    ]


class Extractor(nn.Sequential):
    """The network that GIFT runs on every copy. (B, 1, H, W) -> (B, 32, H // 2, W // 2)."""

    stride = 2

    def __init__(self) -> None:
        super().__init__(
            *_convolve(1, 16),
            nn.ReLU(),
            *_convolve(16, 32),
            nn.ReLU(),
            nn.AvgPool2d(2),
            *_convolve(32, 32),
            nn.ReLU(),
            *_convolve(32, CHANNELS),
        )


class _HalvingBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.main = nn.Sequential(*_convolve(inputs, outputs), nn.ReLU(), nn.AvgPool2d(2))
        self.shortcut = nn.Sequential(*_convolve(inputs, outputs, 2, 2))

    def forward(self, maps: Tensor) -> Tensor:
        return self.main(maps) + self.shortcut(maps)


class PlainTrunk(nn.Sequential):
    """The network of `vcnn`, which has no group. (B, 1, H, W) -> (B, 32, H // 8, W // 8)."""

    stride = 8

    def __init__(self) -> None:
        blocks = _HalvingBlock(1, 32), _HalvingBlock(32, 32), _HalvingBlock(32, 64)
        super().__init__(*blocks, *_convolve(64, CHANNELS))


def read_map(features: Tensor, places: Tensor) -> Tensor:
    """(B, C, h, w) at places (B, N, 2), from -1 to 1 between outer edges -> (B, N, C), unit length."""
    values = F.grid_sample(features, places[:, :, None], padding_mode="border", align_corners=False)
    return F.normalize(values[..., 0].mT, dim=2)
