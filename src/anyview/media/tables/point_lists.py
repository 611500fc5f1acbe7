"""CSV files of points. All but their x and y is passed on as it is."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.tables.csv_files import number, read_table, writing_table


def _is_bare(cells: list[str]) -> bool:
    return len(cells) >= 2 and None not in map(number, cells[:2]) and not any(cells[2:])


def move_points(source: Path, out: Path, move: Callable[[np.ndarray], np.ndarray]) -> int:
    """The columns are named x and y, or there are just two and no header. Returns the number of points."""
    if table := read_table(source, lambda cells: "x" in cells and "y" in cells):
        (_, header), *rows = table.rows
    elif (table := read_table(source, _is_bare, ";\t,")) and table.rows[0][0] == 1:
        header, rows = [], table.rows
    else:
        raise AnyviewError(f"{source}: no header row names the columns x and y")
    names = [cell.strip().casefold() for cell in header] or ["x", "y"]
    if names.count("x") + names.count("y") > 2:
        raise AnyviewError(f"{source}: has two columns named x or y")
    columns, points = [names.index("x"), names.index("y")], []
    rows = [(line, row) for line, row in rows if any(map(str.strip, row)) and row != header]
    for line, row in rows:
        if any(map(str.strip, row[len(names) :])):
            raise AnyviewError(
                f"{source}, line {line}: more cells than columns; quote cells that hold the separator"
            )
        points.append([number(row[column]) if column < len(row) else None for column in columns])
        if None in points[-1] or not np.isfinite(np.array(points[-1], float)).all():
            raise AnyviewError(f"{source}, line {line}: x and y must be numbers")
        if table.separator == "," and any("," in row[column] for column in columns):
            raise AnyviewError(f"{source}, line {line}: a comma in a number may mark decimals or thousands")
    mark = "," if any("," in row[column] for _, row in rows for column in columns) else "."
    with writing_table(out, table.separator) as write:
        if header:
            write(header)
        for (_, row), point in zip(rows, move(np.array(points, float).reshape(-1, 2)), strict=True):
            row[columns[0]], row[columns[1]] = (f"{value:.4f}".replace(".", mark) for value in point)
            write(row)
    return len(rows)
