"""The frames of the stretch that a clip names."""

from collections.abc import Callable, Iterator
from pathlib import Path

from anyview.action.data.clips import Clip
from anyview.errors import AnyviewError
from anyview.media.video import Frame, stream_frames

_ROUNDING = 1.0  # seconds by which a typed end may pass the video's
_TICK = 1e-6


def refuse_times_outside(name: object, seconds: float, start: float, end: float | None) -> None:
    if seconds <= start + _TICK or seconds + _ROUNDING < (end or 0):
        wanted = f"start {start:g}" if seconds <= start + _TICK else f"end {end:g}"
        raise AnyviewError(f"{name}: lasts {seconds:.1f} s, so {wanted} lies outside it; times are seconds")


class ClipReader:
    """Keeps its place in the last video, so that stretches which follow each other cost one pass."""

    def __init__(self, fps: float, stream: Callable[[Path, float], Iterator[Frame]] | None = None) -> None:
        self.fps, self._stream = fps, stream or (lambda path, fps: stream_frames(path, None, fps))
        self._place: tuple[Clip, Frame, Iterator[Frame]] | None = None

    def frames(self, clip: Clip) -> Iterator[Frame]:
        """Timed from the stretch's start."""
        place, self._place, now = self._place, None, 0.0
        if place and place[0].path == clip.path and clip.start >= (place[0].end or 0):
            frame, rest = place[1], place[2]
        else:
            frame = next(rest := self._stream(clip.path, self.fps))
        while True:
            if (now := frame.end) > clip.start + _TICK:
                yield frame._replace(end=min(now, clip.end or now) - clip.start)
            if clip.end is not None and now >= clip.end - _TICK:
                self._place = clip, frame, rest
                return
            if (following := next(rest, None)) is None:
                break
            frame = following
        refuse_times_outside(clip.path, now, clip.start, clip.end)
