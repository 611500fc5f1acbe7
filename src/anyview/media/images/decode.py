"""Image files and PIL images -> (H, W, C) arrays: grey or RGB, alpha last, upright, at their own depth."""

import os
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin, UnidentifiedImageError

from anyview.errors import AnyviewError, require

MAX_PIXELS = 300_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "BMP", "GIF", "PPM", "JPEG2000")
_SUFFIXES = "jpg jpeg jfif mpo png tif tiff webp heic heif hif avif bmp gif ppm pgm pbm pnm pfm jp2"
_RAW_SUFFIXES = "dng cr2 cr3 crw nef nrw arw raf orf rw2 pef srw 3fr iiq"
_DECODER_ERRORS = (
    Image.DecompressionBombError,
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    LookupError,
    struct.error,
)
_WHITE_IS_ZERO, _YCBCR, _JPEG = 0, 6, 7  # TIFF's codes


def list_images(folder: Path) -> list[Path]:
    """The picture files in a folder and below it, linked folders included, sorted. Hidden ones are not."""
    if not folder.is_dir():
        raise AnyviewError(f"{folder}: not a folder")
    suffixes = {f".{suffix}" for suffix in f"{_SUFFIXES} {_RAW_SUFFIXES}".split()}
    return [path for path in list_files(folder) if path.suffix.lower() in suffixes]


def expand_folders(sources: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The files, and the pictures in the folders, each folder's in the order of their numbers."""
    paths = []
    for path in map(Path, [sources] if isinstance(sources, str | os.PathLike) else sources):
        inside = list_images(path) if path.is_dir() else [path]
        if not inside:
            raise AnyviewError(f"{path}: holds no pictures")
        paths += sorted(inside, key=lambda one: natural_order(str(one).casefold()))
    return paths


def list_files(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise AnyviewError(f"{error.filename}: {error.strerror}") from error

    found, seen, waiting = list[Path](), set(), [folder]
    for top in waiting:  # links come last, so that a folder that is reached twice keeps its own name
        for parent, folders, names in os.walk(top, onerror=refuse):
            if (real := Path(parent).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            links = (Path(parent, name) for name in folders if Path(parent, name).is_symlink())
            waiting += (link for link in links if not real.is_relative_to(link.resolve()))
            found += (Path(parent, name) for name in names if not name.startswith("."))
    return sorted(path for path in found if path.is_file() or not path.exists())  # a broken link is named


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
    """Name the file in any error."""
    try:
        yield
    except UnidentifiedImageError as error:
        raise AnyviewError(f"{name}: not a picture in a known format, or damaged") from error
    except _DECODER_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"damaged or truncated ({str(error).strip()})"
        raise AnyviewError(f"{name}: {cause}") from error


@contextmanager
def opened_image(path: Path) -> Iterator[ImageFile.ImageFile]:
    """Opened by its format's own class: `Image.open` has a size limit that only a global can raise.

    Pillow gets a stream and no name, or it would map the file, and scramble a TIFF that is on its side.
    """
    with decoding(path), path.open("rb") as file:
        start = file.read(32)
        Image.init()
        openers: list[Any] = [Image.OPEN[name] for name in _FORMATS if name in Image.OPEN]
        for opener, accepts in (*openers, (pillow_heif.HeifImageFile, pillow_heif.is_supported)):
            if accepts(start) is True:
                file.seek(0)
                with opener(file) as image:
                    check_size(path, *image.size)
                    yield image
                return
        raise UnidentifiedImageError


def is_tiff(path: Path) -> bool:
    with decoding(path), path.open("rb") as file:
        return file.read(4) in TiffImagePlugin.PREFIXES


def is_raw(path: Path) -> bool:
    return path.suffix.lower()[1:] in _RAW_SUFFIXES.split()


def decode_file(path: Path) -> np.ndarray:
    """The first picture in a file."""
    if is_raw(path):
        return _developed(path)
    with decoding(path):
        if is_tiff(path) and (pixels := _tiff_pixels(path)) is not None:
            return pixels
    with opened_image(path) as image:
        pixels = _deep_colour(image, path)
        return upright(_pixels(image) if pixels is None else pixels, orientation_tag(image))


def _developed(path: Path) -> np.ndarray:
    """A raw file, as 16-bit RGB. Other decoders find only its thumbnail."""
    try:
        require("raw", "rawpy")
    except AnyviewError as error:
        raise AnyviewError(f"{path}: a raw file; {error}") from error
    import rawpy

    try:
        with decoding(path), path.open("rb") as file, rawpy.imread(file) as raw:
            check_size(path, raw.sizes.width, raw.sizes.height)
            return raw.postprocess(use_camera_wb=True, output_bps=16)
    except rawpy.LibRawError as error:
        raise AnyviewError(f"{path}: not a raw file that LibRaw can develop ({error})") from error


def decode_pil(image: Image.Image, name: str) -> np.ndarray:
    if getattr(image, "tile", None) and getattr(image, "fp", True) is None:
        raise AnyviewError(f"{name}: the PIL image was closed before it was loaded; pass its path")
    if getattr(image, "tile", None) and image.format == "TIFF" and (path := getattr(image, "filename", "")):
        with decoding(name):  # see `opened_image`
            if image.tell() == 0 and image.getexif().get(ExifTags.Base.Orientation, 1) > 4:
                return decode_file(Path(path))
    with decoding(name):
        check_size(name, *image.size)
        return upright(_pixels(image), orientation_tag(image))


def _pixels(image: Image.Image) -> np.ndarray:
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


def _tiff_pixels(path: Path) -> np.ndarray | None:
    """None for what Pillow reads better: palettes, CMYK, Lab and fewer than 8 bits."""
    import tifffile  # late, since it loads imagecodecs

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        if page.is_dng:
            return _developed(path)
        check_size(path, page.imagewidth, page.imagelength)
        if not has_plain_samples(page):
            if page.bitspersample > 8:
                raise AnyviewError(f"{path}: a TIFF of more than 8 bits must hold grey, RGB or plain bands")
            return None
        pixels = np.atleast_3d(np.moveaxis(page.asarray(), 0, 2) if page.axes == "SYX" else page.asarray())
        return upright(_as_shown(pixels, page), page.tags.valueof("Orientation", 1))


def has_plain_samples(page: Any) -> bool:
    """Whether tifffile gives a page's samples as grey, RGB or bands of data."""
    is_jpeg_colour = page.photometric == _YCBCR and page.compression == _JPEG
    return (
        page.bitspersample >= 8
        and page.axes in ("YX", "YXS", "SYX")
        and (page.photometric <= 2 or is_jpeg_colour)
    )


def has_alpha(page: Any) -> bool:
    """An extra band is alpha only where the file says so."""
    return bool(page.extrasamples and page.extrasamples[-1])


def nodata_value(page: Any) -> float | None:
    stated = page.tags.valueof("GDAL_NODATA")
    return None if stated is None else float(stated)


def _as_shown(samples: np.ndarray, page: Any) -> np.ndarray:
    """Grey or RGB, then alpha, from any number of bands. No-data becomes transparent."""
    bands = samples[..., :-1] if has_alpha(page) else samples
    shown = samples[..., -1] if has_alpha(page) else None
    if (nodata := nodata_value(page)) is not None and (is_missing := (bands == nodata).all(2)).any():
        opaque = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
        shown = np.where(is_missing, 0, opaque if shown is None else shown).astype(samples.dtype)
    colour = bands[..., : 3 if bands.shape[2] >= 3 else 1]
    if page.photometric == _WHITE_IS_ZERO:
        colour = (255 if colour.dtype == np.uint8 else colour.max()) - colour
    return colour if shown is None else np.dstack([colour, shown])


def orientation_tag(image: Image.Image) -> int:
    """What is left to do after loading: Pillow rotates TIFF and HEIF itself, and clears the tag."""
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    pixels = np.atleast_3d(pixels)
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels
