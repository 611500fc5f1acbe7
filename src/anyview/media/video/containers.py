"""Video files and live sources -> frames as a player shows them, with their times.

Nothing here seeks: WebM and HEVC decoders can answer a seek with a stale frame.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from anyview.errors import AnyviewError, AnyviewWarning
from anyview.media.video.frame import Frame

_USUAL_RATE = 25
_REFUSED_UNDER, _WHOLE_FROM = 0.8, 0.97  # of the length that a file states
_LONGEST_PAUSE = 10  # seconds, in a format whose clock may jump
_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg plays text as a terminal would show it
_CAMERA_FORMATS = {"linux": ("v4l2", "/dev/video{}"), "darwin": ("avfoundation", "{}")}
_PATIENCE = 30.0  # seconds, for a stream that sends nothing


def _painter(first: av.VideoFrame, aspect: float, size: int | None) -> Callable[[av.VideoFrame], np.ndarray]:
    """Applies the display matrix, which takes (x, y) to (a x + c y, b x + d y), and makes pixels square."""
    stored = first.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = (1, 0, 0, 0, 1) if stored is None else np.frombuffer(bytes(stored), np.int32)[:5].tolist()
    is_transposed = abs(b) > abs(a)
    across, down = (-1 if sign < 0 else 1 for sign in ((c, b) if is_transposed else (a, d)))

    def paint(frame: av.VideoFrame) -> np.ndarray:
        width = size or round(frame.width * aspect)
        pixels = frame.to_ndarray(width=width, height=size, format="rgb24", interpolation="AREA")
        return np.ascontiguousarray((pixels.swapaxes(0, 1) if is_transposed else pixels)[::down, ::across])

    return paint


class _Clock:
    """Each frame's start, in seconds from the first's."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.gap = 1 / float(stream.guessed_rate or _USUAL_RATE)
        self.may_jump = av.format.Flags.ts_discont in av.format.Flags(container.format.flags)  # joined files
        self.is_avi = container.format.name == "avi"  # which stores no display times, only an order
        self.now = -self.gap
        self._origin: float | None = None

    def start_of(self, frame: av.VideoFrame) -> float:
        stamp, following = frame.dts if self.is_avi else frame.pts, self.now + self.gap
        if stamp is None or frame.time_base is None:
            self.now = following
            return following
        time = float(stamp * frame.time_base)
        if self._origin is None or (
            self.may_jump and not 0 < time - self._origin - self.now < _LONGEST_PAUSE
        ):
            self._origin = time - following
        self.now = max(self.now, time - self._origin)
        return self.now


def _check_length(name: object, reached: float, stated: float, slack: float) -> None:
    message = f"{name}: truncated after {reached:.1f} of {stated:.1f} seconds"
    if reached + slack < _REFUSED_UNDER * stated:
        raise AnyviewError(message)
    if reached + max(slack, 1) < _WHOLE_FROM * stated:
        warnings.warn(message, AnyviewWarning, stacklevel=1)


def _frames(container: InputContainer, name: object, size: int | None) -> Iterator[Frame]:
    streams = [
        one for one in container.streams.video if not one.disposition & av.stream.Disposition.attached_pic
    ]
    if not streams or streams[0].codec_context is None or streams[0].codec_context.name in _TEXT_CODECS:
        raise AnyviewError(f"{name}: holds no video")
    stream = streams[0]
    stream.thread_type = "AUTO"
    clock, held, paint, reached = _Clock(container, stream), None, None, 0.0
    for packet in container.demux():
        if packet.pts is not None and packet.time_base:
            reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        for frame in stream.decode(packet) if packet.stream is stream else ():
            paint, start = (
                paint or _painter(frame, float(stream.sample_aspect_ratio or 1), size),
                clock.start_of(frame),
            )
            if held is not None:
                yield Frame(start, cache(partial(paint, held)))
            held = frame
    if held is None or paint is None:
        raise AnyviewError(f"{name}: holds no frames")
    end = clock.now + (
        float(held.duration * held.time_base) if held.duration and held.time_base else clock.gap
    )
    if not clock.may_jump and stream.duration and stream.time_base:
        _check_length(name, end, float(stream.duration * stream.time_base), 2 * clock.gap)
    elif not clock.may_jump:  # the container's length may be that of a longer sound track
        _check_length(name, max(end, reached), (container.duration or 0) / av.time_base, 2 * clock.gap)
    yield Frame(end, cache(partial(paint, held)))


@contextmanager
def _naming(name: object) -> Iterator[None]:
    try:
        yield
    except (OSError, av.FFmpegError) as error:
        raise AnyviewError(f"{name}: not a readable video ({error.strerror})") from error


def file_frames(path: Path, size: int | None) -> Iterator[Frame]:
    # Opened here, and held to files, so that no name or playlist is taken for a network address.
    options = {"protocol_whitelist": "file"}
    with (
        _naming(path),
        path.open("rb") as file,
        av.open(file, "r", options=options, metadata_errors="replace") as opened,
    ):
        yield from _frames(opened, path, size)


def live_frames(address: str, size: int | None) -> Iterator[Frame]:
    """From a camera's number, a URL, or "-" for standard input."""
    kind, source = None, "pipe:0" if address == "-" else address
    if address.isdecimal():
        if sys.platform not in _CAMERA_FORMATS:
            raise AnyviewError(f"camera {address}: cameras have no numbers on this system; pipe one in as -")
        kind, source = _CAMERA_FORMATS[sys.platform][0], _CAMERA_FORMATS[sys.platform][1].format(address)
    name = address.rpartition("@")[2]  # never the password
    with _naming(name), av.open(source, "r", kind, metadata_errors="replace", timeout=_PATIENCE) as opened:
        yield from _frames(opened, name, size)
