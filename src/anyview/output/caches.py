"""Files of a cache. They can be made again and need no manifest, but a kill must not leave half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from anyview.errors import WriteError

PARTIAL_FILES = ".partial-*"  # the pattern of what a killed writer leaves behind


def flush_to_disk(path: Path) -> None:
    """Some file systems report a full disk only now, and a power cut would otherwise leave the file empty."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give the place to write a file, which takes the name `path` only once it is whole.

    It takes no lock, so workers may write different files of one cache, or the same file twice.
    """
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            flush_to_disk(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError.from_os_error(path, error) from error
