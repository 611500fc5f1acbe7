"""Masks: the parts of a picture that are not to be matched."""

import cv2
import numpy as np

from anyview.errors import AnyviewError
from anyview.media.images.pictures import GreyImage, ImageSource, read_pixels, source_name


def masked(picture: GreyImage, mask: ImageSource, name: str) -> GreyImage:
    """Without what is zero, transparent or NaN in `mask`, which has the picture's full size."""
    values = read_pixels(mask)
    if values.shape[1::-1] != picture.size:
        sizes = ("{}x{}".format(*size) for size in (values.shape[1::-1], picture.size))
        raise AnyviewError("{}: is {}, but its picture is {}".format(source_name(mask, name), *sizes))
    is_set = (values != 0) & (values == values)
    used = is_set[..., :-1].any(2) & is_set[..., -1] if values.shape[2] in (2, 4) else is_set.any(2)
    opaque = cv2.resize(used * np.uint8(255), picture.pixels.shape[::-1], interpolation=cv2.INTER_AREA) == 255
    if picture.opaque is not None:
        opaque &= picture.opaque
    # Descriptors reach far past their keypoints, so what is masked must not be there to be seen.
    plain = picture.pixels[opaque].mean() if opaque.any() else np.float32(0)
    return (
        picture
        if opaque.all()
        else picture._replace(pixels=np.where(opaque, picture.pixels, plain), opaque=opaque)
    )
