"""Cloud-optimised GeoTIFFs: tiles and overviews, laid out so that a viewer fetches only what it shows."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
import tifffile

from anyview.errors import WriteError
from anyview.media.images.formats.gdal import GDAL_ERRORS, gdal_settings, write_geotiff
from anyview.media.images.metadata import Metadata
from anyview.media.images.windows import Tile


def write_cog(
    path: Path,
    scratch: Path,
    about: Metadata,
    size: tuple[int, int],
    bands: int,
    dtype: np.dtype,
    tiles: Iterable[Tile],
) -> None:
    """Write tiles as for `write_geotiff`. GDAL makes this layout only by copying a file from `scratch`.

    Raises:
        WriteError: The file was not written whole.
    """
    plain = scratch / f"plain-{path.name}"
    write_geotiff(plain, about, size, bands, dtype, tiles, is_compressed=False)
    layout = {
        "compress": "deflate",
        "level": 1,
        "predictor": "yes",
        "bigtiff": "if_safer",
        "resampling": "average",
    }
    try:
        with gdal_settings(GDAL_PAM_ENABLED=False):
            rasterio.shutil.copy(plain.absolute(), path.absolute(), driver="COG", **layout)
        is_whole = _holds_all_its_blocks(path)
    except (*GDAL_ERRORS, tifffile.TiffFileError) as error:
        raise WriteError(f"{path}: cannot be written ({error}); the disk may be full") from error
    finally:
        plain.unlink()
    if not is_whole:
        raise WriteError(f"{path}: cannot be written (GDAL could not finish it; the disk may be full)")


def _holds_all_its_blocks(path: Path) -> bool:
    """GDAL swallows some failed writes."""
    with tifffile.TiffFile(path) as tiff:
        blocks = [
            block for page in tiff.pages for block in zip(page.dataoffsets, page.databytecounts, strict=True)
        ]
    file_size = path.stat().st_size
    return bool(blocks) and all(0 < start < start + length <= file_size for start, length in blocks)


def read_reduced(path: Path, max_side: int) -> np.ndarray:
    """Read an (h, w, bands) copy whose longer side is at most this, from the overviews."""
    with gdal_settings(), rasterio.open(path.absolute()) as file:
        scale = min(1, max_side / max(file.shape))
        shape = [math.ceil(scale * side) for side in file.shape]
        return np.moveaxis(
            file.read(out_shape=(file.count, *shape), resampling=rasterio.enums.Resampling.average), 0, 2
        )
