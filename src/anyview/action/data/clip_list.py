"""Clip lists in CSV, as spreadsheets save them."""

import re
from dataclasses import replace
from pathlib import Path

from anyview.action.data.clips import Clip, refuse_two_spellings, tidy
from anyview.errors import AnyviewError
from anyview.media.tables import number, read_table

COLUMNS = ("path", "label", "camera", "subject", "start", "end")
_WORD = re.compile(r"(?i:(?:start|end|stop|begin)(?=time|frame|sec|ms))|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PREPOSITIONS = {"from", "to", "until"}  # which other columns' names hold too
_BOUNDS = {
    "start": {"start", "starts", "begin", "onset", "from", "tstart"},
    "end": {"end", "ends", "stop", "finish", "to", "until", "tend"},
}
_PAIRS = ("onset", "offset"), ("in", "out"), ("t0", "t1")  # which are bounds only together
_SECONDS_WORDS = {"time", "timestamp", "t", "s", "sec", "secs", "second", "seconds", "in", "at"}
_SECONDS_WORDS |= {"clip", "action", "event", "segment"}
_TIMELY = re.compile(r"time|frame|sec|offset|duration|length|^t\d?$|\bms\b")
_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,4}):(?=[0-5]\d(?!\d)))?(\d{1,9}(?:[.,]\d*)?|[.,]\d+)", re.ASCII)


def _column_names(path: Path, cells: list[str]) -> list[str]:
    """The header in lower case, with start and end for their other names, such as start_time or Stop (s).

    A column that seems to bound the action in other units is refused: whole videos would be read instead.
    """
    names, unread = [cell.strip().casefold() for cell in cells], {}
    for start, end in _PAIRS:
        if {start, end} <= set(names) and not _BOUNDS.keys() & names:
            names[names.index(start)], names[names.index(end)] = _BOUNDS
    for index, cell in enumerate(cells):
        words = {word.casefold() for word in _WORD.findall(cell)}
        for bound, synonyms in _BOUNDS.items():
            if found := words & synonyms:
                if words - found <= _SECONDS_WORDS and (bound not in names or names[index] == bound):
                    names[index] = bound
                elif found - _PREPOSITIONS:
                    unread[bound] = cell
        if words & {"duration", "length"} and len(words - _SECONDS_WORDS) == 1:
            unread["length"] = cell
    if "length" in unread and "start" in names:
        unread.setdefault("end", unread["length"])
    if "length" in unread and (lone := next((name for name in ("offset", "time") if name in names), None)):
        unread.setdefault("start", lone)
    for bound in _BOUNDS:
        if bound in unread and bound not in names:
            raise AnyviewError(
                f"{path}: the column {unread[bound].strip()!r} is not read as a time; "
                "give columns start and end in seconds, m:ss or h:mm:ss, or give that one another name"
            )
    return names


def _seconds(cell: str, where: str) -> float | None:
    if not cell:
        return None
    if not (found := _TIME.fullmatch(cell)):
        raise AnyviewError(f"{where}: {cell!r} is not a time; write seconds, m:ss or h:mm:ss")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in found.groups("0"))
    return 3600 * hours + 60 * minutes + seconds


def clip_of_row(cells: dict[str, str], folder: Path, where: str) -> Clip:
    labels = [tidy(label) for label in re.split("[|;]", cells["label"]) if label.strip()]
    if not cells["path"] or not labels:
        raise AnyviewError(f"{where}: needs both a path and a label")
    start, end = (_seconds(cells[name], f"{where}, {name}") for name in ("start", "end"))
    if end is not None and end <= (start or 0):
        raise AnyviewError(f"{where}: the end, {cells['end']}, is not after the start")
    camera, subject = (tidy(cells[name]) or None for name in ("camera", "subject"))
    return Clip(folder / cells["path"].replace("\\", "/"), tuple(labels), camera, subject, start or 0, end)


def read_clip_list(path: Path) -> list[Clip]:
    """Several labels share a cell, split by | or ;, or take a row each."""
    table = read_table(path, lambda cells: "path" in cells and "label" in cells)
    if table is None:
        raise AnyviewError(f"{path}: no header row names the columns path and label")
    header = _column_names(path, table.rows[0].cells)
    if repeated := [name for name in COLUMNS if header.count(name) > 1]:
        raise AnyviewError(f"{path}: has two columns named {repeated[0]}")
    clips: dict[object, Clip] = {}
    first_numbers: dict[object, dict[str, float | None]] = {}  # in the columns that are not read
    title = [cell.strip().casefold() for cell in table.rows[0].cells]
    for line, row, _ in table.rows:
        where, names = f"{path}, line {line}", [cell.strip().casefold() for cell in row]
        if not any(names) or names == title:
            continue
        if any(names[len(header) :]):
            raise AnyviewError(
                f"{where}: more cells than the header has; quote cells that hold the separator"
            )
        cells = dict.fromkeys(COLUMNS, "") | {
            name: cell.strip() for name, cell in zip(header, row, strict=False)
        }
        clip = clip_of_row(cells, path.parent, where)
        earlier = clips.get(key := (clip.path, clip.start, clip.end), clip)
        if replace(earlier, labels=clip.labels) != clip:
            raise AnyviewError(f"{where}: {cells['path']} is listed above with another camera or subject")
        numbers = {name: number(cell) for name, cell in cells.items() if name not in COLUMNS}
        for name, value in first_numbers.setdefault(key, numbers).items():
            if (
                not clip.is_stretch
                and None not in (value, numbers.get(name))
                and value != numbers[name]
                and _TIMELY.search(name)
            ):
                raise AnyviewError(
                    f"{where}: {cells['path']} is listed above with another {name!r}, which is not read; "
                    "to time the rows, give columns start and end"
                )
        clips[key] = replace(clip, labels=tuple(sorted({*earlier.labels, *clip.labels})))
    if not clips:
        raise AnyviewError(f"{path}: lists no clips")
    refuse_two_spellings(path, list(clips.values()))
    return list(clips.values())
