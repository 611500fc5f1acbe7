"""Writing files so that a kill or a full disk leaves the old one whole, and never over a user's own."""

import json
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from anyview.errors import AnyviewError

PARTIAL = ".*.partial"  # matches what a killed writer leaves behind
_CHUNK = 1 << 22


@contextmanager
def replacing_path(path: Path) -> Iterator[Path]:
    """Where to write a new file, which takes the place of `path` only once it is whole and on the disk."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise AnyviewError(f"{path}: cannot be written ({error.strerror or error})") from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    with replacing_path(path) as partial, partial.open("w+b") as file:
        yield file


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def require_space(path: Path, size: int) -> None:
    """Before a library that mishandles a full disk writes about `size` bytes there: try it first."""
    try:
        with tempfile.TemporaryFile(dir=path.parent) as file:
            for start in range(0, size, _CHUNK):
                file.write(bytes(min(_CHUNK, size - start)))
    except OSError as error:
        raise AnyviewError(f"{path}: cannot be written ({error.strerror or error})") from error


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[object]) -> None:
    """No output may be an input, or another output, by whatever links and `..` it is reached."""
    sources = [Path(source) for source in inputs if isinstance(source, str | os.PathLike)]
    taken = {_identity(source) for source in sources}
    written = set()
    for output in filter(None, outputs):
        if (identity := _identity(output)) in taken:
            raise AnyviewError(f"{output}: is one of the inputs; choose another name")
        if identity in written:
            raise AnyviewError(f"{output}: is named for two of the results; choose another name")
        if output.is_dir():
            raise AnyviewError(f"{output}: is a folder; name a file")
        written.add(identity)


def _identity(path: Path) -> object:
    real = Path(os.path.realpath(path))  # which, unlike the system, sees through "missing/.."
    try:
        return (status := real.stat()).st_dev, status.st_ino
    except OSError:
        return real


def refuse_foreign(folder: Path, names: Iterable[str]) -> None:
    """For the names that we are about to write, and did not write before: they are somebody's own work."""
    for name in names:
        if os.path.lexists(os.path.realpath(folder / name)):
            raise AnyviewError(
                f"{folder / name}: was not made by anyview, and would be overwritten; choose another folder"
            )


def own_record(path: Path, kind: str) -> dict[str, Any]:
    """A JSON file in this format of ours; empty if it is missing, damaged or somebody else's."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if (record := json.loads(path.read_bytes()))["format"] == kind:
            return record
    return {}


def beside(path: Path, role: str) -> Path:
    """The name of the picture by which the result in `path` is checked."""
    return path.parent / f"{path.stem}-{role}.jpg"
