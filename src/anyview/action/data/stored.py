"""Arrays that are made from a clip once, and made again when the clip has changed or the file is damaged."""

import hashlib
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from anyview.action.data.clips import Clip
from anyview.media.images import list_images
from anyview.storage import replacing


def cache_file(folder: Path, recipe: object, clip: Clip) -> Path:
    parts = list_images(clip.path) if clip.path.is_dir() else [clip.path]
    state = [(part.name, part.stat().st_size, part.stat().st_mtime_ns) for part in parts if part.exists()]
    key = recipe, clip.path.resolve(), state, *([clip.start, clip.end] if clip.is_stretch else [])
    return folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.npz"


def cached_arrays(file: Path, make: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), file.open("rb") as stored:
        return dict(np.load(stored))
    arrays = make()
    with replacing(file) as stream:
        np.savez(stream, **arrays)
    return arrays
