"""The numbers that steer dense matching. Pixels are those of the working picture."""

from dataclasses import dataclass

from anyview.matching.options import Growth


@dataclass(frozen=True)
class DenseOptions:
    grid_points: tuple[int, int] = (4000, 16000)  # the second is finer, so each of the first has a partner
    grid_scale: float = 1.5  # pixels; the blob scale given to points that have none
    min_correlation: float = 0.75  # of an anchor, which no geometry vouches for
    growth: Growth = Growth(rounds=14, cells=9000)  # noqa: RUF009 (frozen); to the overlap's edges
    residual: float = 1.5  # pixels by which two matches on one surface may disagree
    near: int = 12  # anchors that vote on each place
    consensus: tuple[int, float] = (24, 0.25)  # neighbours asked of an anchor, and the share that must agree
    surface: tuple[float, int] = (0.05, 40)  # share of the anchors that shape one surface, and the fewest
    nodes: int = 30_000  # at which the matches are interpolated; between them it is bilinear
    window: float = 3.5  # sigma in pixels, over which the pictures are compared
    flat: float = 0.012  # contrast, from 0 to 1, below which a window tells nothing
    gain_needed: float = 0.15  # in correlation, for optical flow to overrule the anchors
