"""Pictures, video and their metadata. No other package knows their formats.

In: files, PIL images and arrays. Out: upright arrays, and files. May import `storage` and `errors`.
"""

from anyview.media.decode import list_images
from anyview.media.encode import check_writable, write_picture
from anyview.media.pictures import (
    GreyPicture,
    ImageSource,
    read_grey,
    read_picture,
    read_preview,
    resamplable,
)

__all__ = [
    "GreyPicture",
    "ImageSource",
    "check_writable",
    "list_images",
    "read_grey",
    "read_picture",
    "read_preview",
    "resamplable",
    "write_picture",
]
