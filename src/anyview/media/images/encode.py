"""Arrays -> image files, never at less than their own depth."""

import io
from pathlib import Path

import cv2
import numpy as np

from anyview.errors import AnyviewError

_TIFF = (".tif", ".tiff")
_JPEG = (".jpg", ".jpeg")
_DEPTHS = {".png": ("uint8", "uint16"), **dict.fromkeys((*_JPEG, ".webp", ".bmp"), ("uint8",))}
_LONGEST_SIDE = {".webp": 16383, **dict.fromkeys(_JPEG, 65500)}


def check_writable(path: Path, dtype: np.dtype | None) -> None:
    suffix = path.suffix.lower()
    if suffix not in (*_DEPTHS, *_TIFF):
        raise AnyviewError(f"{path}: the name must end in one of {', '.join((*_DEPTHS, *_TIFF))}")
    if dtype is not None and suffix not in _TIFF and dtype.name not in _DEPTHS[suffix]:
        advice = ".png or .tif" if dtype.name in _DEPTHS[".png"] else ".tif"
        raise AnyviewError(f"{path}: {suffix} cannot hold {dtype.name} pixels; use {advice}")


def write_pixels(path: Path, pixels: np.ndarray) -> None:
    """Write (H, W, C) grey or RGB, alpha last, in the format that the name says."""
    check_writable(path, pixels.dtype)
    suffix, channels = path.suffix.lower(), pixels.shape[2]
    path.parent.mkdir(parents=True, exist_ok=True)
    if suffix in _TIFF:
        import tifffile

        buffer = io.BytesIO()
        tifffile.imwrite(
            buffer,
            pixels[..., 0] if channels == 1 else pixels,
            photometric="rgb" if channels > 2 else "minisblack",
            extrasamples=["unassalpha"] if channels in (2, 4) else None,
            compression="zlib",
        )
        path.write_bytes(buffer.getvalue())
        return
    if max(pixels.shape) > _LONGEST_SIDE.get(suffix, max(pixels.shape)):
        raise AnyviewError(
            f"{path}: {suffix} holds at most {_LONGEST_SIDE[suffix]} pixels a side; use .png or .tif"
        )
    order = {1: [0], 2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[channels]
    _, encoded = cv2.imencode(suffix, pixels[..., order[:3] if suffix in _JPEG else order])
    path.write_bytes(encoded.tobytes())
