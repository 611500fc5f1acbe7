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
    full_circle: bool = False,
) -> Descriptor:
    """Build one of the descriptor architectures, with random weights.

    The published architectures warp the image over a grid of scales and rotations. `gift-polar` and `vcnn`
    warp nothing, and ignore the grid.

    Args:
        name: "gift-polar", "gift-1", "gift-6", "max-pool", "avg-pool", "subspace-pool", "gfc", "gas",
            "accumulated-stability" or "vcnn".
        scales: The number of scales in the grid, each half the one before.
        rotations: The number of rotations: by default 5, or 8 round the full circle.
        full_circle: Spread the rotations round the circle, and not from -90 to 90 degrees.

    Returns:
        A module from (B, 3, H, W) images and (B, N, 2) points to (B, N, D) descriptors of unit length.

    Raises:
        ValueError: The name is unknown, or the grid is empty or too large.

    Examples:
        >>> network = anyview.nn.build_descriptor("gift-1")
        >>> descriptors = network(torch.rand(1, 3, 96, 128), 95 * torch.rand(1, 10, 2))
    """
    if name not in ARCHITECTURES:
        raise ValueError(f"no architecture is called {name!r}; choose from {', '.join(ARCHITECTURES)}")
    if name == GIFT.architecture:
        return GIFT()
    if rotations is None:
        rotations = 8 if full_circle else 5
    return DenseGIFT(name, Grid(scales, rotations, full_circle))
