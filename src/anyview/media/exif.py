"""What a photo's file says of how it was taken and stored."""

from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

from anyview.media.decode import decoding, orientation_tag


class Exif(NamedTuple):
    orientation: int  # from the stored pixels to what a viewer shows
    camera: str  # the same for photos from one camera at one focal length; "" when the file does not say
    focal_35mm: float  # 0 when the file does not say


def read_exif(path: Path) -> Exif:
    """For a file that has decoded. HEIF has no stored frame apart from the one shown."""
    with decoding(path):
        try:
            with Image.open(path) as image:
                orientation, tags = orientation_tag(image), image.getexif()
                tags = {**tags, **tags.get_ifd(ExifTags.IFD.Exif)}  # type: ignore[assignment]
        except Image.UnidentifiedImageError:  # a deep TIFF that only tifffile reads
            return Exif(1, "", 0)
    base = ExifTags.Base
    focal_35mm = tags.get(base.FocalLengthIn35mmFilm, 0)
    identity = [
        tags.get(tag) for tag in (base.Make, base.Model, base.FocalLength, base.FocalLengthIn35mmFilm)
    ]
    return Exif(
        orientation if orientation in range(1, 9) else 1,
        repr(identity) if any(identity[2:]) else "",
        float(focal_35mm) if isinstance(focal_35mm, int | float) else 0,
    )
