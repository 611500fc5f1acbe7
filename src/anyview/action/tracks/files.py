"""tracks.json and tracks.csv. Sightings wait on disk to be written, and are read back as a stream."""

import csv
import itertools
import json
import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from anyview.action.people.options import FollowingOptions
from anyview.action.people.sightings import SIGHTING, TrackedFrame
from anyview.errors import AnyviewError
from anyview.media.tables import writing_table
from anyview.output import read_record

_FORMAT = "anyview-tracks"
_VERSION = 2  # version 1 lacks `seconds`, and the columns after the joints
_PAIRED = "ear mouth shoulder elbow wrist pinky index thumb hip knee ankle heel toe"
JOINT_NAMES = [
    "nose",
    *(f"{side}_eye{part}" for side in ("left", "right") for part in ("_inner", "", "_outer")),
    *(f"{side}_{part}" for part in _PAIRED.split() for side in ("left", "right")),
]
_JOINT_COLUMNS = [
    f"{name}_{part}" for name in JOINT_NAMES for part in ("x", "y", "z", "u", "v", "confidence")
]
_FIRST_COLUMNS = ["time", "person", "left", "top", "right", "bottom", *_JOINT_COLUMNS]
_COLUMNS = [*_FIRST_COLUMNS, "start", "camera_x", "camera_y"]
_SECONDS_TOLERANCE = 2e-3  # against the rounding of times in the table


class SightingRecord:
    """Sightings in a temporary file, so that memory does not grow with a video's length."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def add(self, people: np.ndarray) -> None:
        self._file.write(people.tobytes())

    def __iter__(self) -> Iterator[np.void]:
        self._file.seek(0)
        while row := self._file.read(SIGHTING.itemsize):
            yield np.frombuffer(row, SIGHTING)[0]


@contextmanager
def recording(folder: Path) -> Iterator[SightingRecord]:
    with tempfile.TemporaryFile(dir=folder) as file:
        yield SightingRecord(file)


def stays(sightings: Iterable[np.void]) -> list[dict[str, Any]]:
    """Each person's `id`, and the `start` and `end` of their time in view, in seconds."""
    found: dict[int, dict[str, Any]] = {}
    for row in sightings:
        person = int(row["person"])
        found.setdefault(person, {"id": person, "start": round(float(row["start"]), 3)})
        found[person]["end"] = round(float(row["end"]), 3)
    return list(found.values())


def write_tracks(sightings: Iterable[np.void], seconds: float, summary: Path, table: Path) -> None:
    """`sightings` are gone through twice, and `seconds` is the video's length."""
    fields = {
        "format": _FORMAT,
        "version": _VERSION,
        "seconds": round(seconds, 3),
        "people": stays(sightings),
    }
    summary.write_text(json.dumps(fields, indent=1), "utf-8")
    with writing_table(table) as write:
        write(_COLUMNS)
        for row in sightings:
            joints = np.column_stack([row["joints"], row["pixels"], row["confidences"]]).ravel()
            values = np.r_[row["end"], row["box"], joints, row["start"], row["camera"]].round(3).tolist()
            write([values[0], row["person"], *values[1:]])


def _sighting(values: np.ndarray) -> np.ndarray:
    row, joints = np.zeros((), SIGHTING), values[6 : len(_FIRST_COLUMNS)].reshape(-1, 6)
    if not np.isfinite([*values[:6], *values[len(_FIRST_COLUMNS) :]]).all() or not 1 <= values[1] < 2**24:
        raise ValueError("a time, a person or a box is missing")
    if not np.isfinite(joints).all():
        joints = np.broadcast_to([np.nan] * 5 + [0], joints.shape)
    row["end"], row["person"], row["box"] = values[0], values[1], values[2:6]
    row["joints"], row["pixels"], row["confidences"] = joints[:, :3], joints[:, 3:5], joints[:, 5]
    if len(values) == len(_COLUMNS):
        row["start"], row["camera"] = values[-3], values[-2:]
    else:
        row["start"] = max(0, values[0] - 1 / FollowingOptions.frame_rate)
    return row


def _read_sightings(table: Path) -> Iterator[np.ndarray]:
    line, now = 1, 0.0
    try:
        with table.open(encoding="utf-8-sig", newline="") as file:
            first = file.readline()  # a spreadsheet may have saved it again, with its own separator
            separator = max(",;\t", key=first.count)
            header = [name.strip(' "\r\n').casefold() for name in first.split(separator)]
            names = _COLUMNS if set(_COLUMNS) <= set(header) else _FIRST_COLUMNS
            if missing := [name for name in names if name not in header]:
                raise ValueError(
                    f"its first row names no column {missing[0]}, as that of `action track` does"
                )
            places = [header.index(name) for name in names]
            for line, cells in enumerate(csv.reader(file, delimiter=separator), 2):  # noqa: B007
                if not "".join(cells).strip():
                    continue
                if len(cells) != len(header):
                    raise ValueError(f"it has {len(cells)} cells, and the header {len(header)}")
                sighting = _sighting(
                    np.array([cells[place].replace(",", ".") or "nan" for place in places], float)
                )
                if sighting["end"] < now:
                    raise ValueError("the rows are not in order of time")
                now = float(sighting["end"])
                yield sighting
    except OSError as error:
        raise AnyviewError(f"{table}: {error.strerror}") from error
    except (ValueError, csv.Error) as error:
        raise AnyviewError(f"{table}, line {line}: cannot be read as tracks: {error}") from error


def replayed(sightings: Iterable[np.ndarray], seconds: float) -> Iterator[TrackedFrame]:
    """The frames of these sightings, without images. One empty frame stands for each empty spell."""
    now = 0.0
    for end, group in itertools.groupby(sightings, lambda row: float(row["end"])):
        people = np.array(list(group), SIGHTING)
        people["start"] = start = max(now, float(people["start"][0]))
        if start > now + _SECONDS_TOLERANCE:
            yield TrackedFrame(now, start, None, people[:0])
        yield TrackedFrame(start, now := end, None, people)
    if seconds > now + _SECONDS_TOLERANCE or not now:
        yield TrackedFrame(now, seconds, None, np.empty(0, SIGHTING))


def read_tracks(table: Path) -> Iterator[TrackedFrame]:
    """The frames in a saved table. The summary beside it, if there is one, gives the video's length."""
    summary = table.with_suffix(".json")
    seconds = read_record(summary, _FORMAT, _VERSION).get("seconds", 0) if summary.exists() else 0
    if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
        raise AnyviewError(f"{summary}: is damaged: its seconds are not valid")
    return replayed(_read_sightings(table), seconds)
