"""Where a mosaic's tiles lie: Fiji's TileConfiguration.txt, or a CSV file with names, x and y."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from anyview.errors import AnyviewError
from anyview.media.tables.csv_files import number, read_table
from anyview.media.tables.text import read_text

TILE_CONFIGURATION = "TileConfiguration.txt"
_NAME_COLUMNS = ("path", "file", "filename", "file name", "name", "image", "tile")
_PLACE_COLUMNS = (("x", "y"), ("column", "row"), ("col", "row"))
_UNIT = re.compile(r"\s*[(\[].*|_(?:px|um|µm|mm)$")  # after a column's name
_FIJI_HEADER = re.compile(r"^\s*dim\s*=", re.MULTILINE)
_FIJI_TILE = re.compile(r"(?P<name>[^;]*);(?P<series>[^;]*);\s*\((?P<x>[^,]*),(?P<y>[^,)]*)(?:,[^,)]*)?\)")


class _Entry(NamedTuple):
    line: int
    name: str
    x: str
    y: str
    series: str = ""  # which of one file's images it is; those are named by their numbers


def _fiji_entries(path: Path, text: str) -> Iterator[_Entry]:
    for line, content in enumerate(map(str.strip, text.splitlines()), 1):
        if not content or content.startswith("#") or re.match(r"\w+\s*=", content):
            continue
        if (found := _FIJI_TILE.fullmatch(content)) is None:
            raise AnyviewError(f"{path}, line {line}: expected a tile, as in `a.tif; ; (0.0, 0.0)`")
        yield _Entry(line, found["name"], found["x"], found["y"], found["series"].strip())


def _columns(header: list[str]) -> list[int] | None:
    """The places of the name, x and y among a header's cells, if it has all three."""
    titles = [_UNIT.sub("", cell.strip().casefold()) for cell in header]
    for name in _NAME_COLUMNS:
        for place in _PLACE_COLUMNS:
            if {name, *place} <= set(titles):
                return [titles.index(title) for title in (name, *place)]
    return None


def _table_entries(path: Path) -> Iterator[_Entry]:
    table = read_table(path, lambda cells: _columns(cells) is not None)
    if table is None:
        raise AnyviewError(
            f"{path}: is neither a TileConfiguration.txt nor a table with the columns file, x and y"
        )
    header, *rows = table.rows
    columns = _columns(header.cells) or []
    for row in rows:
        if any(cell.strip() for cell in row.cells):
            yield _Entry(
                row.line, *(row.cells[column] if column < len(row.cells) else "" for column in columns)
            )


def _spellings(name: str) -> list[str]:
    """What a tile may be called in a table, the most exact first."""
    path = PurePosixPath(name.strip().replace("\\", "/"))
    return [path.as_posix(), path.name, path.name.casefold(), path.stem.casefold().lstrip("0") or "0"]


def read_tile_positions(path: Path, names: Sequence[str]) -> dict[str, tuple[float, float]]:
    """Give the x and y of those of these tiles that the file names. Its unit need not be pixels.

    Raises:
        AnyviewError: A line is not valid, a tile has two positions, or the file names fewer than two tiles.
    """
    text = read_text(path)
    is_fiji = _FIJI_HEADER.search(text) or _FIJI_TILE.search(text.partition("\n")[0])
    by_spelling: list[dict[str, list[str]]] = [{} for _ in _spellings("")]
    for name in names:
        for known, spelling in zip(by_spelling, _spellings(name), strict=True):
            known.setdefault(spelling, []).append(name)
    positions: dict[str, tuple[float, float]] = {}
    exactness: dict[str, int] = {}  # of the spelling by which each tile was found; 0 is exact
    for entry in _fiji_entries(path, text) if is_fiji else _table_entries(path):
        found = (
            (level, by_spelling[level][spelling])
            for name in filter(None, (entry.name, entry.series))
            for level, spelling in enumerate(_spellings(name))
            if spelling in by_spelling[level]
        )
        level, tiles = next(found, (0, list[str]()))
        if not tiles or level > exactness.get(tiles[0], level):  # a scan's file may list other tiles too
            continue
        if len(tiles) > 1:
            raise AnyviewError(f"{path}, line {entry.line}: {entry.name} could be {tiles[0]} or {tiles[1]}")
        x, y = number(entry.x), number(entry.y)
        if x is None or y is None:
            raise AnyviewError(
                f"{path}, line {entry.line}: x and y must be numbers, not {entry.x!r} and {entry.y!r}"
            )
        if exactness.get(tiles[0]) == level and positions[tiles[0]] != (x, y):
            raise AnyviewError(f"{path}, line {entry.line}: {tiles[0]} has another position further up")
        positions[tiles[0]], exactness[tiles[0]] = (x, y), level
    if len(positions) < min(2, len(names)):
        raise AnyviewError(f"{path}: names {len(positions)} of the {len(names)} pictures, such as {names[0]}")
    return positions
