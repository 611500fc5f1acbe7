"""Pictures in and out. No other package knows file formats."""

from anyview.media.decode import list_images
from anyview.media.encode import write_picture
from anyview.media.pictures import GreyPicture, ImageSource, read_grey, read_picture, read_preview, source_name

__all__ = [
    "GreyPicture",
    "ImageSource",
    "list_images",
    "read_grey",
    "read_picture",
    "read_preview",
    "source_name",
    "write_picture",
]
