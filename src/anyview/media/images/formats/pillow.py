"""PIL images, and the files that Pillow opens. They are decoded whole, at their own depth."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import pillow_heif
from PIL import ExifTags, ImageFile, UnidentifiedImageError

from anyview.errors import AnyviewError
from anyview.media.images.exif import Exif, exif_block, parse_exif
from anyview.media.images.formats.common import DECODER_ERRORS, decoding, ordinary_image, upright
from anyview.media.images.image import Image
from anyview.media.images.limits import check_size
from anyview.media.images.metadata import Metadata, Palette

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "BMP", "GIF", "PPM", "JPEG2000")
_PALETTE_LENGTH = 256


@contextmanager
def opened_file(path: Path) -> Iterator[ImageFile.ImageFile]:
    """Opened by its format's own class: `Image.open` has a size limit that only a global can raise.

    Pillow gets a stream and no name, or it would map the file, and scramble a TIFF that is on its side.
    """
    with decoding(path), path.open("rb") as file:
        start = file.read(32)
        PIL.Image.init()
        openers: list[Any] = [PIL.Image.OPEN[name] for name in _FORMATS if name in PIL.Image.OPEN]
        for opener, accepts in (*openers, (pillow_heif.HeifImageFile, pillow_heif.is_supported)):
            if accepts(start) is True:
                file.seek(0)
                with opener(file) as image:
                    check_size(path, *image.size)
                    yield image
                return
        raise UnidentifiedImageError


def open_pillow_file(path: Path, *, with_exif: bool) -> Image:
    """The first image in a file."""
    with opened_file(path) as image:
        return _decoded(image, str(path), _deep_colour(image, path), with_exif)


def open_pil_image(image: PIL.Image.Image, name: str, *, with_exif: bool) -> Image:
    if getattr(image, "tile", None) and getattr(image, "fp", True) is None:
        raise AnyviewError(f"{name}: the PIL image was closed before it was loaded; pass its path")
    with decoding(name):
        check_size(name, *image.size)
        return _decoded(image, name, None, with_exif)


def path_if_sideways_tiff(image: PIL.Image.Image) -> Path | None:
    """The file of a PIL image that Pillow would scramble on loading it: see `opened_file`."""
    path = getattr(image, "filename", "")
    if not (path and image.format == "TIFF" and getattr(image, "tile", None) and getattr(image, "fp", None)):
        return None
    with decoding(path):
        return Path(path) if image.tell() == 0 and _orientation(image) > 4 else None


def read_tiff_page(path: Path, index: int) -> np.ndarray:
    """(H, W, C) uint8, upright, for the pages that tifffile does not convert: CMYK, Lab and the like."""
    with opened_file(path) as image:
        image.seek(index)
        check_size(path, *image.size)
        return upright(_pixels(image), _orientation(image))


def exif_of(image: PIL.Image.Image) -> Exif:
    return parse_exif(image.getexif(), image.size, image.info.get("xmp"))


def _decoded(image: PIL.Image.Image, name: str, pixels: np.ndarray | None, with_exif: bool) -> Image:
    metadata = Metadata()
    if pixels is None and image.mode == "P":
        pixels, metadata = np.asarray(image), Metadata(palette=_palette(image))
    elif pixels is None:
        pixels = _pixels(image)
    orientation = _orientation(image)
    if with_exif:
        with suppress(*DECODER_ERRORS):  # damaged tags do not spoil the pixels
            metadata = replace(metadata, exif=exif_of(image))
            if image.format != "TIFF":  # whose tags mostly describe its own strips
                metadata = replace(metadata, exif_block=exif_block(image.getexif()))
    return ordinary_image(upright(pixels, orientation), name, metadata)


def _orientation(image: PIL.Image.Image) -> int:
    """What is left to do after loading: Pillow rotates TIFF and HEIF itself, and clears the tag."""
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _palette(image: PIL.Image.Image) -> Palette:
    """Pillow converts a row of all the indices, since it knows each format's way to store transparency."""
    row = image.crop((0, 0, _PALETTE_LENGTH, 1))
    row.putdata(range(_PALETTE_LENGTH))
    return tuple(map(tuple, _pixels(row)[0].tolist()))


def _pixels(image: PIL.Image.Image) -> np.ndarray:
    image.load()
    if image.mode == "I" and image.format == "PPM":  # 16 bits, which Pillow widens
        return np.asarray(image).astype(np.uint16)
    if image.mode.startswith("I") or image.mode == "F":  # converting these would clip them to white
        grey = np.asarray(image)
        if (clear := image.info.get("transparency")) is None:
            return grey
        return np.dstack([grey, np.where(grey == clear, 0, 65535)]).astype(np.uint16)
    if image.mode == "LAB":
        return np.asarray(image.getchannel("L"))
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _deep_colour(image: ImageFile.ImageFile, path: Path) -> np.ndarray | None:
    """Images of several channels and more than 8 bits, of which Pillow keeps only the top byte."""
    if image.format == "HEIF" and image.info.get("bit_depth", 8) > 8:
        return np.array(pillow_heif.open_heif(path, convert_hdr_to_8bit=False))
    if image.mode not in ("RGB", "RGBA", "LA"):
        return None
    tile: Any = image.tile[0] if image.tile else None
    if image.format == "JPEG2000" or (image.format == "PNG" and ";16" in tile.args):
        import imagecodecs

        return (imagecodecs.png_decode if image.format == "PNG" else imagecodecs.jpeg2k_decode)(
            path.read_bytes()
        )
    if image.format == "PPM" and tile.codec_name == "ppm" and tile.args[-1] > 255:
        count = image.height * image.width * 3
        return np.fromfile(path, ">u2", count, offset=tile.offset).reshape(image.height, image.width, 3)
    return None
