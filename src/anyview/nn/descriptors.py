"""Every descriptor architecture, by name."""

from anyview.nn.dense import DenseGIFT
from anyview.nn.gift import GIFT
from anyview.nn.grid import Grid
from anyview.nn.heads import HEADS

Descriptor = GIFT | DenseGIFT
ARCHITECTURES = (GIFT.architecture, *HEADS)


def build_descriptor(
    name: str, *, scales: int = 5, turns: int | None = None, full_circle: bool = False
) -> Descriptor:
    """A module with random weights: (B, 3, H, W) pictures and (B, N, 2) points -> (B, N, D), unit length.

    The published architectures warp the picture over `scales` halvings by `turns` angles: 5 from -90 to
    90 degrees, or 8 round the `full_circle`. `gift-polar` and `vcnn` warp nothing, and ignore the grid.
    """
    if name not in ARCHITECTURES:
        raise ValueError(f"no architecture is called {name!r}; choose from {', '.join(ARCHITECTURES)}")
    if name == GIFT.architecture:
        return GIFT()
    return DenseGIFT(name, Grid(scales, (8 if full_circle else 5) if turns is None else turns, full_circle))
