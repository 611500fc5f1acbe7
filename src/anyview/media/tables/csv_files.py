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
from anyview.storage import replacing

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


@contextmanager
def writing_table(path: Path, separator: str = ",") -> Iterator[Callable[[Iterable[object]], object]]:
    """Gives the function that writes a row."""
    with replacing(path) as file, io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="") as text:
        writer = csv.writer(text, delimiter=separator)
        yield lambda row: writer.writerow(map(_as_text, row))
