"""A store that outlasts a kill: a whole file for each image, and SQLite for the links.

HDF5 does not survive a kill in mid-write, so the files that users read are made from this store.
"""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from anyview.errors import AnyviewError, WriteError
from anyview.viewgraph.store.feature_files import FeatureFile, write_feature_file
from anyview.viewgraph.store.features import StoredFeatures
from anyview.viewgraph.store.links import MATCH_ROW, PairGeometry
from anyview.viewgraph.store.protocol import FeaturePacker

_DATABASE = "links.sqlite"
_VERSION = 1
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS links (
    key TEXT PRIMARY KEY, match_count INTEGER, consistent_count INTEGER, model TEXT,
    matrix BLOB, rows BLOB, points BLOB, affines BLOB
);
PRAGMA user_version = {_VERSION};
"""


def _must_be_rebuilt(path: Path) -> bool:
    """Whether the database is damaged, or of another version."""
    try:
        with closing(sqlite3.connect(path)) as database:
            is_whole = database.execute("PRAGMA quick_check").fetchone() == ("ok",)
            return not is_whole or database.execute("PRAGMA user_version").fetchone() != (_VERSION,)
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class FolderStore:
    """Keeps features and links in a folder, so that a later run does only what is missing.

    What is damaged there is made again. It takes no lock, so give each run a folder of its own.

    Args:
        folder: Where to keep them. Workers must see it at the same path.

    Raises:
        AnyviewError: The folder cannot be written.

    Examples:
        >>> with FolderStore("cache") as store:
        ...     groups = build_view_graph("photos", store=store).groups()
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).resolve()
        self._path = self._folder / _DATABASE
        with self._reporting_errors():
            self._folder.mkdir(parents=True, exist_ok=True)
            if _must_be_rebuilt(self._path):
                self._path.unlink()
            self._database = sqlite3.connect(self._path)
            self._database.executescript(_SCHEMA)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise WriteError.from_os_error(self._folder, error) from error
        except sqlite3.Error as error:
            raise WriteError(f"{self._path}: {error}") from error

    def find_features(self, key: str, weights: str) -> StoredFeatures | None:
        try:
            file = FeatureFile.open(self._folder, key)
        except AnyviewError:
            return None
        return file if file.weights == weights else None

    def feature_packer(self) -> FeaturePacker:
        return partial(write_feature_file, self._folder)

    def add_features(self, stored: StoredFeatures) -> None:
        """The packer has written the file already."""

    def match_count(self, key: str) -> int | None:
        with self._reporting_errors():
            row = self._database.execute("SELECT match_count FROM links WHERE key = ?", [key]).fetchone()
        return None if row is None else row[0]

    def read_link(self, key: str) -> PairGeometry:
        with self._reporting_errors():
            row = self._database.execute("SELECT * FROM links WHERE key = ?", [key]).fetchone()
        _, match_count, consistent_count, model, matrix, rows, points, affines = row
        return PairGeometry(
            match_count,
            consistent_count,
            model,
            np.frombuffer(matrix).reshape(-1, 3),
            np.frombuffer(rows, MATCH_ROW),
            np.frombuffer(points).reshape(-1, 2, 2),
            np.frombuffer(affines).reshape(-1, 2, 2),
        )

    def add_links(self, links: Mapping[str, PairGeometry]) -> None:
        rows = (
            (
                key,
                int(link.match_count),
                int(link.consistent_count),
                link.model,
                link.matrix.astype(float).tobytes(),
                link.rows.tobytes(),
                link.points.astype(float).tobytes(),
                link.affines.astype(float).tobytes(),
            )
            for key, link in links.items()
        )
        with self._reporting_errors(), self._database:
            self._database.executemany("REPLACE INTO links VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
