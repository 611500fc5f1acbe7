"""The frames of the stretch that a clip names."""

from collections.abc import Iterable, Iterator

from anyview.action.data.clips import Clip
from anyview.errors import AnyviewError
from anyview.media.video import Frame, stream_frames

_ROUNDING = 1.0  # seconds by which a typed end may pass the video's


def stretch(frames: Iterable[Frame], clip: Clip) -> Iterator[Frame]:
    """Timed from its start."""
    now = 0.0
    for frame in frames:
        if (now := frame.end) > clip.start + 1e-6:
            yield frame._replace(end=min(now, clip.end or now) - clip.start)
        if clip.end is not None and now >= clip.end - 1e-6:
            return
    if now <= clip.start + 1e-6 or now + _ROUNDING < (clip.end or 0):
        wanted = f"start {clip.start:g}" if now <= clip.start + 1e-6 else f"end {clip.end:g}"
        raise AnyviewError(f"{clip.path}: lasts {now:.1f} s, so {wanted} lies outside it; times are seconds")


def clip_frames(clip: Clip, size: int | None, fps: float) -> Iterator[Frame]:
    return stretch(stream_frames(clip.path, size, fps), clip)
