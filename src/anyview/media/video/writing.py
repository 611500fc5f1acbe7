"""Writing H.264 files, a frame at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import numpy as np

from anyview.errors import WriteError, require


@contextmanager
def writing_video(
    path: Path, fps: int | Fraction, options: dict[str, str]
) -> Iterator[Callable[[np.ndarray], None]]:
    """Give the function that adds an (H, W, 3) uint8 frame. `options` are x264's."""
    require("video", "av")
    import av

    @contextmanager
    def as_write_error() -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (OSError, av.FFmpegError) as error:
            raise WriteError(f"{path}: cannot be written ({error.strerror or error})") from error

    path.parent.mkdir(parents=True, exist_ok=True)
    # FFmpeg writes the file itself: PyAV prints the errors of a Python file object to standard error.
    container = av.open(f"file:{path}", "w", format="mp4")
    stream = container.add_stream("libx264", fps, options)

    def add(pixels: np.ndarray) -> None:
        codec = stream.codec_context
        if not codec.is_open:
            codec.height, codec.width = (side + side % 2 for side in pixels.shape[:2])
        with as_write_error():
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))

    try:
        yield add
        with as_write_error():
            container.mux(stream.encode())
            container.close()
    finally:
        with suppress(OSError, av.FFmpegError):  # the first error is the one to report
            container.close()


def write_video(path: Path, frames: np.ndarray, fps: int) -> None:
    """Write (T, H, W, 3) uint8 frames, to the same bytes on any number of cores."""
    with writing_video(path, fps, {"crf": "18", "threads": "1"}) as add:
        for pixels in frames:
            add(pixels)
