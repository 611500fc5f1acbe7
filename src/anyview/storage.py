"""Writing files so that a kill or a full disk leaves the old one whole."""

import os
from pathlib import Path

from anyview.errors import AnyviewError


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise AnyviewError(f"{path}: cannot be written ({error.strerror})") from error
