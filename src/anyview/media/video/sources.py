"""Video files, folders of frames, arrays, iterables and live sources -> frames, streamed in order of time."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator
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
from anyview.media.video.live import MAX_LAG_SECONDS, LiveReader

_logger = logging.getLogger(__name__)


class Live(NamedTuple):
    """A source that does not wait for us. Nothing else is ever taken for a camera or a network address."""

    source: "VideoSource"  # text is a camera's number, a URL, or "-" for standard input
    may_drop_frames: bool = True


VideoSource = str | os.PathLike[str] | np.ndarray | Tensor | Iterable[np.ndarray] | Live
SKELETON_SUFFIXES = ".npy", ".skeleton"
_SUFFIXES = "mp4 m4v mov avi mkv webm mpg mpeg mts m2ts ts wmv flv 3gp ogv"
VIDEO_SUFFIXES = tuple(f".{suffix}" for suffix in _SUFFIXES.split())
DEFAULT_FPS = 25.0  # of frames that carry no times
_FRAMES_MEASURED = 32  # of a folder, for its range of values
_OUTLIER_PERCENT = 0.1
_MAX_JOINT_VALUES = 6  # such as x, y, z and a confidence; no frame is so narrow
_JOINT_COUNTS = (*range(27), 33)  # of the usual skeletons
MOST_SLOTS = 10  # for people, in an array of joints


def is_live_address(source: object) -> bool:
    """Whether this is text that names no file, but a camera's number, a URL or standard input."""
    is_address = isinstance(source, str) and (source.isdecimal() or source == "-" or "://" in source)
    return is_address and not Path(str(source)).exists()


def without_password(address: str) -> str:
    return address.rpartition("@")[2] if "://" in address else address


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
    if isinstance(source, Live):
        return _live_frames(source, size, fps, warn)
    if is_array(source):
        readers = _array_readers(as_array(source), size)
    elif not isinstance(source, str | os.PathLike):
        if not isinstance(source, Iterable) or isinstance(source, bytes | dict):
            raise AnyviewError(
                f"expected a path, an array or an iterable of frames, not {type(source).__name__}"
            )
        readers = _iterable_readers(source, size)
    elif Path(source).is_dir():
        readers = _folder_readers(_numbered_frames(Path(source)), size)
    elif isinstance(source, str) and "://" in source and is_live_address(source):
        raise AnyviewError(
            f"{without_password(source)}: not a readable video file; to watch a stream, use follow"
        )
    elif Path(source).suffix.lower() in SKELETON_SUFFIXES:
        raise AnyviewError(f"{source}: is a file of joints, where a video is needed")
    else:
        require("video", "av")
        from anyview.media.video.containers import file_frames

        return file_frames(Path(source), size, warn)
    return (Frame((index + 1) / fps, cache(read)) for index, read in enumerate(readers))


def _live_frames(live: Live, size: int | None, fps: float, warn: Callable[[str], object]) -> Iterator[Frame]:
    if isinstance(live.source, str):
        require("video", "av")
        from anyview.media.video.containers import live_frames

        frames = live_frames(live.source, without_password(live.source), size, warn)
    else:
        frames = stream_frames(live.source, size, fps, warn=warn)
    on_drop = partial(warn, "frames come faster than they can be analysed, so some are dropped")
    return iter(LiveReader(frames, MAX_LAG_SECONDS if live.may_drop_frames else math.inf, on_drop))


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


def holds_joints(array: np.ndarray) -> bool:
    """Whether it is (frames, joints, values), or that with an axis of people before or after the frames."""
    if array.ndim == 3:
        return array.shape[2] <= _MAX_JOINT_VALUES
    has_few = min(array.shape[:2]) <= MOST_SLOTS and array.shape[2] in _JOINT_COUNTS
    return array.dtype != np.uint8 and has_few and array.shape[3] in (2, 3)


def _iterable_readers(frames: Iterable[object], size: int | None) -> Iterator[Callable[[], np.ndarray]]:
    """Deep frames share the span of the values that have come so far."""
    low, high, count = math.inf, -math.inf, 0
    for count, frame in enumerate(frames, 1):
        pixels = np.array(as_array(frame))  # a copy, since a camera's library may fill one buffer again
        if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "iuf" or not pixels.size:
            raise AnyviewError(
                f"frame {count} must be an image, (H, W) or (H, W, C), not {type(frame).__name__}"
            )
        if pixels.shape[1] <= _MAX_JOINT_VALUES:
            raise AnyviewError(f"frame {count} is {pixels.shape}, so it holds joints and not an image")
        if pixels.dtype != np.uint8:
            if not np.isfinite(pixels).all():
                raise AnyviewError(f"frame {count} holds values that are not finite")
            low, high = min(low, float(pixels.min())), max(high, float(pixels.max()))
        yield partial(_still, pixels, size, partial(lambda *span: span, low, high))
    if not count:
        raise AnyviewError("the video holds no frames")


def _array_readers(source: np.ndarray, size: int | None) -> Iterator[Callable[[], np.ndarray]]:
    if source.ndim not in (3, 4) or not source.size or source.dtype.kind not in "iuf":
        raise AnyviewError(
            f"a video must be numbers, (T, H, W), (T, H, W, C) or (T, C, H, W), not {source.shape}"
        )
    if holds_joints(source):
        raise AnyviewError(
            f"an array of {source.shape} holds joints or one image, and not frames; "
            "only a model that was trained on files of joints takes joints"
        )
    low, high = (0.0, 255.0) if source.dtype == np.uint8 else (float(source.min()), float(source.max()))
    if not math.isfinite(high - low):
        raise AnyviewError("the video holds values that are not finite")
    return (partial(_still, frame, size, lambda: (low, high)) for frame in source)
