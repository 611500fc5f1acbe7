"""Any picture as a `Raster`, with all its bands, and the way back to a file."""

import os
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import tifffile
import torch
from PIL import Image

from anyview.errors import AnyviewError, require
from anyview.media.images import decode
from anyview.media.images.grey import read_pixels
from anyview.media.images.opening import ImageSource, source_name
from anyview.media.images.raster import ArrayRaster, Grid, Raster, Tile, assembled
from anyview.media.images.tiff_pages import read_tiff, write_tiff
from anyview.media.images.writing import check_writable, write_pixels

_LARGE = 100_000_000  # samples, past which a plain TIFF is read by windows too
_NO_RASTERIO = (
    'its georeferencing is not kept without rasterio: run pip install ".[geo]" in the anyview checkout'
)


def _open_tiff(path: Path) -> Raster | None:
    with decode.decoding(path), tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        is_geo, is_simple = page.is_geotiff, not (tiff.is_imagej or tiff.is_ome or page.is_dng)
        is_large = page.size > _LARGE and is_simple and page.tags.valueof("Orientation", 1) == 1
        is_large = is_large and sum(other.shape == page.shape for other in tiff.pages) == 1
    if (is_geo or is_large) and (
        find_spec("rasterio") or page.imagewidth * page.imagelength > decode.MAX_PIXELS
    ):
        require("geo", "rasterio")
        from anyview.media.images.geotiff import open_geotiff

        return open_geotiff(path)
    if (raster := read_tiff(path)) is not None and is_geo:
        raster.warnings.append(f"{path}: {_NO_RASTERIO}")
    return raster


def _indices(path: Path) -> ArrayRaster | None:
    with decode.opened_image(path) as image:
        if image.mode != "P":
            return None
        indices = decode.upright(np.asarray(image), decode.orientation_tag(image))
        raster = from_array(indices, str(path))
        raster.palette = image.getpalette()
        return raster


def has_bands_first(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[0] < min(shape[1:]) and shape[2] > 4


def from_array(pixels: np.ndarray, name: str, *, has_alpha: bool = False) -> ArrayRaster:
    """(H, W, bands)."""
    decode.check_size(name, *pixels.shape[1::-1])
    if pixels.dtype.kind not in "biuf":
        raise AnyviewError(f"{name}: pixels must be real numbers, not {pixels.dtype}")
    pixels = np.asarray(pixels, pixels.dtype.newbyteorder("="))
    return ArrayRaster(
        name=name,
        grid=Grid(pixels.shape[1::-1]),
        bands=pixels.shape[2],
        dtype=pixels.dtype,
        is_colour=pixels.shape[2] - has_alpha == 3,
        has_alpha=has_alpha,
        pixels=pixels,
    )


def as_array(source: np.ndarray | torch.Tensor) -> np.ndarray:
    if isinstance(source, np.ndarray):
        return source
    return (source.float() if source.dtype == torch.bfloat16 else source).detach().cpu().numpy()


def open_raster(source: ImageSource | Raster, *, keep_palette: bool = False) -> Raster:
    if isinstance(source, Raster):
        return source
    name = source_name(source)
    raster: Raster | None = None
    if isinstance(source, np.ndarray | torch.Tensor) and source.ndim == 3:
        array = as_array(source)
        array = np.moveaxis(array, 0, 2) if has_bands_first(array.shape) else array
        last = array[..., -1]  # an array does not say what its bands are, but alpha is mostly clear or opaque
        is_alpha = array.shape[2] in (2, 4) and last.size > 0 and np.isin(last, [0, last.max()]).mean() > 0.9
        raster = from_array(array, name, has_alpha=bool(is_alpha and last.max() in (1, 255, 65535)))
    elif isinstance(source, str | os.PathLike) and not decode.is_raw(path := Path(source)):
        raster = _open_tiff(path) if decode.is_tiff(path) else None
        raster = raster or (_indices(path) if keep_palette else None)
    if raster is None:
        pixels = read_pixels(source)
        raster = from_array(pixels, name, has_alpha=pixels.shape[2] in (2, 4))
    if (
        raster.nodata is None
        and isinstance(raster, ArrayRaster)
        and np.ma.is_masked(raster.masked(raster.pixels))
    ):
        raster.nodata = np.nan
    return raster


def _is_tiff_name(path: Path) -> bool:
    return path.suffix.lower() in (".tif", ".tiff")


def check_raster_writable(path: Path, like: Raster) -> None:
    check_writable(path, like.dtype)
    if not _is_tiff_name(path) and like.bands - like.has_alpha not in (1, 3):
        raise AnyviewError(f"{path}: {path.suffix} cannot hold {like.bands} bands of data; use .tif")


def write_raster(path: Path, like: Raster, grid: Grid, tiles: Iterable[Tile]) -> None:
    """With the bands, type and layout of `like`, on `grid`."""
    check_raster_writable(path, like)
    path.parent.mkdir(parents=True, exist_ok=True)
    is_large = grid.size[0] * grid.size[1] * like.bands > _LARGE and not like.pages and find_spec("rasterio")
    if _is_tiff_name(path) and (grid.geotransform or is_large):
        require("geo", "rasterio")
        from anyview.media.images.geotiff import write_geotiff

        write_geotiff(path, like, grid, tiles)
        return
    decode.check_size(path, *grid.size)
    pixels = assembled(tiles, grid.size, like)
    if _is_tiff_name(path):
        write_tiff(path, like, grid, pixels)
    elif like.palette and path.suffix.lower() == ".png":
        image = Image.fromarray(pixels[..., 0])
        image.putpalette(like.palette)
        with path.open("wb") as file:
            image.save(file, "PNG")
    else:
        write_pixels(
            path, np.array(like.palette, np.uint8).reshape(-1, 3)[pixels[..., 0]] if like.palette else pixels
        )
