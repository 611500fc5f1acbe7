"""A video's people, written into a folder."""

from pathlib import Path
from typing import Any

from anyview.action.data.stored import video_hash
from anyview.action.people.records import recording, write_tracks
from anyview.action.people.tracks import track_people
from anyview.media.video import stream_frames
from anyview.output import digest, output
from anyview.progress import Listener, counting_seconds
from anyview.report.people import write_overlay

_SUMMARY_FILE = "tracks.json"
_TABLE_FILE = "tracks.csv"
_OVERLAY_FILE = "tracks.mp4"


def track_into(
    video: Path, folder: Path, *, with_overlay: bool, fps: float, progress: Listener | None = None
) -> list[dict[str, Any]]:
    """Write the tracks, and return each person's `id`, `start` and `end`."""
    with output(folder, [video], job="track") as out:
        out.claim(_SUMMARY_FILE, _TABLE_FILE, *([_OVERLAY_FILE] if with_overlay else []))
        if not (video.is_fifo() or video.is_char_device()):  # which can be read only once
            out.basis = digest(video_hash(video), fps if video.is_dir() else None)
        out.refuse_stale("leave out --no-overlay, ")
        with recording(out.scratch()) as record:
            note_time = counting_seconds(progress, "seconds tracked")
            for frame in track_people(stream_frames(video, None, fps)):
                record.add(frame.people)
                note_time(frame.end)
            write_tracks(record, out.stage(_SUMMARY_FILE), out.stage(_TABLE_FILE))
            if with_overlay:
                staged = out.stage(_OVERLAY_FILE, is_illustration=True)
                write_overlay(staged, stream_frames(video, None, fps), record)
            return record.people()
