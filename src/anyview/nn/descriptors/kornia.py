"""Any of our descriptors, in the shape that kornia's pipelines call."""

from torch import Tensor, nn

from anyview.nn.descriptors.protocol import Descriptor

_LAF_RADIUS = 6.0  # in blob scales: the default `mr_size` of kornia's scale-space detector


class KorniaDescriptor(nn.Module):
    """The `descriptor` of a `kornia.feature.LocalFeature`, from a network such as `load_model()`.

    gift-polar looks through each frame's scale and shape, and needs no orientation. The dense
    architectures use only its centre.

    Args:
        network: Any of anyview's descriptor modules.

    Examples:
        >>> describe = anyview.nn.KorniaDescriptor(anyview.load_model())
        >>> descriptors = describe(torch.rand(1, 1, 32, 32), 9 * torch.rand(1, 2, 2, 3))
    """

    def __init__(self, network: Descriptor) -> None:
        super().__init__()
        self.network = network
        self.train(network.training)

    def forward(self, img: Tensor, lafs: Tensor) -> Tensor:
        """(B, 3 or 1, H, W) from 0 to 1 and local affine frames (B, N, 2, 3) in pixels -> (B, N, D)."""
        if lafs.ndim != 4 or lafs.shape[2:] != (2, 3):
            raise ValueError(f"lafs must be (B, N, 2, 3), not {tuple(lafs.shape)}")
        return self.network(img, lafs[..., 2].to(img), lafs[..., :2].to(img) / _LAF_RADIUS)
