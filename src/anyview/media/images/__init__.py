"""Image files, PIL images and arrays, with their metadata."""

from anyview.media.images.decode import (
    MAX_PIXELS,
    check_size,
    expand_folders,
    is_tiff,
    list_files,
    list_images,
    natural_order,
    upright,
)
from anyview.media.images.encode import check_writable, write_pixels
from anyview.media.images.exif import Exif, read_exif
from anyview.media.images.hot_pixels import sky, without_hot_pixels
from anyview.media.images.masks import masked
from anyview.media.images.pictures import (
    GreyImage,
    ImageSource,
    read_grey,
    read_pixels,
    read_preview,
    shrunk_grey,
)

__all__ = [
    "MAX_PIXELS",
    "Exif",
    "GreyImage",
    "ImageSource",
    "check_size",
    "check_writable",
    "expand_folders",
    "is_tiff",
    "list_files",
    "list_images",
    "masked",
    "natural_order",
    "read_exif",
    "read_grey",
    "read_pixels",
    "read_preview",
    "shrunk_grey",
    "sky",
    "upright",
    "without_hot_pixels",
    "write_pixels",
]
