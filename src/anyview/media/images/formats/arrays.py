"""Arrays and tensors whose axes nobody has named."""

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.arrays import Tensor, as_array, is_tensor
from anyview.media.images.formats.common import ordinary_image
from anyview.media.images.image import Image
from anyview.media.images.limits import check_type
from anyview.media.images.metadata import Metadata

_MAX_ORDINARY_CHANNELS = 4
_MIN_ALPHA_EXTREME_SHARE = 0.9  # of an alpha channel's pixels are fully clear or fully opaque
_OPAQUE_VALUES = (1, 255, 65535)


def has_bands_first(shape: tuple[int, ...]) -> bool:
    """Whether `open_image` takes an array of this shape for (bands, H, W)."""
    return len(shape) == 3 and shape[0] < min(shape[1:]) and shape[2] > _MAX_ORDINARY_CHANNELS


def open_ordinary_array(source: np.ndarray | Tensor, name: str) -> Image:
    """Grey or RGB, and then alpha. Where both layouts fit, a tensor's channels come first."""
    array = as_array(source)
    shape = array.shape
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 2:
        return ordinary_image(array[..., None], name)
    if array.ndim == 3:
        fits_first, fits_last = (1 <= array.shape[end] <= _MAX_ORDINARY_CHANNELS for end in (0, 2))
        if fits_first and (is_tensor(source) or not fits_last):
            return ordinary_image(np.moveaxis(array, 0, 2), name)
        if fits_last:
            return ordinary_image(array, name)
    raise AnyviewError(f"an image must be (H, W), (H, W, C) or (C, H, W) with 1 to 4 channels, not {shape}")


def open_array(source: np.ndarray | Tensor, name: str) -> Image:
    """Any number of bands. The last of two or four is alpha only if it looks like it."""
    if source.ndim != 3:
        return open_ordinary_array(source, name)
    array = as_array(source)
    check_type(name, array.dtype)
    if has_bands_first(array.shape):
        array = np.moveaxis(array, 0, 2)
    has_alpha = array.shape[2] in (2, 4) and array.size > 0 and _looks_like_alpha(array[..., -1])
    metadata = Metadata(is_colour=array.shape[2] - has_alpha == 3, has_alpha=has_alpha)
    return Image.from_array(array, ("y", "x", "channel"), metadata, name)


def _looks_like_alpha(band: np.ndarray) -> bool:
    top = band.max()
    return bool(top in _OPAQUE_VALUES and np.isin(band, [0, top]).mean() > _MIN_ALPHA_EXTREME_SHARE)
