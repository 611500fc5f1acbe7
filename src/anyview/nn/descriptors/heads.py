"""The published ways from a group feature (N, 32, scales, rotations) to a unit descriptor (N, D)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anyview.nn.descriptors.extractors import CHANNELS
from anyview.nn.group import BilinearPool, GroupConv
from anyview.nn.sampling.grid import Grid

_SUBSPACE = 8
_MIN_GAP = 1e-3  # between eigenvalues, as a share of their sum; closer ones pass on less gradient


def _conv(grid: Grid, inputs: int, outputs: int, kernel: int = 3) -> GroupConv:
    return GroupConv(inputs, outputs, kernel, scale_padding=kernel // 2, circular=grid.full_circle)


def _pair(grid: Grid, inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(_conv(grid, inputs, 64), nn.ReLU(), _conv(grid, 64, outputs))


def _perceptron(grid: Grid, outputs: int) -> nn.Sequential:
    inputs = CHANNELS * grid.scales * grid.turns
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, 512), nn.ReLU(), nn.Linear(512, outputs))


class _Residual(nn.Module):
    def __init__(self, grid: Grid, inputs: int) -> None:
        super().__init__()
        self.main, self.shortcut = _pair(grid, inputs, 64), _conv(grid, inputs, 64, 1)

    def forward(self, group: Tensor) -> Tensor:
        return F.relu(self.main(group) + self.shortcut(group))


def _six_layers(linear: GroupConv, grid: Grid) -> nn.Sequential:
    """Return a branch of gift-6 that computes just what a branch of gift-1 does, and can learn to correct it.

    Since x = relu(x) - relu(-x), carrying both signs makes the first five layers an identity. With torch's
    default initialisation the biases drown the signal, and every point gets nearly the same descriptor.
    """
    first, second, last = _Residual(grid, CHANNELS), _Residual(grid, 64), _pair(grid, 64, linear.out_channels)
    layers = nn.Sequential(first, second, last)
    with torch.no_grad():
        for name, parameter in layers.named_parameters():
            if name.endswith(("bias", "main.2.weight")):
                parameter.zero_()
        first.shortcut.weight[..., 0, 0] = torch.cat([torch.eye(CHANNELS), -torch.eye(CHANNELS)])
        nn.init.dirac_(second.shortcut.weight)
        nn.init.dirac_(last.get_parameter("0.weight"))
    last[2].load_state_dict({"weight": torch.cat([linear.weight, -linear.weight], 1), "bias": linear.bias})
    return layers


class Bilinear(nn.Module):
    def __init__(self, alpha: nn.Module, beta: nn.Module) -> None:
        super().__init__()
        self.alpha, self.beta, self.pool = alpha, beta, BilinearPool()

    def forward(self, group: Tensor) -> Tensor:
        return self.pool(self.alpha(group), self.beta(group))


def deepened(shallow: nn.Module, grid: Grid) -> Bilinear:
    """Return a gift-6 head that gives the same descriptors as this gift-1 head."""
    return Bilinear(
        *(_six_layers(branch, grid) for branch in shallow.modules() if isinstance(branch, GroupConv))
    )


class _One(nn.Module):
    """beta = 1, which makes bilinear pooling a plain sum over the grid."""

    def forward(self, group: Tensor) -> Tensor:
        return torch.ones_like(group[:, :1])


class _Instability(nn.Module):
    """alpha(g) = sum over h of |f(g) - f(h)|."""

    def forward(self, group: Tensor) -> Tensor:
        return (group[..., None] - group.flatten(2)[:, :, None, None]).abs().sum(4)


class _Unit(nn.Module):
    def forward(self, values: Tensor) -> Tensor:
        return F.normalize(values.flatten(1), dim=1)


class _Maximum(nn.Module):
    def forward(self, group: Tensor) -> Tensor:
        return group.amax((2, 3))


class Subspace(nn.Module):
    """The 8 leading left singular vectors, each signed to point with the features' sum."""

    def forward(self, group: Tensor) -> Tensor:
        columns = F.normalize(group.flatten(1), dim=1).view_as(group).flatten(2)
        moments = columns @ columns.mT
        values, vectors = torch.linalg.eigh(moments.detach())
        # The first-order change of eigenvectors, whose value is zero and whose gradient is theirs.
        # It divides by the gaps between eigenvalues, which close on flat patches: hence the floor.
        gaps = values[:, None] - values[..., None]
        change = vectors.mT @ (moments - moments.detach()) @ vectors
        vectors = vectors + vectors @ (change * gaps / (gaps.square() + _MIN_GAP**2))
        leading = vectors[..., -_SUBSPACE:].flip(2).mT
        return torch.where(leading @ columns.sum(2, keepdim=True) < 0, -leading, leading)


class _Attention(nn.Module):
    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self.features = nn.Sequential(_conv(grid, CHANNELS, 64, 1), nn.ReLU(), _conv(grid, 64, 128, 1))
        self.attention = _perceptron(grid, grid.scales * grid.turns)

    def forward(self, group: Tensor) -> Tensor:
        return self.features(group).flatten(2) @ self.attention(group).softmax(1)[..., None]


HEADS: dict[str, Callable[[Grid], nn.Module]] = {
    "gift-1": lambda grid: Bilinear(_conv(grid, CHANNELS, 8), _conv(grid, CHANNELS, 16)),
    "gift-6": lambda grid: deepened(HEADS["gift-1"](grid), grid),
    "max-pool": lambda grid: nn.Sequential(_conv(grid, CHANNELS, 128), _Maximum(), _Unit()),
    "avg-pool": lambda grid: Bilinear(_conv(grid, CHANNELS, 128), _One()),
    "subspace-pool": lambda grid: nn.Sequential(_conv(grid, CHANNELS, 16), Subspace(), _Unit()),
    "gfc": lambda grid: nn.Sequential(_perceptron(grid, 128), _Unit()),
    "gas": lambda grid: nn.Sequential(_Attention(grid), _Unit()),
    "accumulated-stability": lambda grid: Bilinear(_Instability(), _One()),
    "vcnn": lambda grid: _Unit(),
}
