"""Hashes that tell files and settings apart by their content, whatever their names and dates."""

import hashlib
import os
from pathlib import Path

import numpy as np

from anyview.errors import AnyviewError

_SQLITE_MAGIC = b"SQLite format 3\0"
_SQLITE_HEADER_BYTES = 100


def file_hash(path: Path) -> str:
    """The SHA-256 of a file's bytes, in hexadecimal.

    A SQLite database's header is left out: COLMAP rewrites its counters merely by opening the file.
    """
    try:
        with path.open("rb") as file:
            file.seek(_SQLITE_HEADER_BYTES if file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC else 0)
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise AnyviewError(f"{path}: {error.strerror}") from error


def digest(*parts: object) -> str:
    """A short hash of values whose `repr` shows all of their content. An array's does not."""
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:32]


def content_hash(source: object) -> str:
    """A hash of a file's bytes, or of the shape, type and values of anything that converts to an array."""
    if isinstance(source, str | os.PathLike):
        return file_hash(Path(source))
    array = np.ascontiguousarray(source)
    return digest(array.shape, array.dtype.str, hashlib.sha256(array.data).hexdigest())
