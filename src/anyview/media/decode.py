"""Image files and PIL images -> (H, W, C) arrays: grey or RGB, alpha last, upright, at their own depth."""

import re
import struct
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin, UnidentifiedImageError

from anyview.errors import AnyviewError

MAX_PIXELS = 300_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF", "BMP", "GIF", "PPM", "JPEG2000")
_SUFFIXES = "jpg jpeg jfif mpo png tif tiff webp heic heif hif avif bmp gif ppm pgm pbm pnm pfm jp2"
_DECODER_ERRORS = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    LookupError,
    struct.error,
)
_PILLOW_LIMIT = threading.RLock()


def list_images(folder: Path) -> list[Path]:
    """The picture files in a folder and below it, sorted. Hidden files and folders are passed over."""
    if not folder.is_dir():
        raise AnyviewError(f"{folder}: not a folder")
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower()[1:] in _SUFFIXES.split()
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def natural_order(name: str) -> list[str | int]:
    """img2 before img10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def check_size(name: object, width: int, height: int) -> None:
    if not width * height:
        raise AnyviewError(f"{name}: has no pixels")
    if width * height > MAX_PIXELS:
        raise AnyviewError(f"{name}: {width}x{height} is past the limit of {MAX_PIXELS // 10**6} megapixels")


@contextmanager
def decoding(name: object) -> Iterator[None]:
    """Name the file in any error, and put our size limit in place of Pillow's lower one meanwhile."""
    with _PILLOW_LIMIT, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # about damaged metadata, without the file's name
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        except UnidentifiedImageError as error:
            raise AnyviewError(f"{name}: not a picture in a known format, or damaged") from error
        except _DECODER_ERRORS as error:
            cause = getattr(error, "strerror", None) or f"damaged or truncated ({str(error).strip()})"
            raise AnyviewError(f"{name}: {cause}") from error
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def decode_file(path: Path) -> np.ndarray:
    """The first picture in a file."""
    pillow_heif.register_heif_opener()
    with decoding(path):
        with path.open("rb") as file:
            is_tiff = file.read(4) in TiffImagePlugin.PREFIXES
        if is_tiff and (pixels := _deep_tiff(path)) is not None:
            return pixels
        with Image.open(path, formats=_FORMATS) as image:
            check_size(path, *image.size)
            pixels = _deep_colour(image, path)
            return _upright(_pixels(image) if pixels is None else pixels, orientation_tag(image))


def decode_pil(image: Image.Image, name: str) -> np.ndarray:
    with decoding(name):
        check_size(name, *image.size)
        return _upright(_pixels(image), orientation_tag(image))


def _pixels(image: Image.Image) -> np.ndarray:
    image.load()
    if image.mode == "I" and image.format == "PPM":  # 16 bits, which Pillow widens
        return np.asarray(image).astype(np.uint16)
    if image.mode.startswith("I") or image.mode == "F":  # converting these would clip them to white
        return np.asarray(image)
    if image.mode == "LAB":
        return np.asarray(image.getchannel("L"))
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _deep_colour(image: ImageFile.ImageFile, path: Path) -> np.ndarray | None:
    """Pictures of several channels and more than 8 bits, of which Pillow keeps only the top byte."""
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


def _deep_tiff(path: Path) -> np.ndarray | None:
    """TIFFs of more than 8 bits: Pillow opens only some of them."""
    import tifffile  # late, since it loads imagecodecs

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        check_size(path, page.imagewidth, page.imagelength)
        if page.bitspersample <= 8:
            return None
        if page.axes not in ("YX", "YXS", "SYX") or page.samplesperpixel > 4 or page.photometric > 2:
            raise AnyviewError(
                f"{path}: a TIFF of more than 8 bits must be grey or RGB, with or without alpha"
            )
        pixels = np.moveaxis(page.asarray(), 0, 2) if page.axes == "SYX" else page.asarray()
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            pixels = pixels.max() - pixels
        return _upright(pixels, page.tags.valueof("Orientation", 1))


def orientation_tag(image: Image.Image) -> int:
    """What is left to do after loading: Pillow rotates TIFF and HEIF itself, and clears the tag."""
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    pixels = np.atleast_3d(pixels)
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels
