"""Every descriptor architecture, by name."""

from anyview.nn.descriptors.dense import DenseGIFT
from anyview.nn.descriptors.gift import GIFT
from anyview.nn.descriptors.heads import HEADS
from anyview.nn.descriptors.protocol import Descriptor
from anyview.nn.sampling.grid import Grid

ARCHITECTURES = (GIFT.architecture, *HEADS)


def build_descriptor(
    name: str,
    *,
    scales: int = 5,
    rotations: int | None = None,
    turns: int | None = None,
    full_circle: bool = False,
) -> Descriptor:
    """A module with random weights: (B, 3, H, W) pictures and (B, N, 2) points -> (B, N, D), unit length.

    The published architectures warp the picture over `scales` halvings by `rotations`: 5 from -90 to
    90 degrees, or 8 round the `full_circle`. `gift-polar` and `vcnn` warp nothing, and ignore the grid.
    `turns` is another name for `rotations`.
    """
    if name not in ARCHITECTURES:
        raise ValueError(f"no architecture is called {name!r}; choose from {', '.join(ARCHITECTURES)}")
    if name == GIFT.architecture:
        return GIFT()
    count = next(n for n in (rotations, turns, 8 if full_circle else 5) if n is not None)
    return DenseGIFT(name, Grid(scales, count, full_circle))
