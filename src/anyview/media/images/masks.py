"""Masks: the parts of an image that are not to be matched."""

from typing import NamedTuple

import cv2
import numpy as np

from anyview.errors import AnyviewError
from anyview.media.images.grey import GreyImage, read_pixels
from anyview.media.images.opening import ImageSource, source_name


class Mask(NamedTuple):
    used: np.ndarray  # (H, W) bool
    name: str  # for messages

    def check_size(self, size: tuple[int, int]) -> None:
        """Refuse an image of another width and height."""
        if self.used.shape[::-1] != size:
            sizes = ("{}x{}".format(*one) for one in (self.used.shape[::-1], size))
            raise AnyviewError("{}: is {}, but its picture is {}".format(self.name, *sizes))

    def shrunk(self, size: tuple[int, int], part: tuple[slice, slice] = np.s_[:, :]) -> np.ndarray:
        """Which pixels are wholly used, when a part of the image is shrunk to this size."""
        return cv2.resize(self.used[part] * np.uint8(255), size, interpolation=cv2.INTER_AREA) == 255

    def covers(self, points: np.ndarray) -> np.ndarray:
        """Whether the pixels nearest to (..., 2) points are used."""
        last = np.array(self.used.shape[::-1]) - 1
        x, y = np.moveaxis(np.rint(np.nan_to_num(points).clip(0, last)).astype(int), -1, 0)
        return self.used[y, x]


def read_mask(mask: ImageSource, name: str) -> Mask:
    """What is zero, transparent or NaN in `mask` is not used. `name` stands for it if it is no file."""
    values = read_pixels(mask)
    is_set = (values != 0) & (values == values)
    used = is_set[..., :-1].any(2) & is_set[..., -1] if values.shape[2] in (2, 4) else is_set.any(2)
    return Mask(used, source_name(mask, name))


def masked(image: GreyImage, mask: ImageSource, name: str) -> GreyImage:
    """Without what is zero, transparent or NaN in `mask`, which has the image's full size."""
    opened = read_mask(mask, name)
    opened.check_size(image.size)
    opaque = opened.shrunk((image.pixels.shape[1], image.pixels.shape[0]))
    if image.opaque is not None:
        opaque &= image.opaque
    # Descriptors reach far past their keypoints, so what is masked must not be there to be seen.
    plain = image.pixels[opaque].mean() if opaque.any() else np.float32(0)
    return (
        image if opaque.all() else image._replace(pixels=np.where(opaque, image.pixels, plain), opaque=opaque)
    )
