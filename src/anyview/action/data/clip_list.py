"""Clip lists in CSV, as spreadsheets save them."""

import csv
import io
import re
from dataclasses import replace
from pathlib import Path

from anyview.action.data.clips import Clip, refuse_two_spellings, tidy
from anyview.errors import AnyviewError

_COLUMNS = ("path", "label", "camera", "subject")


def read_clip_list(path: Path) -> list[Clip]:
    """Several labels share a cell, split by | or ;, or take a row each."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise AnyviewError(f'{path}: not UTF-8 text; save the clip list as "CSV UTF-8"') from error
    except OSError as error:
        raise AnyviewError(f"{path}: {error.strerror}") from error
    header, rows = _table(path, text)
    clips: dict[Path, Clip] = {}
    for line, row in rows:
        names = [cell.strip().casefold() for cell in row]
        if not any(names) or names == header:
            continue
        if any(names[len(header) :]):
            raise AnyviewError(
                f"{path}, line {line}: more cells than the header has; quote cells that hold the separator"
            )
        cells = {name: cell.strip() for name, cell in zip(header, row, strict=False)}
        labels = [tidy(label) for label in re.split("[|;]", cells.get("label", "")) if label.strip()]
        if not cells.get("path") or not labels:
            raise AnyviewError(f"{path}, line {line}: needs both a path and a label")
        camera, subject = (tidy(cells.get(name, "")) or None for name in ("camera", "subject"))
        clip = Clip(path.parent / cells["path"].replace("\\", "/").replace("\0", ""), (), camera, subject)
        earlier = clips.get(clip.path, clip)
        if replace(earlier, labels=()) != clip:
            raise AnyviewError(
                f"{path}, line {line}: {cells['path']} is listed above with another camera or subject"
            )
        clips[clip.path] = replace(clip, labels=tuple(sorted({*earlier.labels, *labels})))
    if not clips:
        raise AnyviewError(f"{path}: lists no clips")
    refuse_two_spellings(path, list(clips.values()))
    return list(clips.values())


def _table(path: Path, text: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, under whichever separator yields one, and the numbered rows below it."""
    for separator in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                header = [cell.strip().casefold() for cell in row]
                if "path" in header and "label" in header:
                    if repeated := [name for name in _COLUMNS if header.count(name) > 1]:
                        raise AnyviewError(f"{path}: has two columns named {repeated[0]}")
                    return header, [(reader.line_num, row) for row in reader]
        except csv.Error as error:
            raise AnyviewError(f"{path}, line {reader.line_num}: {error}") from error
    raise AnyviewError(f"{path}: no header row names the columns path and label")
