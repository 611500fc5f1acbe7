"""Masks: the parts of an image that are not to be matched."""

import cv2
import numpy as np

from anyview.errors import AnyviewError
from anyview.media.images.grey import GreyImage, read_pixels
from anyview.media.images.opening import ImageSource, source_name


def masked(image: GreyImage, mask: ImageSource, name: str) -> GreyImage:
    """Without what is zero, transparent or NaN in `mask`, which has the image's full size."""
    values = read_pixels(mask)
    if values.shape[1::-1] != image.size:
        sizes = ("{}x{}".format(*size) for size in (values.shape[1::-1], image.size))
        raise AnyviewError("{}: is {}, but its picture is {}".format(source_name(mask, name), *sizes))
    is_set = (values != 0) & (values == values)
    used = is_set[..., :-1].any(2) & is_set[..., -1] if values.shape[2] in (2, 4) else is_set.any(2)
    opaque = cv2.resize(used * np.uint8(255), image.pixels.shape[::-1], interpolation=cv2.INTER_AREA) == 255
    if image.opaque is not None:
        opaque &= image.opaque
    # Descriptors reach far past their keypoints, so what is masked must not be there to be seen.
    plain = image.pixels[opaque].mean() if opaque.any() else np.float32(0)
    return (
        image if opaque.all() else image._replace(pixels=np.where(opaque, image.pixels, plain), opaque=opaque)
    )
