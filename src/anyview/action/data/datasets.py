"""Finding the clips in what users point at: a CSV, a folder per class, NTU RGB+D or Toyota Smarthome."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anyview.action.data.clip_list import read_clip_list
from anyview.action.data.clips import Clip, refuse_two_spellings, tidy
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
_VALIDATION_SHARE = 0.1


class Split(NamedTuple):
    training: list[Clip]
    validation: list[Clip]
    test: list[Clip]


def find_clips(source: Path, smarthome: SmarthomeSplit = "cv2", seed: int = 0) -> Split:
    """A public set's own cross-view split. Any other source is wholly for training, or wholly for test."""
    if not source.is_dir():
        clips = read_clip_list(source)
        return Split(*_hold_out(clips, seed), clips)
    files = [
        path for path in list_files(source) if path.suffix.lower() in (*VIDEO_SUFFIXES, *SKELETON_SUFFIXES)
    ]
    files = without_results(files, source)
    if clips := _named(files or _frame_folders(source), _NTU):
        return _ntu_split(clips, seed)
    if clips := _named(files, _SMARTHOME):
        clips = [clip for clip in clips if clip.labels[0] in _SMARTHOME_CLASSES.split()]
        return Split(
            *(_filmed_by(clips, cameras) for cameras in (_SMARTHOME_TRAINING[smarthome], {"c05"}, {"c02"}))
        )
    frame_folders = set(_frame_folders(source)) - {path.parent for path in files}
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
    return Split(*_hold_out(clips, seed), clips)


def _frame_folders(source: Path) -> list[Path]:
    return sorted({path.parent for path in without_results(list_images(source), source)})


def _ntu_split(clips: list[Clip], seed: int) -> Split:
    """NTU 60 is split by camera. NTU 120 trains on the even setups, each a camera height and distance."""
    kinds = [clip.path.stem[len("S001C001P001R001A001") :] for clip in clips]
    best = min(kinds, key=_NTU_KINDS.index)
    clips = [clip for clip, kind in zip(clips, kinds, strict=True) if kind == best]
    setups = [int(clip.path.name[1:4]) for clip in clips]
    if max(setups) <= _NTU_60_SETUPS:
        return Split(*_hold_out(_filmed_by(clips, {"C002", "C003"}), seed), _filmed_by(clips, {"C001"}))
    even, odd = (
        [
            replace(clip, camera=f"S{setup:03}")
            for clip, setup in zip(clips, setups, strict=True)
            if setup % 2 == side
        ]
        for side in (0, 1)
    )
    return Split(*_hold_out(even, seed), odd)


def _named(files: list[Path], pattern: re.Pattern[str]) -> list[Clip]:
    """The clips, if most names follow a public set's pattern."""
    named = [(path, found) for path in files if (found := pattern.fullmatch(path.stem))]
    clips = [Clip(path, (found["label"],), found["camera"], found["subject"]) for path, found in named]
    return clips if 2 * len(clips) > len(files) else []


def _filmed_by(clips: list[Clip], cameras: set[str]) -> list[Clip]:
    return [clip for clip in clips if clip.camera in cameras]


def _hold_out(clips: list[Clip], seed: int) -> tuple[list[Clip], list[Clip]]:
    """A tenth of each class, rounded down, for validation: from the training cameras, so never the test's."""
    classes = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(clips)):
        classes[clips[index].labels].append(index)
    held = {
        index for members in classes.values() for index in members[: int(_VALIDATION_SHARE * len(members))]
    }
    return [c for i, c in enumerate(clips) if i not in held], [c for i, c in enumerate(clips) if i in held]
