"""What every descriptor module takes: pictures and points."""

from torch import Tensor

_LUMA = (0.299, 0.587, 0.114)


def checked_grey(images: Tensor, points: Tensor) -> Tensor:
    """(B, 3 or 1, H, W) -> (B, 1, H, W), once the points are known to be (B, N, 2)."""
    if images.ndim != 4 or images.shape[1] not in (1, 3):
        raise ValueError(f"images must be (B, 3, H, W) or (B, 1, H, W), not {tuple(images.shape)}")
    if points.ndim != 3 or points.shape[2] != 2 or points.shape[0] != images.shape[0]:
        raise ValueError(f"points must be ({len(images)}, N, 2), not {tuple(points.shape)}")
    if images.shape[1] == 1:
        return images
    return (images * images.new_tensor(_LUMA)[:, None, None]).sum(1, keepdim=True)
