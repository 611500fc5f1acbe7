"""CSV files, as spreadsheets save and read them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from anyview.errors import AnyviewError
from anyview.media.tables.text import read_text

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_LINE_END = re.compile(r"\r\n?|\n")
_UNCLOSED_QUOTE = "a quotation mark opens a cell and is not closed on that row; close it, or remove it"


class Row(NamedTuple):
    line: int  # on which it starts, from 1
    cells: list[str]  # without their quotes
    spans: list[tuple[int, int]]  # where each cell stands in the text, with its quotes


class Table(NamedTuple):
    text: str
    separator: str
    rows: list[Row]  # from the first that was looked for


def _rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    """Python's `csv` neither says where a cell stands, nor notices a quote that swallows the next rows."""
    rest = rf"[^{separator}\r\n]*+"
    pattern = re.compile(rf'(?: *+"((?:[^"]++|"")*+)(")?)?({rest})({separator}|\r\n?|\n|\Z)')
    position, line = 0, 1
    while position < len(text):
        row, ending = Row(line, [], []), separator
        while ending == separator:
            found = pattern.match(text, position)
            assert found is not None  # every part of it may be empty
            quoted, closing, bare, ending = found.groups()
            if quoted is not None:
                quoted, breaks = _LINE_END.subn("\n", quoted.replace('""', '"'))
                if not closing or (breaks and bare.strip()):
                    raise AnyviewError(f"{path}, line {line}: {_UNCLOSED_QUOTE}")
                line += breaks
            row.cells.append(bare.lstrip(" ") if quoted is None else quoted + bare)
            row.spans.append((position, found.end(3)))
            position = found.end()
        line += 1
        yield row


def read_table(path: Path, is_first: Callable[[list[str]], bool], separators: str = ",;\t") -> Table | None:
    """Read a table under whichever separator yields its first row.

    That is the row whose cells, trimmed and in lower case, pass `is_first`. The result is None if none does.
    """
    text, unreadable = read_text(path), None
    for separator in separators:
        rows = _rows(path, text, separator)
        try:
            first = next(
                (row for row in rows if is_first([one.strip().casefold() for one in row.cells])), None
            )
        except AnyviewError as error:  # perhaps only under this separator
            unreadable = unreadable or error
            continue
        if first is not None:
            table = Table(text, separator, [first, *rows])
            _refuse_swallowed_rows(path, table)
            return table
    if unreadable is not None:
        raise unreadable
    return None


def _refuse_swallowed_rows(path: Path, table: Table) -> None:
    """A stray quote that a later one happens to close makes one cell of the rows between them."""
    for row in table.rows:
        lines = _LINE_END.split(table.text[row.spans[0][0] : row.spans[-1][1]])
        if len(lines) == 1:
            continue
        # Each line is a row by itself if all have the header's length, and numbers in the same columns.
        kinds = {
            tuple(number(cell) is None for cell in line.split(table.separator)) for line in lines if line
        }
        if len(kinds) == 1 and len(kinds.pop()) == len(table.rows[0].cells):
            raise AnyviewError(f"{path}, line {row.line}: {_UNCLOSED_QUOTE}")


def number(cell: str) -> float | None:
    """The number in a cell, with a decimal point or comma, or None if it holds anything else."""
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell := cell.strip()) else None


def _as_text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = (
        isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) and number(cell) is None
    )
    return f"'{cell}" if is_formula else cell


def table_row(cells: Iterable[object], separator: str = ",") -> bytes:
    """One CSV row in UTF-8, with its line end. No cell of it runs as a formula in a spreadsheet."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerow(map(_as_text, cells))
    return text.getvalue().encode("utf-8", "backslashreplace")


@contextmanager
def writing_table(path: Path, separator: str = ",") -> Iterator[Callable[[Iterable[object]], object]]:
    """Give the function that writes a row."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        yield lambda cells: file.write(table_row(cells, separator))
