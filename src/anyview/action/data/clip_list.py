"""Clip lists in CSV, as spreadsheets save them."""

import re
from dataclasses import replace
from pathlib import Path

from anyview.action.data.clips import Clip, refuse_two_spellings, tidy
from anyview.errors import AnyviewError
from anyview.media.tables import read_table

_COLUMNS = ("path", "label", "camera", "subject", "start", "end")
_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,4}):(?=[0-5]\d(?!\d)))?(\d{1,9}(?:[.,]\d*)?|[.,]\d+)", re.ASCII)


def _seconds(cell: str, where: str) -> float | None:
    if not cell:
        return None
    if not (found := _TIME.fullmatch(cell)):
        raise AnyviewError(f"{where}: {cell!r} is not a time; write seconds, m:ss or h:mm:ss")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in found.groups("0"))
    return 3600 * hours + 60 * minutes + seconds


def _clip(cells: dict[str, str], folder: Path, where: str) -> Clip:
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
    header = [cell.strip().casefold() for cell in table.rows[0].cells]
    if repeated := [name for name in _COLUMNS if header.count(name) > 1]:
        raise AnyviewError(f"{path}: has two columns named {repeated[0]}")
    clips: dict[object, Clip] = {}
    for line, row, _ in table.rows:
        where, names = f"{path}, line {line}", [cell.strip().casefold() for cell in row]
        if not any(names) or names == header:
            continue
        if any(names[len(header) :]):
            raise AnyviewError(
                f"{where}: more cells than the header has; quote cells that hold the separator"
            )
        cells = dict.fromkeys(_COLUMNS, "") | {
            name: cell.strip() for name, cell in zip(header, row, strict=False)
        }
        clip = _clip(cells, path.parent, where)
        earlier = clips.get(key := (clip.path, clip.start, clip.end), clip)
        if replace(earlier, labels=clip.labels) != clip:
            raise AnyviewError(f"{where}: {cells['path']} is listed above with another camera or subject")
        clips[key] = replace(clip, labels=tuple(sorted({*earlier.labels, *clip.labels})))
    if not clips:
        raise AnyviewError(f"{path}: lists no clips")
    refuse_two_spellings(path, list(clips.values()))
    return list(clips.values())
