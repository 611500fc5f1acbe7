"""Video files, folders of frames and arrays -> small square frames, streamed in order of time.

Nothing here seeks: WebM and HEVC decoders can answer a seek with a stale frame.
"""

import io
import math
import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from anyview.errors import AnyviewError, require
from anyview.media.decode import list_images, natural_order
from anyview.media.pictures import read_preview
from anyview.storage import write_atomically

VideoSource = str | os.PathLike[str] | np.ndarray | torch.Tensor
_SUFFIXES = "mp4 m4v mov avi mkv webm mpg mpeg mts m2ts ts wmv flv 3gp ogv"
VIDEO_SUFFIXES = tuple(f".{suffix}" for suffix in _SUFFIXES.split())
DEFAULT_FPS = 25.0  # of frames that carry no times
_MIN_SHARE_DECODED = 0.8


class Frame(NamedTuple):
    """A frame stays on screen from the end of the one before until its own `end`."""

    end: float  # seconds from the start
    read: Callable[[], np.ndarray]  # the costly part, so done only for frames that are sampled


def stream_frames(source: VideoSource, size: int | None, fps: float = DEFAULT_FPS) -> Iterator[Frame]:
    """Upright (size, size, 3) uint8 frames; at their own size if `size` is None."""
    if not 0 < fps < math.inf:
        raise AnyviewError(f"fps must be a positive number, not {fps}")
    if isinstance(source, np.ndarray | torch.Tensor):
        readers = _array_readers(source, size)
    elif not isinstance(source, str | os.PathLike):
        raise AnyviewError(f"expected a path, array or tensor, not {type(source).__name__}")
    elif Path(source).is_dir():
        readers = (partial(_still, path, size) for path in _numbered_frames(Path(source)))
    else:
        return _decoded(Path(source), size)
    return (Frame((index + 1) / fps, cache(read)) for index, read in enumerate(readers))


def _numbered_frames(folder: Path) -> list[Path]:
    paths = sorted(
        list_images(folder), key=lambda path: natural_order(str(path.relative_to(folder)).casefold())
    )
    if not paths:
        raise AnyviewError(f"{folder}: holds no frames")
    return paths


def _still(picture: Path | np.ndarray, size: int | None) -> np.ndarray:
    pixels = read_preview(picture, 1 << 20 if size is None else 8 * size).pixels
    return pixels if size is None else cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA)


def _array_readers(source: np.ndarray | torch.Tensor, size: int | None) -> Iterator[Callable[[], np.ndarray]]:
    if isinstance(source, torch.Tensor):
        source = (source.float() if source.dtype == torch.bfloat16 else source).detach().cpu().numpy()
    if source.ndim not in (3, 4) or not source.size or source.dtype.kind not in "iuf":
        raise AnyviewError(
            f"a video must be numbers, (T, H, W), (T, H, W, C) or (T, C, H, W), not {source.shape}"
        )
    # One range for the whole video: stretching each frame by itself would look like motion.
    low, high = (0.0, 255.0) if source.dtype == np.uint8 else (float(source.min()), float(source.max()))
    if not math.isfinite(high - low):
        raise AnyviewError("the video holds values that are not finite")

    def read(frame: np.ndarray) -> np.ndarray:
        if frame.dtype != np.uint8:
            frame = np.rint((frame - np.float32(low)) * (255 / (high - low or 1))).astype(np.uint8)
        return _still(frame, size)

    return (partial(read, frame) for frame in source)


def _decoded(path: Path, size: int | None) -> Iterator[Frame]:
    require("video", "av")
    import av

    def read(frame: av.VideoFrame) -> np.ndarray:
        pixels = frame.to_ndarray(width=size, height=size, format="rgb24", interpolation="AREA")
        return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))

    try:
        # Opened here, and held to files, so that no name or playlist is taken for a network address.
        with path.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise AnyviewError(f"{path}: holds no video")
            stream = container.streams.video[0]
            stream.thread_type = "AUTO"
            gap = 1 / float(stream.guessed_rate or DEFAULT_FPS)
            held, first, now = None, None, -gap
            for frame in container.decode(stream):
                first = frame.time if first is None else first
                now = now + gap if frame.time is None or first is None else max(now, frame.time - first)
                if held is not None:
                    yield Frame(now, cache(partial(read, held)))
                held = frame
            if held is None:
                raise AnyviewError(f"{path}: holds no frames")
            end = now + (float(held.duration * held.time_base) if held.duration and held.time_base else gap)
            if stream.duration and stream.time_base:
                stated = float(stream.duration * stream.time_base)
            else:  # the container's duration may be that of a longer sound track
                stated = (
                    (container.duration or 0) / av.time_base - (first or 0)
                    if len(container.streams) == 1
                    else 0
                )
            if end + 2 * gap < _MIN_SHARE_DECODED * stated:
                raise AnyviewError(f"{path}: truncated after {end:.1f} of {stated:.1f} seconds")
            yield Frame(end, cache(partial(read, held)))
    except (OSError, av.FFmpegError) as error:
        raise AnyviewError(f"{path}: not a readable video ({error.strerror})") from error


def write_video(path: Path, frames: np.ndarray, fps: int) -> None:
    """(T, H, W, 3) uint8 -> an H.264 file."""
    require("video", "av")
    import av

    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as container:
        stream = container.add_stream("libx264", fps, {"crf": "18", "threads": "1"})
        stream.height, stream.width = frames.shape[1:3]
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    write_atomically(path, buffer.getvalue())
