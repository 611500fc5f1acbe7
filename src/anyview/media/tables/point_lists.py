"""CSV files of points. All but their x and y is passed on byte for byte."""

import codecs
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.tables.csv_files import Table, number, read_table

_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+]?\d{1,3}([., '\u00a0\u202f]\d{3})+([.,]\d*)?")


class _Coordinate(NamedTuple):
    line: int
    text: str
    span: tuple[int, int]


def _is_bare(cells: list[str]) -> bool:
    return len(cells) >= 2 and None not in map(number, cells[:2]) and not any(cells[2:])


def _coordinates(source: Path) -> tuple[Table, list[_Coordinate]]:
    """Each point's x and then its y."""
    if table := read_table(source, lambda cells: "x" in cells and "y" in cells):
        names = [cell.strip().casefold() for cell in table.rows[0].cells]
    elif (table := read_table(source, _is_bare, ";\t,")) and not table.text[
        : table.rows[0].spans[0][0]
    ].strip():
        names = ["x", "y"]
    else:
        raise AnyviewError(f"{source}: no header row names the columns x and y")
    if names.count("x") + names.count("y") > 2:
        raise AnyviewError(f"{source}: has two columns named x or y")
    columns, found = [names.index("x"), names.index("y")], list[_Coordinate]()
    for line, cells, spans in table.rows:
        trimmed = [cell.strip().casefold() for cell in cells]
        if not any(trimmed) or trimmed == names:
            continue
        if any(trimmed[len(names) :]):
            raise AnyviewError(
                f"{source}, line {line}: more cells than columns; quote cells that hold the separator"
            )
        if max(columns) >= len(cells):
            raise AnyviewError(f"{source}, line {line}: x and y must be numbers, and one is missing")
        found += (_Coordinate(line, cells[column].strip(), spans[column]) for column in columns)
    return table, found


def _value(source: Path, coordinate: _Coordinate) -> float:
    value = number(coordinate.text)
    if value is None or not math.isfinite(value):
        advice = "; write it without a thousands mark" if _GROUPED.fullmatch(coordinate.text) else ""
        raise AnyviewError(
            f"{source}, line {coordinate.line}: x and y must be numbers, not {coordinate.text[:40]!r}{advice}"
        )
    return value


def _decimal_mark(source: Path, separator: str, coordinates: list[_Coordinate]) -> str:
    """A number such as 1,234 is read only where the file shows which mark is its decimal one."""
    doubtful = [one for one in coordinates if _MAY_BE_THOUSANDS.fullmatch(one.text)]
    used = {mark for one in coordinates for mark in ".," if mark in one.text}
    shown = {mark for one in set(coordinates) - set(doubtful) for mark in used if mark in one.text}
    if separator != ";":  # which is what spreadsheets use where the decimal mark is a comma
        shown.add(".")
    if separator == ",":
        doubtful = [one for one in coordinates if "," in one.text]
        shown.discard(",")
    if doubtful and (len(used) > 1 or not used <= shown):
        line, text, _ = doubtful[0]
        raise AnyviewError(
            f"{source}, line {line}: the {'comma' if ',' in text else 'point'} in {text} may mark decimals "
            "or thousands; save the numbers without thousands marks, with a decimal point and four decimals"
        )
    return "," if "," in used else "."


def move_points(source: Path, out: Path, move: Callable[[np.ndarray], np.ndarray]) -> int:
    """Copy a table to `out` with its points moved, and return their number.

    The columns are named x and y, or there are just two and no header. `move` takes and gives (N, 2).
    """
    table, coordinates = _coordinates(source)
    points = np.array([_value(source, one) for one in coordinates]).reshape(-1, 2)
    mark = _decimal_mark(source, table.separator, coordinates)
    parts, position = list[str](), 0
    for (start, end), value in sorted(
        zip((one.span for one in coordinates), move(points).ravel(), strict=True)
    ):
        parts += table.text[position:start], f"{value:.4f}".replace(".", mark)
        position = end
    with source.open("rb") as file:  # without its byte order mark, Excel would misread the accents
        encoding = "utf-8-sig" if file.read(3) == codecs.BOM_UTF8 else "utf-8"
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes("".join([*parts, table.text[position:]]).encode(encoding))
    return len(points)
