"""A camera's raw files, developed by LibRaw."""

import io
from contextlib import suppress
from pathlib import Path

import PIL.Image
from PIL import ExifTags

from anyview.errors import AnyviewError, require
from anyview.media.images.exif import Exif, parse_exif, read_tiff_tags
from anyview.media.images.formats.common import DECODER_ERRORS, decoding, ordinary_image
from anyview.media.images.image import Image
from anyview.media.images.limits import check_size
from anyview.media.images.metadata import Metadata

_NAMES = "dng cr2 cr3 crw nef nrw arw raf orf rw2 pef srw 3fr iiq"
RAW_SUFFIXES = tuple(f".{name}" for name in _NAMES.split())
_TIFF_STARTS = {b"II": b"II*\0", b"MM": b"MM\0*"}  # Olympus and Panasonic change the last two bytes
_HEADER_BYTES = 1 << 20  # within which Canon's CR3 and Fujifilm's RAF have their tags
_JPEG_EXIF = b"Exif\0\0"


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


def open_raw(path: Path, *, with_exif: bool) -> Image:
    """16-bit RGB, in which white is the sensor's own limit. Other decoders find only the thumbnail."""
    try:
        require("raw", "rawpy")
    except AnyviewError as error:
        raise AnyviewError(f"{path}: a raw file; {error}") from error
    import rawpy

    try:
        with decoding(path), path.open("rb") as file, rawpy.imread(file) as raw:
            check_size(path, raw.sizes.width, raw.sizes.height)
            # By default LibRaw brightens each file until 1% of it is white, and clips what white balance
            # lifts. Here every frame of a series has the same scale.
            pixels = raw.postprocess(
                use_camera_wb=True,
                output_bps=16,
                no_auto_bright=True,
                adjust_maximum_thr=0,
                highlight_mode=rawpy.HighlightMode.Blend,
            )
    except rawpy.LibRawError as error:
        raise AnyviewError(f"{path}: not a raw file that LibRaw can develop ({error})") from error
    return ordinary_image(pixels, str(path), Metadata(exif=raw_exif(path) if with_exif else Exif()))


def raw_exif(path: Path) -> Exif:
    """LibRaw turns the image upright, so no orientation is left to apply."""
    with suppress(*DECODER_ERRORS):
        tags = _tags(path.read_bytes())
        return parse_exif(tags, None, tags.get(ExifTags.Base.XMLPacket))._replace(orientation=1)
    return Exif()


def _tags(content: bytes) -> PIL.Image.Exif:
    if content[:2] in _TIFF_STARTS:
        return read_tiff_tags(io.BytesIO(_TIFF_STARTS[content[:2]] + content[4:]))
    header = content[:_HEADER_BYTES]

    def after(marker: bytes) -> PIL.Image.Exif:
        return read_tiff_tags(io.BytesIO(header[header.index(marker) + len(marker) :]))

    if b"CMT1" not in header:
        return after(_JPEG_EXIF)  # of the preview
    tags = after(b"CMT1")  # CR3 has one box for each directory
    for marker, directory in ((b"CMT2", ExifTags.IFD.Exif), (b"CMT4", ExifTags.IFD.GPSInfo)):
        if marker in header:
            tags.get_ifd(directory).update(after(marker))
    return tags
