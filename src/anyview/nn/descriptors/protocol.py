"""What every descriptor architecture offers, so that no caller asks which one it has."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from anyview.nn.sampling.grid import Grid


class Descriptor(nn.Module, ABC):
    """`forward(images, points, scales=None)` gives (B, N, D) of unit length."""

    architecture: str
    grid: Grid | None = None  # over which the picture is warped; None reads a patch at each point's scale

    @abstractmethod
    def traceable(self, image: Tensor, points: Tensor, scales: Tensor | None = None) -> Tensor:
        """Internal: one (H, W) picture's points in one pass, since in ONNX a loop would fix their number."""
