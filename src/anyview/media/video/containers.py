"""Video files and live sources -> frames as a player shows them, with their times.

Nothing here seeks: WebM and HEVC decoders can answer a seek with a stale frame.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange

from anyview.errors import AnyviewError
from anyview.media.video.decoding import Decoder
from anyview.media.video.frame import Frame

Warn = Callable[[str], object]
_USUAL_RATE = 25
_MIN_LENGTH_SHARE = 0.8  # of the length that a file states; a shorter one is refused
_WHOLE_LENGTH_SHARE = 0.97  # a shorter one gets a warning
_MAX_DAMAGED_SHARE = 0.2  # of a file's packets
_MAX_PAUSE_SECONDS = 10  # in a format whose clock may jump
_STREAM_TIMEOUT_SECONDS = 30.0
_CAMERA_FORMATS = {"linux": ("v4l2", "/dev/video{}"), "darwin": ("avfoundation", "{}")}
# The codes of ITU-T H.273, for colour matrices and for primaries.
_BT709 = 1
_UNSPECIFIED = 2
_YCGCO = 8
_BT2020 = 9
_BT2020_CONSTANT_LUMINANCE = 10
_DERIVED_FROM_PRIMARIES = (12, 13)
_BT601_PRIMARIES = (5, 6)
_YCGCO_TO_RGB = np.array([[1, 1, 1], [-1, 1, -1], [1, 0, -1]], np.float32)
# Before version 19, PyAV fails on metadata that is not UTF-8 unless it is told not to. 19 has no such option.
_LENIENT_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)


def _nearest_known_matrix(frame: av.VideoFrame) -> int:
    """FFmpeg lacks the constant-luminance and derived matrices, which differ little from the usual ones."""
    if frame.colorspace not in _DERIVED_FROM_PRIMARIES:
        return _BT2020 if frame.colorspace == _BT2020_CONSTANT_LUMINANCE else frame.colorspace
    return frame.color_primaries if frame.color_primaries in (*_BT601_PRIMARIES, _BT2020) else _BT709


def _from_ycgco(frame: av.VideoFrame) -> np.ndarray:
    planes = np.moveaxis(frame.to_ndarray(), 0, 2).astype(np.float32)
    is_full_range = frame.color_range == ColorRange.JPEG
    centred = (planes - (0 if is_full_range else 16, 128, 128)) * (1 if is_full_range else 255 / 219)
    return np.rint(centred @ _YCGCO_TO_RGB).clip(0, 255).astype(np.uint8)


class _Painter:
    """Converts frames to RGB, with square pixels, and applies the display matrix."""

    def __init__(self, first: av.VideoFrame, name: object, aspect: float, size: int | None) -> None:
        self.name, self.aspect, self.size = name, aspect, size
        stored = first.side_data.get("DISPLAYMATRIX")  # it takes (x, y) to (a x + c y, b x + d y)
        matrix = [1, 0, 0, 0, 1] if stored is None else np.frombuffer(bytes(stored), np.int32).tolist()
        a, b, _, c, d = matrix[:5]
        self.is_transposed = abs(b) > abs(a)
        self.step_x = -1 if (c if self.is_transposed else a) < 0 else 1
        self.step_y = -1 if (b if self.is_transposed else d) < 0 else 1
        self.paint(first)  # so that a video which cannot be converted is refused once, not frame by frame

    def paint(self, frame: av.VideoFrame) -> np.ndarray:
        matrix = _nearest_known_matrix(frame)
        # PyAV 17 refuses some transfer functions, such as a camera's log, though it is not to convert them.
        frame.color_trc = frame.color_primaries = _UNSPECIFIED
        frame.colorspace = _UNSPECIFIED if matrix == _YCGCO else matrix
        width = self.size or round(frame.width * self.aspect)
        try:
            layout = "yuv444p" if matrix == _YCGCO else "rgb24"
            # PyAV keeps its scaler, and a forked child would wait for ever on that one's threads.
            converted = frame.reformat(width, self.size, layout, interpolation="AREA", threads=1)
            pixels = _from_ycgco(converted) if matrix == _YCGCO else converted.to_ndarray()
        except MemoryError:
            raise
        except (av.FFmpegError, ValueError) as error:
            raise AnyviewError(
                f"{self.name}: FFmpeg cannot convert its colours ({frame.format.name}, "
                f"colour matrix {frame.colorspace}) to RGB"
            ) from error
        finally:
            frame.colorspace = matrix
        if self.is_transposed:
            pixels = pixels.swapaxes(0, 1)
        return np.ascontiguousarray(pixels[:: self.step_y, :: self.step_x])


class _Clock:
    """Gives each frame's start, in seconds from the first's."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.gap = 1 / float(stream.guessed_rate or _USUAL_RATE)
        self.may_jump = av.format.Flags.ts_discont in av.format.Flags(container.format.flags)  # joined files
        self.is_avi = container.format.name == "avi"  # which stores no display times, only an order
        self.now = -self.gap
        self._origin: float | None = None

    def start_of(self, frame: av.VideoFrame) -> float:
        stamp = frame.dts if self.is_avi else frame.pts
        following = self.now + self.gap
        if stamp is None or frame.time_base is None:
            self.now = following
            return following
        time = float(stamp * frame.time_base)
        if self._origin is None or (
            self.may_jump and not 0 < time - self._origin - self.now < _MAX_PAUSE_SECONDS
        ):
            self._origin = time - following
        self.now = max(self.now, time - self._origin)
        return self.now

    def end_of(self, last: av.VideoFrame) -> float:
        duration = float(last.duration * last.time_base) if last.duration and last.time_base else self.gap
        return self.now + duration


def _check_length(name: object, decoder: Decoder, clock: _Clock, end: float, warn: Warn) -> None:
    stream, slack = decoder.stream, 2 * clock.gap
    if stream.duration and stream.time_base:
        reached, stated = end, float(stream.duration * stream.time_base)
    else:  # the container's length may be that of a longer sound track
        reached, stated = max(end, decoder.seconds_read), (decoder.container.duration or 0) / av.time_base
    message = f"{name}: truncated after {reached:.1f} of {stated:.1f} seconds"
    if reached + slack < _MIN_LENGTH_SHARE * stated:
        raise AnyviewError(message)
    if reached + max(slack, 1) < _WHOLE_LENGTH_SHARE * stated:
        warn(message)


def _timed(
    frames: Iterator[av.VideoFrame], decoder: Decoder, name: object, size: int | None, warn: Warn
) -> Iterator[Frame]:
    """A frame ends where the next starts, so each is held back until then."""
    held = next(frames, None)
    if held is None:
        raise AnyviewError(f"{name}: holds no frames")
    clock = _Clock(decoder.container, decoder.stream)
    painter = _Painter(held, name, float(decoder.stream.sample_aspect_ratio or 1), size)
    clock.start_of(held)
    for frame in frames:
        yield Frame(clock.start_of(frame), cache(partial(painter.paint, held)))
        held = frame
    if not clock.may_jump:
        _check_length(name, decoder, clock, clock.end_of(held), warn)
    yield Frame(clock.end_of(held), cache(partial(painter.paint, held)))


@contextmanager
def _naming(name: object) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (OSError, av.FFmpegError) as error:
        raise AnyviewError(f"{name}: not a readable video ({error.strerror})") from error


@contextmanager
def _file_decoder(path: Path, *, frame_threads: bool) -> Iterator[Decoder]:
    # Opened here, and held to files, so that no name or playlist is taken for a network address.
    options = {"protocol_whitelist": "file"}
    with path.open("rb") as file, av.open(file, "r", options=options, **_LENIENT_METADATA) as container:
        yield Decoder(container, path, frame_threads=frame_threads)


def _recovered_frames(path: Path, decoder: Decoder, warn: Warn) -> Iterator[av.VideoFrame]:
    """Every frame that can be decoded. A file that is damaged throughout is refused at its end."""
    yield from decoder.frames()
    if decoder.has_lost_its_last_frames:
        given = decoder.decoded
        with _file_decoder(path, frame_threads=False) as decoder:
            yield from islice(decoder.frames(), given, None)
    if not decoder.damaged:
        return
    lost = max(decoder.damaged, decoder.packets - decoder.decoded)
    message = f"{path}: {lost} of its {decoder.packets} frames are damaged or truncated"
    if decoder.damaged > max(1, _MAX_DAMAGED_SHARE * decoder.packets) or 2 * lost > decoder.packets:
        raise AnyviewError(message)
    warn(f"{message}, and are left out")


def file_frames(path: Path, size: int | None, warn: Warn) -> Iterator[Frame]:
    with _naming(path), _file_decoder(path, frame_threads=True) as decoder:
        yield from _timed(_recovered_frames(path, decoder, warn), decoder, path, size, warn)


def _live_decoded(decoder: Decoder, name: str, warn: Warn) -> Iterator[av.VideoFrame]:
    """A stream has no end at which to count its damage, so the first of it is reported."""
    has_warned = False
    for frame in decoder.frames():
        if decoder.damaged and not has_warned:
            warn(f"{name}: some frames arrive damaged, and are left out")
            has_warned = True
        yield frame


def live_frames(address: str, name: str, size: int | None, warn: Warn) -> Iterator[Frame]:
    """The frames from a camera's number, a URL, or "-" for standard input. Messages call it `name`."""
    kind, source = None, "pipe:0" if address == "-" else address
    if address.isdecimal():
        if sys.platform not in _CAMERA_FORMATS:
            raise AnyviewError(f"camera {address}: cameras have no numbers on this system; pipe one in as -")
        kind, device = _CAMERA_FORMATS[sys.platform]
        source = device.format(address)
    with (
        _naming(name),
        av.open(source, "r", kind, timeout=_STREAM_TIMEOUT_SECONDS, **_LENIENT_METADATA) as container,
    ):
        decoder = Decoder(container, name, frame_threads=True)
        yield from _timed(_live_decoded(decoder, name, warn), decoder, name, size, warn)
