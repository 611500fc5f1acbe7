"""GIFT as published: the whole picture is warped over a grid, so any pixel can be described."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from anyview.nn.descriptors.extractors import Extractor, PlainTrunk, read_map
from anyview.nn.descriptors.heads import HEADS
from anyview.nn.descriptors.protocol import Descriptor
from anyview.nn.sampling.grid import Grid, extent, halved, rotated
from anyview.nn.sampling.inputs import checked_grey

_CHUNK = 512  # points a pass through the head
_MAX_PIXELS = 700_000  # for matching: about 500 bytes of features are held for each
_DESCRIPTOR_SHARE = 0.85  # of the group feature's squared length


class Copy(NamedTuple):
    """The features of one rotated and shrunk copy."""

    features: Tensor  # (B, 32, h, w)
    linear: Tensor  # (2, 2) and
    shift: Tensor  # (2,): from a place in the picture to one in the features

    def read(self, places: Tensor) -> Tensor:
        return read_map(self.features, places @ self.linear + self.shift)


def places_of(points: Tensor, size: Tensor) -> Tensor:
    """Pixels -> from -1 to 1 between the outer edges, which resizing leaves in place."""
    return (2 * points + 1) / size - 1


class DenseGIFT(Descriptor):
    """One of the published architectures. Made by `build_descriptor`."""

    grid: Grid

    def __init__(self, architecture: str, grid: Grid) -> None:
        super().__init__()
        self.architecture = architecture
        self.grid = Grid(1, 1) if architecture == "vcnn" else grid
        self.extractor = PlainTrunk() if architecture == "vcnn" else Extractor()
        self.head = HEADS[architecture](self.grid)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor, points: Tensor, scales: Tensor | None = None) -> Tensor:
        """(B, 3 or 1, H, W) from 0 to 1 and (B, N, 2) -> (B, N, D), unit length.

        Points are (x, y) with the centre of the top-left pixel at (0, 0). `scales` are ignored.
        """
        groups = self.group_features(images, points)
        descriptors = torch.cat([self.head(chunk) for chunk in groups.flatten(0, 1).split(_CHUNK)])
        return descriptors.unflatten(0, groups.shape[:2])

    def group_features(self, images: Tensor, points: Tensor) -> Tensor:
        """(B, N, 32, scales, rotations). A step anticlockwise of the picture moves it one place down."""
        grey = checked_grey(images, points)
        return self.read(self.copies(grey), places_of(points.to(grey), extent(grey)))

    def copies(self, grey: Tensor, angles: list[float] | None = None) -> Iterator[Copy]:
        """Internal: scale by scale, each at the grid's angles or at the given ones."""
        stride = self.extractor.stride
        grey = grey - grey.mean((2, 3), keepdim=True)
        for scale in range(self.grid.scales):
            grey = halved(grey) if scale else grey
            for angle in angles or self.grid.angles:
                canvas, linear = rotated(grey, angle)
                spare = 2 * (stride - 2)  # the extractor needs two cells a side
                features = self.extractor(F.pad(canvas, (0, spare, 0, spare), "replicate"))
                covered = extent(canvas) / (stride * extent(features))
                yield Copy(features, linear * covered, covered - 1)

    def read(self, copies: Iterable[Copy], places: Tensor) -> Tensor:
        """Internal: the group features at places (B, N, 2)."""
        return torch.stack([copy.read(places) for copy in copies], dim=3).unflatten(3, (self.grid.scales, -1))

    def traceable(self, image: Tensor, points: Tensor, scales: Tensor | None = None) -> Tensor:
        return self.head(self.group_features(image[None, None], points[None])[0])

    def reader(self, grey: Tensor) -> Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]:
        """Internal: does the work that the points of one (H, W) image share.

        The result takes points (N, 2) and their log-polar patches (N, 1, rings, 32), and gives descriptors
        (N, D) and group features (N, C, 2, 8).
        """
        images, shrink = grey[None, None], math.sqrt(grey.numel() / _MAX_PIXELS)
        if shrink > 1:
            size = [max(1, round(side / shrink)) for side in grey.shape]
            images = F.interpolate(images, size, mode="bilinear", antialias=True)
        return partial(self._describe, list(self.copies(images)), extent(grey[None, None]))

    def _describe(
        self, copies: list[Copy], size: Tensor, points: Tensor, patches: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The published models tell no rotation, so their group feature is the descriptor, the same at
        every angle, beside the picture's own log-polar patch, whose correlation peaks at the rotation."""
        places = places_of(points, size)
        descriptors = torch.cat([self.head(self.read(copies, xy[None])[0]) for xy in places.split(_CHUNK)])
        rings = F.avg_pool2d(patches[:, :, :12], (1, 4))[:, 0]
        rings = F.normalize(rings - rings.mean(2, keepdim=True), dim=2, eps=0.01)
        rings = torch.stack([rings[:, :-1], rings[:, 1:]], dim=2)
        patch = F.normalize(rings.flatten(1), dim=1).view_as(rings) * math.sqrt(1 - _DESCRIPTOR_SHARE)
        constant = descriptors[..., None, None].expand(-1, -1, 2, 8) * math.sqrt(_DESCRIPTOR_SHARE / 16)
        return descriptors, torch.cat([constant, patch], dim=1)
