"""`open_image`: the one way from a file, a PIL image or an array to an `Image`."""

import os
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import PIL.Image

from anyview.errors import AnyviewError
from anyview.media.arrays import Tensor, is_array
from anyview.media.images.exif import Exif
from anyview.media.images.formats.arrays import open_array, open_ordinary_array
from anyview.media.images.formats.common import is_tiff
from anyview.media.images.formats.pillow import (
    exif_of,
    open_pil_image,
    open_pillow_file,
    opened_file,
    path_if_sideways_tiff,
)
from anyview.media.images.formats.raw import is_raw, open_raw, raw_exif
from anyview.media.images.image import Image
from anyview.media.images.limits import check_size

ImageSource = str | os.PathLike[str] | PIL.Image.Image | np.ndarray | Tensor | Image
_GDAL_DRIVERS = {"JPEG": "JPEG", "MPO": "JPEG", "PNG": "PNG", "GIF": "GIF", "BMP": "BMP", "WEBP": "WEBP"}
_JPEG_2000_DRIVER = "JP2OpenJPEG"
_GEO_BOXES = (bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03"), b"gml.data")  # GeoJP2's and GMLJP2's
_HEADER_BYTES = 1 << 16


def source_name(source: object, otherwise: str = "the image") -> str:
    if isinstance(source, str | os.PathLike):
        return str(source)
    return source.name if isinstance(source, Image) else getattr(source, "filename", "") or otherwise


def source_files(source: object) -> list[Path]:
    """The files behind a path or an `Image`, which a job must not write over. An array has none."""
    if isinstance(source, str | os.PathLike):
        return [Path(source)]
    return list(source.files) if isinstance(source, Image) else []


def open_image(source: ImageSource) -> Image:
    """Open an image with all its bands, named axes and metadata.

    A TIFF's pixels are decoded only when they are read. Other formats have to be decoded whole, and are at
    once. A file of an OME set gives its own planes, and not those of the other files.

    Args:
        source: A path, a PIL image, an `Image`, or an array or tensor of (H, W), (H, W, bands) or
            (bands, H, W). `Image.from_array` takes any other axes.

    Returns:
        The image, upright as a viewer shows it, with the type and the values that the file stores.

    Raises:
        AnyviewError: If the source is no image, is damaged, or is past a limit.

    Examples:
        >>> image = open_image("scene.tif")
        >>> corner = image.read(Window(left=0, top=0, right=512, bottom=512))
        >>> overview = image.read(step=16)
    """
    return _open(source, is_whole=True)


def open_first_plane(source: ImageSource) -> Image:
    """Open what a viewer shows first, without the time that the other planes and the metadata would take."""
    image = _open(source, is_whole=False)
    check_size(image.name, *image.size)
    return image


def _open(source: ImageSource, *, is_whole: bool) -> Image:
    name = source_name(source)
    if isinstance(source, Image):
        return source if is_whole else source.select(position=0, page=0, time=0, z=0)
    if isinstance(source, str | os.PathLike):
        return _open_file(Path(source), is_whole)
    if isinstance(source, PIL.Image.Image):
        path = path_if_sideways_tiff(source)
        return open_pil_image(source, name, with_exif=is_whole) if path is None else _open_file(path, False)
    if is_array(source):
        return open_array(source, name) if is_whole else open_ordinary_array(source, name)
    raise AnyviewError(f"expected a path, PIL image, array or tensor, not {type(source).__name__}")


def _open_file(path: Path, is_whole: bool) -> Image:
    if is_raw(path):
        return replace(open_raw(path, with_exif=is_whole), files=(path,))
    if is_tiff(path):
        return _open_tiff(path, is_whole)
    image = replace(open_pillow_file(path, with_exif=is_whole), files=(path,))
    driver = _driver_if_georeferenced(path) if is_whole else None
    return image if driver is None else _georeferenced(image, path, driver, image.metadata.exif.orientation)


def _open_tiff(path: Path, is_whole: bool) -> Image:
    from anyview.media.images.formats.tiff.reading import TiffReader, tiff_exif

    reader = TiffReader(path)
    if reader.is_raw:
        return replace(open_raw(path, with_exif=is_whole), files=(path,))
    if not is_whole:
        return reader.first_plane()
    image = reader.whole_file()
    exif, block = tiff_exif(path, image.size)
    about = replace(image.metadata, exif=exif, exif_block=block)
    image = replace(image, metadata=about, files=image.files or (path,))
    if reader.is_georeferenced or _has_sidecar(path) or (reader.has_gdal_tags and find_spec("rasterio")):
        return _georeferenced(image, path, "GTiff", reader.orientation)
    return image


def _has_sidecar(path: Path) -> bool:
    """A world file, GDAL's own notes, MapInfo's, or a satellite's coefficients."""
    suffix = path.suffix
    endings = [
        f"{suffix[:2]}{suffix[-1:]}w",
        f"{suffix}w",
        ".wld",
        f"{suffix}.aux.xml",
        ".tab",
        ".rpb",
        "_rpc.txt",
    ]
    spellings = {form for ending in endings for form in (ending, ending.lower(), ending.upper())}
    return any(os.path.isfile(path.parent / (path.stem + ending)) for ending in spellings)  # noqa: PTH113


def _driver_if_georeferenced(path: Path) -> str | None:
    has_sidecar = _has_sidecar(path)
    with opened_file(path) as image:
        if image.format != "JPEG2000":
            return _GDAL_DRIVERS.get(image.format or "") if has_sidecar else None
        with path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
    return _JPEG_2000_DRIVER if has_sidecar or any(box in header for box in _GEO_BOXES) else None


def _georeferenced(image: Image, path: Path, driver: str, orientation: int) -> Image:
    if find_spec("rasterio") is None:
        advice = 'run pip install ".[geo]" in the anyview checkout'
        warning = f"{path}: its georeferencing is not kept without rasterio: {advice}"
        return replace(image, warnings=(*image.warnings, warning))
    from anyview.media.images.formats.gdal import with_gdal_metadata

    return with_gdal_metadata(image, path, driver, orientation)


def read_exif(path: Path) -> Exif:
    """A file's EXIF, without decoding its pixels. What is missing or damaged is left at its default."""
    try:
        if is_raw(path):
            return raw_exif(path)
        with opened_file(path) as image:
            return exif_of(image)
    except AnyviewError:  # a TIFF whose pixels Pillow does not know, such as a multispectral one
        from anyview.media.images.formats.tiff.reading import tiff_exif

        return tiff_exif(path, None)[0]
