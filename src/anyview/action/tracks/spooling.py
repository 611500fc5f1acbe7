"""Labelled clips as a Python caller gives them. Those in memory become files, so that all are read alike."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from anyview.action.data.clip_list import COLUMNS, clip_of_row
from anyview.action.data.clips import TRACKS_TABLE, Clip, refuse_two_spellings
from anyview.action.data.datasets import Split, find_clips
from anyview.action.options import SmarthomeSplit
from anyview.action.tracks.files import write_tracks
from anyview.action.tracks.results import Tracks
from anyview.errors import AnyviewError
from anyview.media.arrays import as_array, is_array
from anyview.media.video import holds_joints, stream_frames

ClipSource = str | os.PathLike[str] | Iterable[tuple[Any, str] | Mapping[str, Any]]


def _spooled(video: Any, path: Path) -> Path:
    """Store tracks, joints or frames without loss, at about this path."""
    if is_array(video) and holds_joints(joints := as_array(video)):
        np.save(path.with_suffix(".npy"), joints)
        return path.with_suffix(".npy")
    path.mkdir()
    if isinstance(video, Tracks):
        table = path / TRACKS_TABLE
        write_tracks(video._sightings, video.seconds, table.with_suffix(".json"), table)
        return path
    for index, frame in enumerate(stream_frames(video, None)):
        Image.fromarray(frame.read()).save(path / f"{index}.png", compress_level=1)
    return path


def _cell(value: object) -> str:
    """The value as a clip list would hold it. A data frame's empty cell is NaN."""
    if isinstance(value, list | tuple | set):
        return "|".join(map(_cell, value))
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else np.format_float_positional(value, trim="-")
    return "" if value is None else str(value)


def _clip(row: object, scratch: Path) -> Clip:
    where = scratch.name
    if isinstance(row, tuple | list) and len(row) == 2:
        row = {"video": row[0], "label": row[1]}
    if not isinstance(row, Mapping) or not row.keys() <= {"video", *COLUMNS}:
        raise AnyviewError(f"{where}: must be (video, label), or a dict of video, {', '.join(COLUMNS[1:])}")
    video = row.get("video", row.get("path"))
    cells = {name: _cell(row.get(name)) for name in COLUMNS[1:]}
    clip = clip_of_row({**cells, "path": where}, Path(), where)
    if isinstance(video, str | os.PathLike):
        return replace(clip, path=Path(video))
    try:
        return replace(clip, path=_spooled(video, scratch))
    except AnyviewError as error:
        raise AnyviewError(f"{where}: {error}") from error


@contextmanager
def listed_clips(source: ClipSource, smarthome: SmarthomeSplit = "cv2") -> Iterator[Split]:
    """The clips of a list, a folder or an iterable. Their files last as long as the block."""
    if isinstance(source, str | os.PathLike):
        yield find_clips(Path(source), smarthome)
        return
    if not isinstance(source, Iterable):
        raise AnyviewError(
            f"expected a CSV, a folder, or pairs of video and label, not {type(source).__name__}"
        )
    with tempfile.TemporaryDirectory(prefix="anyview-") as scratch:
        clips = [_clip(row, Path(scratch, f"clip {number}")) for number, row in enumerate(source, 1)]
        merged: dict[Clip, set[str]] = defaultdict(set)  # a path may come once for each of its labels
        for clip in clips:
            merged[replace(clip, labels=())].update(clip.labels)
        clips = [replace(clip, labels=tuple(sorted(labels))) for clip, labels in merged.items()]
        refuse_two_spellings("the list of clips", clips)
        yield Split(clips, [], clips)
