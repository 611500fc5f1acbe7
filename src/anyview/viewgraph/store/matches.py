"""A run's folder: its lock, and the matches found so far.

HDF5 does not survive a kill in mid-write, so the work lives in `cache/`, in whole files and in SQLite,
and the files that users read are made from it.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from anyview.errors import AnyviewError
from anyview.storage import PARTIAL

CACHE, STORE = "cache", "cache/matches.sqlite"
MATCH_ROW = np.dtype([("index0", "<u4"), ("index1", "<u4"), ("score", "<f2")])
_VERSION = 2  # 1 had no table of geometries
_LOCK_SECONDS = 2  # a killed run's processes take a moment to go
_TABLES = """
CREATE TABLE IF NOT EXISTS matches (key TEXT PRIMARY KEY, rows BLOB);
CREATE TABLE IF NOT EXISTS geometries (key TEXT PRIMARY KEY, hint INTEGER, model TEXT, matrix BLOB);
"""


class Link(NamedTuple):
    """What was found for a pair."""

    rows: np.ndarray  # of MATCH_ROW; none when the photos do not overlap
    hint: int = 0  # consistent matches, verified or not
    model: str = ""  # "homography" or "fundamental"
    matrix: np.ndarray = np.empty((0, 3))  # between the pictures as shown, at full size


class MatchStore:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def count(self, key: str) -> int | None:
        """None for a pair that has not been tried."""
        row = self._database.execute("SELECT length(rows) FROM matches WHERE key = ?", [key]).fetchone()
        return None if row is None else row[0] // MATCH_ROW.itemsize

    def read(self, key: str) -> Link:
        query = "SELECT rows, hint, model, matrix FROM matches LEFT JOIN geometries USING (key) WHERE key = ?"
        rows, hint, model, matrix = self._database.execute(query, [key]).fetchone()
        return Link(
            np.frombuffer(rows, MATCH_ROW),
            hint or 0,
            model or "",
            np.frombuffer(matrix or b"").reshape(-1, 3),
        )

    def write(self, results: Iterable[tuple[str, Link]]) -> None:
        with self._database:
            for key, link in results:
                geometry = key, link.hint, link.model, link.matrix.astype(float).tobytes()
                self._database.execute("REPLACE INTO matches VALUES (?, ?)", (key, link.rows.tobytes()))
                self._database.execute("REPLACE INTO geometries VALUES (?, ?, ?, ?)", geometry)


def _is_damaged(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as database:
            return database.execute("PRAGMA quick_check").fetchone() != ("ok",)
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@contextmanager
def open_store(out: Path) -> Iterator[MatchStore]:
    """The system releases the lock when its holder dies, however it dies."""
    path = out / STORE
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_name("lock"), timeout=_LOCK_SECONDS))
            for partial in list(out.rglob(PARTIAL)):
                partial.unlink(missing_ok=True)
            if _is_damaged(path):
                path.unlink()
        except Timeout as error:
            raise AnyviewError(
                f"{out}: another run is using this folder; if none is alive, delete {error.lock_file}"
            ) from error
        except OSError as error:
            raise AnyviewError(f"{out}: cannot be written ({error.strerror})") from error
        try:
            database = stack.enter_context(closing(sqlite3.connect(path)))
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > _VERSION:
                raise AnyviewError(f"{path}: format version {version} needs a newer anyview")
            database.executescript(f"{_TABLES} PRAGMA user_version = {_VERSION}")
            yield MatchStore(database)
        except sqlite3.Error as error:
            raise AnyviewError(f"{path}: {error}") from error
