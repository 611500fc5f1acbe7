"""What the camera layers share: the shapes they take, and how they drop into a trained network."""

from torch import Tensor, nn


class ViewLayer(nn.Module):
    """Takes (B, C, H, W) pictures or (B, C, T, H, W) clips, and gives `out_channels` on the same grid.

    With `keep_channels`, the layer's result is mixed back to C channels and added to its input. The mix
    starts at zero, so a pretrained network computes what it did before.
    """

    def __init__(self, channels: int, produced: int, keep_channels: bool) -> None:
        super().__init__()
        self.channels, self.out_channels = channels, channels if keep_channels else produced
        self.mix = nn.Linear(produced, channels, bias=False) if keep_channels else None
        if self.mix is not None:
            nn.init.zeros_(self.mix.weight)

    def _as_frames(self, features: Tensor) -> Tensor:
        """-> (B, T, H, W, C)"""
        if features.ndim not in (4, 5) or features.shape[1] != self.channels:
            c = self.channels
            raise ValueError(f"expected (B, {c}, H, W) or (B, {c}, T, H, W), not {tuple(features.shape)}")
        return (features if features.ndim == 5 else features[:, :, None]).movedim(1, -1)

    def _as_output(self, produced: Tensor, features: Tensor) -> Tensor:
        """(B, T, H, W, produced) -> the layout and type of `features`."""
        if self.mix is not None:
            produced = self.mix(produced)
        output = (produced if features.ndim == 5 else produced[:, 0]).movedim(-1, 1).to(features.dtype)
        return output if self.mix is None else features + output
