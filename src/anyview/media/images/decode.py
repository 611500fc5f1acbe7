"""What the old raster modules need until registration has moved off them."""

from typing import Any

from anyview.media.images.formats.common import decoding, is_tiff, upright  # noqa: F401
from anyview.media.images.formats.pillow import _orientation as orientation_tag  # noqa: F401
from anyview.media.images.formats.pillow import opened_file as opened_image  # noqa: F401
from anyview.media.images.formats.raw import is_raw  # noqa: F401
from anyview.media.images.limits import MAX_PIXELS, check_size  # noqa: F401

_YCBCR, _JPEG = 6, 7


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
