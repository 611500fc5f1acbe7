"""Ground control points, from OpenDroneMap's gcp_list.txt."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyproj

from anyview.errors import AnyviewError
from anyview.media.tables import read_text
from anyview.viewgraph.pairs.lists import as_typed

_MAX_BYTES = 10**7
_UTM = re.compile(r"WGS\s*84\s+UTM\s+(\d+)\s*([NS])", re.IGNORECASE)
_ROW = "x, y, z, pixel x, pixel y, a photo's name and, if you like, the point's"


class Mark(NamedTuple):
    photo: str
    xy: tuple[float, float]  # in the stored picture, the centre of its top-left pixel at (0, 0)


class Target(NamedTuple):
    name: str
    position: tuple[float, float, float]  # east or longitude first; the height may be NaN
    marks: list[Mark]


class ControlList(NamedTuple):
    crs: pyproj.CRS
    targets: list[Target]
    warnings: list[str]


def _crs(line: str) -> pyproj.CRS:
    utm = _UTM.fullmatch(line)
    crs = pyproj.CRS(f"EPSG:{(32600 if utm[2] in 'Nn' else 32700) + int(utm[1])}" if utm else line)
    if not (crs.is_projected or crs.is_geographic):
        raise pyproj.exceptions.CRSError(line)
    return crs


def read_control_points(path: Path, photos: Sequence[str]) -> ControlList:
    lines = [
        (number, line.strip()) for number, line in enumerate(read_text(path, _MAX_BYTES).splitlines(), 1)
    ]
    lines = [(number, line) for number, line in lines if line and not line.startswith("#")]
    try:
        crs = _crs(lines[0][1] if lines else "")
    except pyproj.exceptions.CRSError as error:
        raise AnyviewError(
            f"{path}: the first line must be a map's coordinate system, such as EPSG:32633 or WGS84 UTM 33N"
        ) from error
    known: dict[str, set[str]] = {}
    for photo in photos:  # OpenDroneMap's lists give no folder
        for spelling in (photo, photo.rpartition("/")[2]):
            known.setdefault(as_typed(spelling).casefold(), set()).add(photo)
    targets, absent = dict[object, Target](), dict[str, None]()
    for number, line in lines[1:]:
        fields, where = line.split(), f"{path}, line {number}"
        try:
            x, y, z, u, v = map(float, fields[:5])
            if len(fields) < 6 or not math.isfinite(x + y + u + v) or math.isinf(z):
                raise ValueError
        except ValueError as error:
            raise AnyviewError(f"{where}: needs {_ROW}, between spaces, with decimal points") from error
        if crs.is_geographic and (abs(x) > 360 or abs(y) > 90):
            raise AnyviewError(f"{where}: {x} {y} are not a longitude and a latitude, which {crs.name} takes")
        ends = (
            end
            for end in range(6, min(len(fields), 30) + 1)
            if as_typed(" ".join(fields[5:end])).casefold() in known
        )
        if (end := next(ends, None)) is None:
            absent[fields[5]] = None
            continue
        typed = as_typed(" ".join(fields[5:end]))
        found = known[typed.casefold()]
        if len(found := {photo for photo in found if as_typed(photo) == typed} or found) > 1:
            raise AnyviewError(f"{where}: {typed} could be any of {', '.join(sorted(found))}")
        name = fields[end] if len(fields) > end else f"point-{len(targets) + 1}"
        target = targets.setdefault(repr((x, y, z)), Target(name, (x, y, z), []))
        target.marks.append(Mark(next(iter(found)), (u, v)))
    if len(targets) < 3:
        lacking = f"; the folder has no {next(iter(absent))}" if absent else ""
        raise AnyviewError(
            f"{path}: needs 3 points that are marked in these photos, and has {len(targets)}{lacking}"
        )
    return ControlList(
        crs,
        list(targets.values()),
        [f"{path}: marks {name}, which is not among the photos" for name in absent],
    )
