"""Video files, folders of frames, arrays and live sources -> frames, streamed in order of time."""

import logging
import math
import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from anyview.errors import AnyviewError, require
from anyview.media.arrays import Tensor, as_array, is_array
from anyview.media.images import list_images, natural_order, read_pixels, read_preview
from anyview.media.video.frame import Frame

_logger = logging.getLogger(__name__)


class Live(NamedTuple):
    """Nothing else is ever taken for a camera or a network address."""

    address: str


VideoSource = str | os.PathLike[str] | np.ndarray | Tensor | Live
_SUFFIXES = "mp4 m4v mov avi mkv webm mpg mpeg mts m2ts ts wmv flv 3gp ogv"
VIDEO_SUFFIXES = tuple(f".{suffix}" for suffix in _SUFFIXES.split())
DEFAULT_FPS = 25.0  # of frames that carry no times
_FRAMES_MEASURED = 32  # of a folder, for its range of values
_OUTLIER_PERCENT = 0.1


def check_fps(fps: float) -> None:
    if not isinstance(fps, Real) or not 0 < fps < math.inf:
        raise AnyviewError(f"fps must be a positive number, not {fps!r}")


def stream_frames(
    source: VideoSource,
    size: int | None,
    fps: float = DEFAULT_FPS,
    *,
    warn: Callable[[str], object] = _logger.warning,
) -> Iterator[Frame]:
    """Upright (size, size, 3) uint8 frames; at their own size if `size` is None.

    `warn` is told of frames that are damaged or cut off.
    """
    check_fps(fps)
    if is_array(source):
        readers = _array_readers(as_array(source), size)
    elif not isinstance(source, str | os.PathLike | Live):
        raise AnyviewError(f"expected a path, array or tensor, not {type(source).__name__}")
    elif not isinstance(source, Live) and Path(source).is_dir():
        readers = _folder_readers(_numbered_frames(Path(source)), size)
    else:
        require("video", "av")
        from anyview.media.video.containers import file_frames, live_frames

        return (
            live_frames(source.address, size, warn)
            if isinstance(source, Live)
            else file_frames(Path(source), size, warn)
        )
    return (Frame((index + 1) / fps, cache(read)) for index, read in enumerate(readers))


def _numbered_frames(folder: Path) -> list[Path]:
    paths = sorted(
        list_images(folder), key=lambda path: natural_order(str(path.relative_to(folder)).casefold())
    )
    if not paths:
        raise AnyviewError(f"{folder}: holds no frames")
    return paths


def _still(pixels: np.ndarray, size: int | None, span: Callable[[], tuple[float, float]]) -> np.ndarray:
    """Deep frames share one `span` of values: stretching each by itself would look like motion."""
    pixels = read_pixels(pixels)
    if pixels.dtype != np.uint8:
        low, high = span()
        colour = np.nan_to_num(pixels[..., : 1 if pixels.shape[2] < 3 else 3] - np.float32(low))
        pixels = np.rint(colour * (255 / (high - low or 1))).clip(0, 255).astype(np.uint8)
    pixels = read_preview(pixels, 1 << 20 if size is None else 8 * size).pixels
    return pixels if size is None else cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA)


def _folder_readers(paths: list[Path], size: int | None) -> Iterator[Callable[[], np.ndarray]]:
    @cache
    def span() -> tuple[float, float]:
        images = map(read_pixels, paths[:: math.ceil(len(paths) / _FRAMES_MEASURED)])
        shares = _OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT
        ends = np.array(
            [np.nanpercentile(one[..., : 1 if one.shape[2] < 3 else 3] * 1.0, shares) for one in images]
        )
        return float(np.nanmin(ends)), float(np.nanmax(ends))

    return (partial(lambda path: _still(read_pixels(path), size, span), path) for path in paths)


def _array_readers(source: np.ndarray, size: int | None) -> Iterator[Callable[[], np.ndarray]]:
    if source.ndim not in (3, 4) or not source.size or source.dtype.kind not in "iuf":
        raise AnyviewError(
            f"a video must be numbers, (T, H, W), (T, H, W, C) or (T, C, H, W), not {source.shape}"
        )
    low, high = (0.0, 255.0) if source.dtype == np.uint8 else (float(source.min()), float(source.max()))
    if not math.isfinite(high - low):
        raise AnyviewError("the video holds values that are not finite")
    return (partial(_still, frame, size, lambda: (low, high)) for frame in source)
