"""A picture at every half octave, for reading patches of any size without aliasing.

This one is part of the module: gradients pass through it, and it is exported to ONNX with it.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from anyview.nn.sampling.grid import extent

_LEVELS = 18
_WHOLE = 1 << 16  # sizes are worked out in whole numbers, so that ONNX can follow for any picture


class Pyramid:
    """Built from one grey (H, W) picture. Beyond its edge the picture repeats its border."""

    def __init__(self, grey: Tensor) -> None:
        levels = [grey[None, None]]
        while len(levels) < _LEVELS:
            share = round(_WHOLE / 2 ** (len(levels) / 2))
            size = [torch.sym_max(1, (side * share + _WHOLE // 2) // _WHOLE) for side in grey.shape]
            source = levels[max(0, len(levels) - 2)]
            levels.append(F.interpolate(source, size, mode="bilinear", antialias=True))
        # The levels are stacked into one picture, so that one lookup serves them all.
        self._atlas = torch.cat(
            [F.pad(level, (0, grey.shape[1] - level.shape[3])) for level in levels], dim=2
        )

        # grid_sample's frame runs from -1 to 1 between the atlas's outer edges.
        unit = 2 / extent(self._atlas)
        sizes = torch.stack([extent(level) for level in levels])
        corner = F.pad((sizes[:, 1].cumsum(0) - sizes[:, 1])[:, None], (1, 0)) * unit - 1
        stretch = sizes / sizes[0] * unit
        first, last = corner + 0.5 * unit, corner + (sizes - 0.5) * unit
        self._placement = torch.stack([corner + 0.5 * stretch, stretch, first, last])[..., None]

    def read(self, points: Tensor, offsets: Tensor, reach: Tensor, pixel: Tensor) -> Tensor:
        """Values at points (N, 2) + reach (R,) x offsets (N, 2, K) -> (N, 1, R, K).

        Each of the (N, R) rows comes from the level whose pixels are about `pixel` wide.
        """
        level = (2 * pixel.log2()).round().clamp(0, self._placement.shape[1] - 1).long()
        origin, stretch, first, last = self._placement[:, level]  # each (N, R, 2, 1)
        centre = origin + points[:, None, :, None] * stretch
        grid = (
            torch.addcmul(centre, stretch * reach[:, None, None], offsets[:, None])
            .maximum(first)
            .minimum(last)
        )
        if torch.compiler.is_exporting():  # ONNX would copy the atlas for every point
            values = F.grid_sample(self._atlas, grid.mT.flatten(0, 1)[None], "bilinear", "border", False)
        else:  # threads share out the batch
            atlas = self._atlas.expand(len(points), -1, -1, -1)
            values = F.grid_sample(atlas, grid.mT, "bilinear", "border", False)
        return values.view(grid.shape[0], 1, grid.shape[1], grid.shape[3])


def frame_scale(frames: Tensor) -> Tensor:
    """(..., 2, 2) -> (...): the square root of the area that each map gives a unit square."""
    return (frames[..., 0, 0] * frames[..., 1, 1] - frames[..., 0, 1] * frames[..., 1, 0]).abs().sqrt()
