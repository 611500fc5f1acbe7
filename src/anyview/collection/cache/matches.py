"""A run's folder: its lock, and the matches found so far.

HDF5 does not survive a kill in mid-write, so the work lives in `cache/`, in whole files and in SQLite,
and the files that users read are made from it.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from anyview.errors import AnyviewError
from anyview.storage import PARTIAL

CACHE = "cache"
MATCH_ROW = np.dtype([("index0", "<u4"), ("index1", "<u4"), ("score", "<f2")])
_VERSION = 1


class MatchStore:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def count(self, key: str) -> int | None:
        """None for a pair that has not been tried."""
        row = self._database.execute("SELECT length(rows) FROM matches WHERE key = ?", [key]).fetchone()
        return None if row is None else row[0] // MATCH_ROW.itemsize

    def read(self, key: str) -> np.ndarray:
        (rows,) = self._database.execute("SELECT rows FROM matches WHERE key = ?", [key]).fetchone()
        return np.frombuffer(rows, MATCH_ROW)

    def write(self, results: Iterable[tuple[str, bytes]]) -> None:
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO matches VALUES (?, ?)", results)


def refuse_foreign(out: Path, mark: Path, outputs: Iterable[str]) -> None:
    """Without our `mark`, files of the names that we write are somebody's own work."""
    for name in outputs:
        if not mark.exists() and (out / name).exists():
            raise AnyviewError(
                f"{out / name}: was not made by anyview, and would be overwritten; choose another folder"
            )


@contextmanager
def open_store(out: Path, outputs: Iterable[str]) -> Iterator[MatchStore]:
    """The system releases the lock when its holder dies, however it dies."""
    path = out / CACHE / "matches.sqlite"
    refuse_foreign(out, path, outputs)
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_name("lock"), timeout=0))
            for partial in (
                *out.glob(PARTIAL),
                *path.parent.rglob(PARTIAL),
                *out.glob(f"sparse/*/{PARTIAL}"),
            ):
                partial.unlink(missing_ok=True)
        except Timeout as error:
            raise AnyviewError(f"{out}: another run is using this folder") from error
        except OSError as error:
            raise AnyviewError(f"{out}: cannot be written ({error.strerror})") from error
        try:
            database = stack.enter_context(closing(sqlite3.connect(path)))
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > _VERSION:
                raise AnyviewError(f"{path}: format version {version} needs a newer anyview")
            database.execute("CREATE TABLE IF NOT EXISTS matches (key TEXT PRIMARY KEY, rows BLOB)")
            database.execute(f"PRAGMA user_version = {_VERSION}")
            yield MatchStore(database)
        except sqlite3.Error as error:
            raise AnyviewError(f"{path}: {error}") from error
