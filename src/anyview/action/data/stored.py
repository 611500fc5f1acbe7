"""Arrays that are made from a clip once. They are found by its content, and not by its name or date."""

import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from anyview.action.data.clips import Clip, tracks_table
from anyview.errors import AnyviewError
from anyview.media.images import list_images
from anyview.output import digest, file_hash, replacing


def video_hash(path: Path) -> str:
    """A hash of a file, or of the frames in a folder with their names, which give their order."""
    path = tracks_table(path) or path
    if not path.is_dir():
        return file_hash(path)
    return digest([(frame.relative_to(path).as_posix(), file_hash(frame)) for frame in list_images(path)])


class CacheEntry(NamedTuple):
    file: Path
    arrays: dict[str, Any]


class ClipCache:
    """One run's use of a cache folder, which other runs may share. Each video is hashed once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._hashes: dict[Path, str] = {}

    def fingerprint(self, clip: Clip) -> str:
        """Equal for the same stretch of the same content."""
        if clip.path not in self._hashes:
            if clip.path.exists() and not (clip.path.is_file() or clip.path.is_dir()):
                raise AnyviewError(f"{clip.path}: is not a plain file")
            self._hashes[clip.path] = video_hash(clip.path)
        return digest(self._hashes[clip.path], float(clip.start), clip.end)

    def entry(self, clip: Clip, recipe: object, make: Callable[[], dict[str, Any]]) -> CacheEntry:
        """The arrays of this recipe. `make` gives them if their file is missing or damaged."""
        file = self.folder / f"{digest(recipe, self.fingerprint(clip))}.npz"
        with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), file.open("rb") as stored:
            return CacheEntry(file, dict(np.load(stored)))
        arrays = make()
        with replacing(file) as partial, partial.open("wb") as stream:
            np.savez(stream, **arrays)
        return CacheEntry(file, arrays)
