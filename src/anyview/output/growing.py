"""A file that grows by a row at a time while a stream is followed, and is whole after every row."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from anyview.errors import WriteError
from anyview.output.transaction import output


@contextmanager
def growing_file(
    path: Path, inputs: Iterable[object], header: bytes, *, continues: bool
) -> Iterator[Callable[[bytes], None]]:
    """Give the function that adds a row. Each row has reached the disk when the function returns.

    An earlier file is left as it is until the first row comes, or the run ends well without one.

    Args:
        path: The file that the user named.
        inputs: What the run reads, which the file must not be.
        header: The file's first line.
        continues: Add to an earlier file with this header, as for a live stream, whose earlier rows cannot be
            made again. Otherwise the earlier file is replaced.
    """
    with output(None, inputs, job="follow") as out:
        staged = out.named(path)
        has_begun = continues and path.exists() and path.stat().st_size > 0
        if has_begun:
            _check_continues(path, header)
        else:
            staged.write_bytes(header)

        def add(row: bytes) -> None:
            nonlocal has_begun
            if not has_begun:
                out.commit()
                has_begun = True
            _append(path, row)

        yield add


def _check_continues(path: Path, header: bytes) -> None:
    with path.open("rb") as file:
        first_line = file.readline(2 * len(header))
        file.seek(-1, os.SEEK_END)
        ends_with_line = file.read() == b"\n"
    if first_line.removeprefix(b"\xef\xbb\xbf").strip() != header.strip():  # a spreadsheet may have saved it
        raise WriteError(f"{path}: holds another table, which would be lost; choose another name")
    if not ends_with_line:
        _append(path, b"\r\n")


def _append(path: Path, row: bytes) -> None:
    try:
        length = path.stat().st_size
        try:
            with path.open("ab") as file:
                file.write(row)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            os.truncate(path, length)  # a full disk may have taken half of the row
            raise
    except OSError as error:
        raise WriteError.from_os_error(path, error) from error
