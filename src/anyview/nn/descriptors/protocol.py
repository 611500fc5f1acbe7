"""What every descriptor architecture offers, so that no caller asks which one it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from torch import Tensor, nn

from anyview.nn.sampling.grid import Grid
from anyview.nn.sampling.pyramid import Pyramid

Layers = Callable[[Tensor], Tensor]
# Points (N, 2) and frames (N, 2, 2), or None for bare points -> descriptors (N, D), groups (N, C, 2, 8).
Reader = Callable[[Tensor, Tensor | None], tuple[Tensor, Tensor]]


class Descriptor(nn.Module, ABC):
    """`forward(images, points, scales=None)` gives (B, N, D) of unit length."""

    architecture: str
    grid: Grid | None = None  # over which the picture is warped; None reads a patch at each point's scale

    @abstractmethod
    def reader(self, grey: Tensor, pyramid: Pyramid, layers: Layers | None = None) -> Reader:
        """Internal: does the work that the points of one (H, W) picture share. `layers` is `quantised()`."""

    @abstractmethod
    def traceable(self, image: Tensor, points: Tensor, scales: Tensor | None = None) -> Tensor:
        """Internal: one (H, W) picture's points in one pass, since in ONNX a loop would fix their number."""

    def quantised(self) -> Layers | None:
        """Internal: the convolutions in 8 bits, where the architecture and the processor allow."""
        return None
