"""GIFT as published: the whole picture is warped over a grid, so any pixel can be described."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anyview.nn.extractors import Extractor, PlainTrunk, read_map
from anyview.nn.grid import Grid, extent, halved, turned
from anyview.nn.heads import HEADS
from anyview.nn.inputs import checked_grey

_CHUNK = 512  # points a pass through the head


class Copy(NamedTuple):
    """The features of one turned and shrunk copy."""

    features: Tensor  # (B, 32, h, w)
    linear: Tensor  # (2, 2) and
    shift: Tensor  # (2,): from a place in the picture to one in the features

    def read(self, places: Tensor) -> Tensor:
        return read_map(self.features, places @ self.linear + self.shift)


def places_of(points: Tensor, size: Tensor) -> Tensor:
    """Pixels -> from -1 to 1 between the outer edges, which resizing leaves in place."""
    return (2 * points + 1) / size - 1


class DenseGIFT(nn.Module):
    """One of the published architectures. Made by `build_descriptor`."""

    def __init__(self, architecture: str, grid: Grid) -> None:
        super().__init__()
        self.architecture = architecture
        self.grid = Grid(1, 1) if architecture == "vcnn" else grid
        self.extractor = PlainTrunk() if architecture == "vcnn" else Extractor()
        self.head = HEADS[architecture](self.grid)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor, points: Tensor) -> Tensor:
        """(B, 3 or 1, H, W) from 0 to 1 and (B, N, 2) -> (B, N, D), unit length.

        Points are (x, y) with the centre of the top-left pixel at (0, 0).
        """
        groups = self.group_features(images, points)
        descriptors = torch.cat([self.head(chunk) for chunk in groups.flatten(0, 1).split(_CHUNK)])
        return descriptors.unflatten(0, groups.shape[:2])

    def group_features(self, images: Tensor, points: Tensor) -> Tensor:
        """(B, N, 32, scales, turns). Turning the picture anticlockwise by a step moves it one turn down."""
        grey = checked_grey(images, points)
        return self.read(self.copies(grey), places_of(points.to(grey), extent(grey)))

    def copies(self, grey: Tensor, angles: list[float] | None = None) -> Iterator[Copy]:
        """Internal: scale by scale, each at the grid's angles or at the given ones."""
        stride = self.extractor.stride
        grey = grey - grey.mean((2, 3), keepdim=True)
        for scale in range(self.grid.scales):
            grey = halved(grey) if scale else grey
            for angle in angles or self.grid.angles:
                canvas, linear = turned(grey, angle)
                spare = 2 * (stride - 2)  # the extractor needs two cells a side
                features = self.extractor(F.pad(canvas, (0, spare, 0, spare), "replicate"))
                covered = extent(canvas) / (stride * extent(features))
                yield Copy(features, linear * covered, covered - 1)

    def read(self, copies: Iterable[Copy], places: Tensor) -> Tensor:
        """Internal: the group features at places (B, N, 2)."""
        return torch.stack([copy.read(places) for copy in copies], dim=3).unflatten(3, (self.grid.scales, -1))
