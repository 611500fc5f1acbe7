"""Image files, PIL images and arrays, with named axes and typed metadata.

`open_image` is the one reader and `write_image` the one writer. `read_grey` is matching's view of an image.
"""

from anyview.media.images.exif import Exif
from anyview.media.images.formats.arrays import has_bands_first
from anyview.media.images.formats.common import is_tiff, upright
from anyview.media.images.grey import (
    GreyImage,
    paper_level,
    read_grey,
    read_pixels,
    read_preview,
    shrunk_grey,
)
from anyview.media.images.hot_pixels import sky, without_hot_pixels
from anyview.media.images.image import Image
from anyview.media.images.limits import MAX_PIXELS, check_size
from anyview.media.images.listing import expand_folders, list_files, list_images, natural_order
from anyview.media.images.masks import masked
from anyview.media.images.metadata import (
    Axis,
    BandScale,
    Georeferencing,
    Metadata,
    PixelGrid,
    PixelSize,
    Quantity,
    StagePosition,
    TiePoint,
)
from anyview.media.images.opening import ImageSource, open_image, read_exif, source_files
from anyview.media.images.windows import Tile, Window, assembled
from anyview.media.images.writing import (
    check_image_writable,
    check_writable,
    save_image,
    write_image,
    write_pixels,
)

__all__ = [
    "MAX_PIXELS",
    "Axis",
    "BandScale",
    "Exif",
    "Georeferencing",
    "GreyImage",
    "Image",
    "ImageSource",
    "Metadata",
    "PixelGrid",
    "PixelSize",
    "Quantity",
    "StagePosition",
    "TiePoint",
    "Tile",
    "Window",
    "assembled",
    "check_image_writable",
    "check_size",
    "check_writable",
    "expand_folders",
    "has_bands_first",
    "is_tiff",
    "list_files",
    "list_images",
    "masked",
    "natural_order",
    "open_image",
    "paper_level",
    "read_exif",
    "read_grey",
    "read_pixels",
    "read_preview",
    "save_image",
    "shrunk_grey",
    "sky",
    "source_files",
    "upright",
    "without_hot_pixels",
    "write_image",
    "write_pixels",
]
