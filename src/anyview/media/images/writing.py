"""`write_image`: from an `Image`, or tiles of one, to a file. Nothing is written at less than its depth."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from anyview.errors import AnyviewError, require
from anyview.media.images.formats.common import ordinary_image
from anyview.media.images.image import Image
from anyview.media.images.limits import MAX_TILED_PIXELS, check_samples, check_size
from anyview.media.images.metadata import Metadata, PixelGrid, Pyramid
from anyview.media.images.windows import Tile, assembled
from anyview.output import output

_logger = logging.getLogger(__name__)
_TIFF = (".tif", ".tiff")
_JPEG = (".jpg", ".jpeg")
_DEPTHS = {".png": ("uint8", "uint16"), **dict.fromkeys((*_JPEG, ".webp", ".bmp"), ("uint8",))}
_LONGEST_SIDE = {".png": 1_000_000, ".webp": 16383, **dict.fromkeys(_JPEG, 65500)}
_WITH_PALETTE = {".png": "PNG", ".bmp": "BMP"}
_MAX_EXIF_BYTES = 65_000  # what one JPEG segment holds
_OPENCV_ORDER = {1: [0], 2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}


def _stored_type(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype


def check_writable(path: Path, dtype: np.dtype | None) -> None:
    """Refuse a name whose format is not written, or cannot hold this type."""
    suffix = path.suffix.lower()
    if suffix not in (*_DEPTHS, *_TIFF):
        raise AnyviewError(f"{path}: the name must end in one of {', '.join((*_DEPTHS, *_TIFF))}")
    if dtype is not None and suffix not in _TIFF and _stored_type(dtype).name not in _DEPTHS[suffix]:
        advice = ".png or .tif" if dtype.name in _DEPTHS[".png"] else ".tif"
        raise AnyviewError(f"{path}: {suffix} cannot hold {dtype.name} pixels; use {advice}")


def check_image_writable(path: Path, image: Image, grid: PixelGrid | None = None) -> None:
    """Refuse now what `write_image` would refuse after the work, for the format or for the size."""
    check_writable(path, image.dtype)
    suffix, grid = path.suffix.lower(), grid or image.grid
    if suffix not in _TIFF:
        if image.bands > image.length("channel") or image.bands - image.metadata.has_alpha not in (1, 3):
            raise AnyviewError(f"{path}: {path.suffix} cannot hold {image.bands} bands of data; use .tif")
        if max(grid.size) > _LONGEST_SIDE.get(suffix, max(grid.size)):
            raise AnyviewError(
                f"{path}: {suffix} cannot hold a side over {_LONGEST_SIDE[suffix]} pixels; use .tif"
            )
        check_size(path, *grid.size)
        return
    from anyview.media.images.formats.tiff.writing import samples_per_page

    check_size(path, *grid.size, MAX_TILED_PIXELS)
    if grid.georeferencing:
        require("geo", "rasterio")
    elif image.metadata.tiff.dialect == "imagej":  # whose pages are written whole
        check_samples(path, grid.size[0] * grid.size[1] * samples_per_page(image))


def write_image(
    path: Path,
    image: Image,
    *,
    grid: PixelGrid | None = None,
    tiles: Iterable[Tile] | None = None,
    keeps_exif: bool = False,
    pyramid: Pyramid = None,
) -> None:
    """Write an image with its metadata, in the format that the name says, straight to `path`.

    Args:
        path: A name that ends in .tif, .tiff, .png, .jpg, .jpeg, .webp or .bmp. Only TIFF holds every type,
            axis and unit.
        image: What to write. With `tiles`, it gives only the axes, the type and the metadata.
        grid: The size, georeferencing and pixel size of what the tiles fill, in place of the image's own.
        tiles: The values, row by row and each with all of the image's bands.
        keeps_exif: Whether the camera's record still holds on `grid`, as it does for an aligned frame.
        pyramid: Add smaller levels to a TIFF, each pixel the "mean" of four or, for labels, the "nearest".

    Raises:
        AnyviewError: If the format cannot hold the image, or it is past a limit.
        OSError: If the file cannot be written. Inside `output` this becomes a `WriteError`.

    Examples:
        >>> about = Metadata(pixel_size=PixelSize(65, 65, "nm"), time_interval=Quantity(2, "min"))
        >>> write_image(Path("movie.tif"), Image.from_array(frames, ("time", "y", "x"), about))
    """
    if grid is not None and tiles is None and grid.size != image.size:
        raise ValueError("a grid of another size needs tiles to fill it")
    check_image_writable(path, image, grid)
    about = image.metadata if grid is None else image.metadata.on_grid(grid)
    if keeps_exif:
        about = replace(about, exif_block=image.metadata.exif_block)
    size, dtype, is_own = (grid or image.grid).size, _stored_type(image.dtype), tiles is None
    if tiles is None:
        tiles = _own_tiles(image)
    else:
        about = replace(about, nodata=image.nodata)
    if image.dtype.kind == "b":
        tiles = (tile._replace(pixels=tile.pixels * np.uint8(255)) for tile in tiles)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() not in _TIFF:
        if about.georeferencing:
            _logger.warning("%s: only a .tif keeps the georeferencing", path.name)
        _write_ordinary(path, assembled(tiles, size, image.bands, dtype), about)
    elif about.georeferencing:
        from anyview.media.images.formats.gdal import write_geotiff

        write_geotiff(path, about, size, image.bands, dtype, tiles)
    else:
        from anyview.media.images.formats.tiff.writing import write_tiff

        write_tiff(
            path, image, about, size, dtype, None if is_own and dtype == image.dtype else tiles, pyramid
        )


def save_image(path: str | os.PathLike[str], image: Image) -> None:
    """Save an image with its axes and metadata. If that fails, an earlier file of this name stays whole.

    Args:
        path: A name that ends in .tif, .tiff, .png, .jpg, .jpeg, .webp or .bmp. Only TIFF holds every type,
            axis and unit.
        image: From `open_image` or `Image.from_array`.

    Raises:
        AnyviewError: If the format cannot hold the image, `path` is a file that the image is read from, or
            the file cannot be written.

    Examples:
        >>> save_image("first.ome.tif", open_image("cells.ome.tif").select(time=0))
    """
    if not isinstance(image, Image):
        raise AnyviewError(f"expected an Image, not {type(image).__name__}; pass it to open_image first")
    with output(None, image.files, job="image") as out:
        write_image(out.named(Path(path)), image)


def write_pixels(path: Path, pixels: np.ndarray) -> None:
    """Write (H, W, C) grey or RGB, alpha last, in the format that the name says."""
    write_image(path, ordinary_image(pixels, str(path)))


def _own_tiles(image: Image) -> Iterator[Tile]:
    for window in image.strips(image.whole):
        has_data = image.source.read_mask(window)
        covered = np.ones(window.size[::-1], bool) if has_data is None else has_data
        yield Tile(window.left, window.top, image.read_values(window), covered)


def _write_ordinary(path: Path, pixels: np.ndarray, about: Metadata) -> None:
    suffix = path.suffix.lower()
    exif = about.exif_block if len(about.exif_block) < _MAX_EXIF_BYTES else b""
    if about.palette and suffix in _WITH_PALETTE and pixels.dtype == np.uint8:
        indexed = PIL.Image.fromarray(pixels[..., 0])
        indexed.putpalette(np.array(about.palette, np.uint8).tobytes(), "RGBA"[: len(about.palette[0])])
        indexed.save(path, _WITH_PALETTE[suffix], exif=exif)
        return
    pixels = Image.from_array(pixels, ("y", "x", "channel"), about).shown().read_values()
    order = _OPENCV_ORDER[pixels.shape[2]]
    pixels = pixels[..., order[:3] if suffix in _JPEG else order]
    if exif and suffix != ".bmp":
        block = np.frombuffer(exif, np.uint8)
        is_encoded, content = cv2.imencodeWithMetadata(suffix, pixels, [cv2.IMAGE_METADATA_EXIF], [block])
    else:
        is_encoded, content = cv2.imencode(suffix, pixels)
    if not is_encoded:
        raise AnyviewError(f"{path}: {suffix} cannot hold this image; use .tif")
    path.write_bytes(content.tobytes())
