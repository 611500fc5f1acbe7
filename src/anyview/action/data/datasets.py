"""Finding the clips in what users point at: a CSV, a folder per class, NTU RGB+D or Toyota Smarthome."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from anyview.action.data.clip_list import read_clip_list
from anyview.action.data.clips import TRACKS_TABLE, Clip, refuse_two_spellings, tidy, tracks_table
from anyview.action.options import SmarthomeSplit
from anyview.errors import AnyviewError
from anyview.media.images import list_files, list_images
from anyview.media.video import SKELETON_SUFFIXES, VIDEO_SUFFIXES
from anyview.output import without_results

_NTU = re.compile(r"S\d{3}(?P<camera>C\d{3})(?P<subject>P\d{3})R\d{3}(?P<label>A\d{3})(_rgb|_ir|_depth)?")
_NTU_KINDS = "_rgb", "", "_ir", "_depth"  # one recording comes in all; the first that the folder has is used
_NTU_60_SETUPS = 17
_SMARTHOME = re.compile(r"(?P<label>.+)_(?P<subject>p\d+)_r\d+_v\d+_(?P<camera>c\d\d)")
_SMARTHOME_TRAINING = {"cv1": {"c01"}, "cv2": {"c01", "c03", "c04", "c06", "c07"}}
_SMARTHOME_CLASSES = """
Cutbread Drink.Frombottle Drink.Fromcan Drink.Fromcup Drink.Fromglass Eat.Attable Eat.Snack Enter Getup Leave
Pour.Frombottle Pour.Fromcan Readbook Sitdown Takepills Uselaptop Usetablet Usetelephone Walk
"""

_logger = logging.getLogger(__name__)


class Split(NamedTuple):
    training: list[Clip]
    validation: list[Clip]  # only where a public set names them
    test: list[Clip]


def find_clips(source: Path, smarthome: SmarthomeSplit = "cv2") -> Split:
    """A public set's own cross-view split. Any other source is wholly for training, or wholly for test."""
    if not source.is_dir():
        clips = read_clip_list(source)
        return Split(clips, [], clips)
    files = [
        path for path in list_files(source) if path.suffix.lower() in (*VIDEO_SUFFIXES, *SKELETON_SUFFIXES)
    ]
    files = without_results(files, source)
    if clips := _named(files or _frame_folders(source), _NTU):
        return _ntu_split(clips)
    if clips := _named(files, _SMARTHOME):
        clips = [clip for clip in clips if clip.labels[0] in _SMARTHOME_CLASSES.split()]
        return Split(
            *(_filmed_by(clips, cameras) for cameras in (_SMARTHOME_TRAINING[smarthome], {"c05"}, {"c02"}))
        )
    frame_folders = set(_frame_folders(source)) - {path.parent for path in files}
    frame_folders |= _track_folders(source, [*files, *frame_folders])
    if unlabelled := next((path for path in files if path.parent == source), None):
        raise AnyviewError(
            f"{unlabelled}: has no label; put each clip in a folder named for its class, or pass a CSV"
        )
    clips = [
        Clip(path, (tidy(path.relative_to(source).parts[0]),))
        for path in sorted([*files, *frame_folders])
        if len(path.relative_to(source).parts) > 1
    ]
    if not clips:
        raise AnyviewError(
            f"{source}: holds no clips; expected CLASS/CLIP, each clip a video or a folder of frames"
        )
    refuse_two_spellings(source, clips)
    return Split(clips, [], clips)


def _track_folders(source: Path, videos: list[Path]) -> set[Path]:
    """The saved tracks of the classes that have no videos. Beside videos, they may be those clips again."""
    filmed = {path.relative_to(source).parts[:1] for path in videos if not tracks_table(path)}
    folders = {table.parent for table in source.glob(f"*/*/**/{TRACKS_TABLE}")}
    if beside := {folder for folder in folders if folder.relative_to(source).parts[:1] in filmed}:
        _logger.warning(
            "%d folders of tracks lie among videos, and are left out; a CSV can list both", len(beside)
        )
    return folders - beside


def _frame_folders(source: Path) -> list[Path]:
    return sorted({path.parent for path in without_results(list_images(source), source)})


def _ntu_split(clips: list[Clip]) -> Split:
    """NTU 60 is split by camera. NTU 120 trains on the even setups, each a camera height and distance."""
    kinds = [clip.path.stem[len("S001C001P001R001A001") :] for clip in clips]
    best = min(kinds, key=_NTU_KINDS.index)
    clips = [clip for clip, kind in zip(clips, kinds, strict=True) if kind == best]
    setups = [int(clip.path.name[1:4]) for clip in clips]
    if max(setups) <= _NTU_60_SETUPS:
        return Split(_filmed_by(clips, {"C002", "C003"}), [], _filmed_by(clips, {"C001"}))
    even, odd = (
        [
            replace(clip, camera=f"S{setup:03}")
            for clip, setup in zip(clips, setups, strict=True)
            if setup % 2 == side
        ]
        for side in (0, 1)
    )
    return Split(even, [], odd)


def _named(files: list[Path], pattern: re.Pattern[str]) -> list[Clip]:
    """The clips, if most names follow a public set's pattern."""
    named = [(path, found) for path in files if (found := pattern.fullmatch(path.stem))]
    clips = [Clip(path, (found["label"],), found["camera"], found["subject"]) for path, found in named]
    return clips if 2 * len(clips) > len(files) else []


def _filmed_by(clips: list[Clip], cameras: set[str]) -> list[Clip]:
    return [clip for clip in clips if clip.camera in cameras]
