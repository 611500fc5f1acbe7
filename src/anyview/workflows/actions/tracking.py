"""A video's people, written into a folder."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from anyview.action.data.clips import TRACKS_TABLE
from anyview.action.data.stored import video_hash
from anyview.action.people.sightings import TrackedFrame
from anyview.action.tracks.files import recording, stays, write_tracks
from anyview.action.tracks.results import Tracks, saved_frames, tracked_frames
from anyview.errors import AnyviewError
from anyview.media.arrays import is_array
from anyview.media.video import DEFAULT_FPS, VideoSource, is_live_address, stream_frames
from anyview.output import digest, output
from anyview.progress import Listener, counting_seconds

_SUMMARY_FILE = "tracks.json"
_OVERLAY_FILE = "tracks.mp4"


def can_read_twice(video: object) -> bool:
    """Whether an overlay can be drawn, which takes a second pass."""
    if not isinstance(video, str | os.PathLike):
        return is_array(video) or isinstance(video, list | tuple)
    return not (is_live_address(video) or Path(video).is_fifo() or Path(video).is_char_device())


def _counted(video: VideoSource, fps: float, progress: Listener | None) -> Iterator[TrackedFrame]:
    if saved_frames(video) is not None:
        raise AnyviewError(f"{video}: holds tracks, where a video is needed")
    note_time = counting_seconds(progress, "seconds tracked")
    for frame in tracked_frames(video, fps):
        yield frame
        note_time(frame.end)


def track_into(
    video: VideoSource,
    folder: Path,
    *,
    with_overlay: bool,
    fps: float,
    progress: Listener | None = None,
    on_frame: Callable[[TrackedFrame], object] = len,
) -> list[dict[str, Any]]:
    """Write the tracks, and return each person's `id`, `start` and `end`."""
    with_overlay, is_path = with_overlay and can_read_twice(video), isinstance(video, str | os.PathLike)
    with output(folder, [video] if is_path else [], job="track") as out:
        out.claim(_SUMMARY_FILE, TRACKS_TABLE, *([_OVERLAY_FILE] if with_overlay else []))
        if isinstance(video, str | os.PathLike) and can_read_twice(video):
            out.basis = digest(video_hash(Path(video)), fps if Path(video).is_dir() else None)
        out.refuse_stale("leave out --no-overlay, " if can_read_twice(video) else "")
        with recording(out.scratch()) as record:
            seconds = 0.0
            try:
                for frame in _counted(video, fps, progress):
                    record.add(frame.people)
                    on_frame(frame._replace(image=None))
                    seconds = frame.end
            except KeyboardInterrupt:
                if not (seconds and is_live_address(video)):  # for which Ctrl-C is the only end
                    raise
            write_tracks(record, seconds, out.stage(_SUMMARY_FILE), out.stage(TRACKS_TABLE))
            if with_overlay:
                from anyview.report.people import write_overlay

                staged = out.stage(_OVERLAY_FILE, is_illustration=True)
                write_overlay(staged, stream_frames(video, None, fps), record)
            return stays(record)


def track(
    video: VideoSource,
    out: str | os.PathLike[str] | None = None,
    *,
    overlay: bool = True,
    fps: float = DEFAULT_FPS,
    progress: Listener | None = None,
) -> Tracks:
    """Find and follow each person, with their boxes and 3-D joints.

    Args:
        video: A video file, a folder of frames, a URL, an array (T, H, W, C), or any iterable of RGB frames.
        out: A folder for tracks.json, tracks.csv and tracks.mp4. By default nothing is written.
        overlay: Whether to draw tracks.mp4. A source that can be read only once never gets it.
        fps: The rate of frames that carry no times, in frames a second.
        progress: Is called with a `Progress` as the seconds of video go by. Its `total` is None.

    Returns:
        The people. They take about 20 kB for each second that one is in view.

    Raises:
        AnyviewError: The video cannot be read, or the files cannot be written.

    Examples:
        >>> for person in action.track("clip.mp4").people:
        ...     print(person.id, person.start, person.end, person.boxes[0])
    """
    if out is None:
        return Tracks(_counted(video, fps, progress))
    frames: list[TrackedFrame] = []
    track_into(video, Path(out), with_overlay=overlay, fps=fps, progress=progress, on_frame=frames.append)
    return Tracks(frames)
