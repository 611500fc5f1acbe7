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


class Table(NamedTuple):
    separator: str
    rows: list[tuple[int, list[str]]]  # from the first that was looked for; each with its line's number


def read_table(path: Path, is_first: Callable[[list[str]], bool], separators: str = ",;\t") -> Table | None:
    """Under whichever separator yields a row whose cells, trimmed and in lower case, pass `is_first`."""
    text = read_text(path)
    for separator in separators:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                if is_first([cell.strip().casefold() for cell in row]):
                    return Table(
                        separator, [(reader.line_num, row), *((reader.line_num, row) for row in reader)]
                    )
        except csv.Error as error:
            raise AnyviewError(f"{path}, line {reader.line_num}: {error}") from error
    return None


def number(cell: str) -> float | None:
    """With a decimal point or comma."""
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
