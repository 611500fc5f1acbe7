"""Labelled clips, and when two of their names are the same."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.images import list_images

TRACKS_TABLE = "tracks.csv"
_MIN_FRAMES_BESIDE_TRACKS = 8


@dataclass(frozen=True)
class Clip:
    path: Path  # a video, a folder of frames, saved tracks, or a file of joints
    labels: tuple[str, ...]
    camera: str | None = None
    subject: str | None = None
    start: float = 0  # seconds
    end: float | None = None

    @property
    def is_stretch(self) -> bool:
        return self.start > 0 or self.end is not None

    def __str__(self) -> str:
        return f"{self.path} from {self.start:g} s" if self.is_stretch else str(self.path)


def _holds_frames(folder: Path) -> bool:
    """Whether it has a run of numbered images, and not just a plot or two beside the tracks."""
    return (
        sum(any(map(str.isdigit, image.stem)) for image in list_images(folder)) >= _MIN_FRAMES_BESIDE_TRACKS
    )


def tracks_table(path: Path) -> Path | None:
    """The table of the saved tracks that this path names, by their folder or either of their files."""
    if path.is_dir():
        is_tracks = (path / TRACKS_TABLE).is_file() and not _holds_frames(path)
        return path / TRACKS_TABLE if is_tracks else None
    return {".csv": path, ".json": path.with_suffix(".csv")}.get(path.suffix.lower()) if path.suffix else None


def tidy(name: str) -> str:
    """Names that look the same are the same."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\0", "").split())


def spelling_key(name: str) -> str:
    """Equal for names that differ only in letter case, or in how a spreadsheet writes a whole number."""
    number = re.fullmatch(r"0*([0-9]+?)(?:[.,]0+)?", name)
    return number[1] if number else name.casefold()


def label_matrix(clips: Sequence[Clip], labels: Sequence[str]) -> np.ndarray:
    """(clips, labels) bool."""
    keys = [spelling_key(label) for label in labels]
    held = [{spelling_key(label) for label in clip.labels} for clip in clips]
    return np.array([[key in own for key in keys] for own in held], bool).reshape(len(clips), len(labels))


def refuse_two_spellings(source: object, clips: Sequence[Clip]) -> None:
    labels = [label for clip in clips for label in clip.labels]
    for names in (labels, [clip.camera for clip in clips], [clip.subject for clip in clips]):
        seen: dict[str, str] = {}
        for name in filter(None, names):
            if (first := seen.setdefault(spelling_key(name), name)) != name:
                raise AnyviewError(f"{source}: has both {first!r} and {name!r}; spell them alike or apart")
