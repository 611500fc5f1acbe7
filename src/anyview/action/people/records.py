"""A video's sightings, set aside on disk as they come, and written out as tables."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from anyview.action.people.tracks import SIGHTING
from anyview.media.tables import writing_table

_FORMAT = "anyview-tracks"
_VERSION = 1
_PAIRED = "ear mouth shoulder elbow wrist pinky index thumb hip knee ankle heel toe"
_NAMES = [
    "nose",
    *(f"{side}_eye{part}" for side in ("left", "right") for part in ("_inner", "", "_outer")),
    *(f"{side}_{part}" for part in _PAIRED.split() for side in ("left", "right")),
]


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

    def people(self) -> list[dict[str, Any]]:
        """Each person's `id`, and the `start` and `end` of their time in view, in seconds."""
        found: dict[int, dict[str, Any]] = {}
        for row in self:
            person = int(row["person"])
            found.setdefault(person, {"id": person, "start": round(row["start"], 3)})
            found[person]["end"] = round(row["end"], 3)
        return list(found.values())


@contextmanager
def recording(folder: Path) -> Iterator[SightingRecord]:
    with tempfile.TemporaryFile(dir=folder) as file:
        yield SightingRecord(file)


def write_tracks(record: SightingRecord, summary: Path, table: Path) -> None:
    fields = {"format": _FORMAT, "version": _VERSION, "people": record.people()}
    summary.write_text(json.dumps(fields, indent=1), "utf-8")
    with writing_table(table) as write:
        columns = (f"{name}_{part}" for name in _NAMES for part in ("x", "y", "z", "u", "v", "confidence"))
        write(["time", "person", "left", "top", "right", "bottom", *columns])
        for row in record:
            joints = np.column_stack([row["joints"], row["pixels"], row["confidences"]]).ravel()
            values = np.r_[row["box"], joints].astype(float).round(3).tolist()
            write([round(row["end"], 3), row["person"], *values])
