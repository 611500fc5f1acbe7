"""What all the readers share: errors that name the file, and EXIF's eight orientations."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import TiffImagePlugin

from anyview.errors import AnyviewError
from anyview.media.images.image import Image
from anyview.media.images.metadata import Metadata
from anyview.media.images.windows import Window

DECODER_ERRORS = (
    PIL.Image.DecompressionBombError,
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    LookupError,
    struct.error,
    # tifffile computes with whatever a damaged tag holds.
    ArithmeticError,
    AssertionError,
    TypeError,
)
TRANSPOSING = (5, 6, 7, 8)  # the orientations that swap the axes
_MIRRORING_X = (2, 3, 6, 7)  # and those that then reverse x
_MIRRORING_Y = (3, 4, 7, 8)


@contextmanager
def decoding(name: object) -> Iterator[None]:
    """Name the file in any error."""
    try:
        yield
    except PIL.UnidentifiedImageError as error:
        raise AnyviewError(f"{name}: not a picture in a known format, or damaged") from error
    except DECODER_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"damaged or truncated ({str(error).strip()})"
        raise AnyviewError(f"{name}: {cause}") from error


def is_tiff(path: Path) -> bool:
    with decoding(path), path.open("rb") as file:
        return file.read(4) in TiffImagePlugin.PREFIXES


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """(H, W, C) as a viewer shows the stored pixels."""
    pixels = np.atleast_3d(pixels)
    if orientation in TRANSPOSING:
        pixels = pixels.swapaxes(0, 1)
    if orientation in _MIRRORING_X:
        pixels = pixels[:, ::-1]
    if orientation in _MIRRORING_Y:
        pixels = pixels[::-1]
    return pixels


def to_stored_frame(orientation: int, size: tuple[int, int]) -> np.ndarray:
    """3x3, from the upright image of this size to the stored one, with (0, 0) at a pixel's corner."""
    matrix = np.eye(3, dtype=int)
    if orientation in _MIRRORING_X:
        matrix[0] = -1, 0, size[0]
    if orientation in _MIRRORING_Y:
        matrix[1] = 0, -1, size[1]
    return matrix[[1, 0, 2]] if orientation in TRANSPOSING else matrix


def stored_window(window: Window, orientation: int, size: tuple[int, int]) -> Window:
    """Where a window of the upright image lies among the stored pixels."""
    corners = to_stored_frame(orientation, size)[:2] @ np.array([window[::2], window[1::2], (1, 1)])
    return Window(*corners.min(1).tolist(), *corners.max(1).tolist())


def ordinary_image(pixels: np.ndarray, name: str, metadata: Metadata | None = None) -> Image:
    """An image of (H, W, C) pixels that are grey or RGB, and then alpha if C is even."""
    channels = pixels.shape[2]
    metadata = replace(metadata or Metadata(), is_colour=channels >= 3, has_alpha=channels in (2, 4))
    return Image.from_array(pixels, ("y", "x", "channel"), metadata, name)
