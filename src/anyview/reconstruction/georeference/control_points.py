"""Reading ground control points from OpenDroneMap's gcp_list.txt."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyproj

from anyview.errors import AnyviewError
from anyview.media.tables import read_text
from anyview.reconstruction.georeference.earth import NUM_UTM_ZONES, to_geodetic, utm_crs
from anyview.viewgraph.pairs.lists import as_typed

_CHECK_PREFIX = "CHK-"
_MAX_BYTES = 10**7
_MAX_CRS_LENGTH = 10_000
_MAX_WORDS_IN_NAME = 25
# The work of fitting grows with the square of each of these.
_MAX_NUM_POINTS = 5000
_MAX_MARKS_PER_POINT = 1000
_MAX_MAP_COORDINATE = 10**9  # in the unit of the CRS
_MAX_HEIGHT = 10**5  # in the unit of the CRS
_MAX_PIXEL = 10**6

# A spreadsheet's error, such as #N/A or #DIV/0!, is a damaged coordinate and no comment.
_COMMENT = re.compile(r"#(?!(N/A|[A-Z/0]+[!?])\s+[-#\d])")
_UTM = re.compile(r"WGS\s*84\s+UTM\s+(?P<zone>\d{1,3})\s*(?P<hemisphere>[NS])", re.IGNORECASE)
# How a definition begins: a bare or an authority's code, a URN or URL, a PROJ string, WKT or PROJJSON.
_CRS_DEFINITION = re.compile(r"\d+$|\w+:\S+$|epsg:|\+?\w+\s*=|\w+\s*\[|\{", re.IGNORECASE)
_ROW = "x, y, z, pixel x, pixel y, a photo's name and, if you like, the point's"


class Mark(NamedTuple):
    """A control point's pixel in one image as it is stored, with the top-left pixel's centre at (0, 0)."""

    image_name: str
    xy: tuple[float, float]


class GroundControlPoint(NamedTuple):
    """A surveyed position, with east or longitude first and a height that may be NaN, and its marks."""

    name: str
    position: tuple[float, float, float]
    marks: list[Mark]

    @property
    def is_check(self) -> bool:
        """Whether the point only measures the result, as WebODM's prefix says."""
        return self.name.upper().startswith(_CHECK_PREFIX)


class ControlList(NamedTuple):
    """The points that are marked in our images, their CRS, and a warning for each image that is absent."""

    path: Path
    crs: pyproj.CRS
    targets: list[GroundControlPoint]
    warnings: list[str]


class _Row(NamedTuple):
    place: str  # the file and the line, for messages
    position: tuple[float, float, float]
    xy: tuple[float, float]
    words: list[str]  # the image's name, which may hold spaces, and then the point's


def read_control_points(path: Path, image_names: Sequence[str]) -> ControlList:
    """Read a list whose first line is a CRS, and whose other lines are one mark each.

    Args:
        path: The list. Marks that give the same position belong to one point.
        image_names: The images' relative paths. The list may leave out their folders, or change letter case.

    Raises:
        AnyviewError: A line is malformed, ambiguous or impossible, or no point is marked in these images.
    """
    lines = enumerate(map(str.strip, read_text(path, _MAX_BYTES).splitlines()), 1)
    content = [(number, line) for number, line in lines if line and not _COMMENT.match(line)]
    crs = _parse_crs(path, content[0][1].strip("'\"") if content else "")
    rows = [_parse_row(f"{path}, line {number}", line) for number, line in content[1:]]
    _check_positions(crs, rows)
    points, absent_images = _group_marks(rows, image_names)
    if not points:
        hint = f"; the folder has no {absent_images[0]}" if absent_images else ""
        raise AnyviewError(f"{path}: has no point that is marked in these photos{hint}")
    warnings = [f"{path}: marks {name}, which is not among the photos" for name in absent_images]
    return ControlList(path, crs, points, warnings)


def _parse_crs(path: Path, line: str) -> pyproj.CRS:
    refusal = AnyviewError(
        f"{path}: the first line must be a map's coordinate system, such as EPSG:32633 or WGS84 UTM 33N"
    )
    if utm := _UTM.fullmatch(line):
        if not 1 <= int(utm["zone"]) <= NUM_UTM_ZONES:
            raise AnyviewError(
                f"{path}: there is no UTM zone {utm['zone']}; they go from 1 to {NUM_UTM_ZONES}"
            )
        return utm_crs(int(utm["zone"]), is_north=utm["hemisphere"].upper() == "N")
    if len(line) > _MAX_CRS_LENGTH:
        raise refusal
    try:
        crs = pyproj.CRS(line)
        to_geodetic(crs, np.zeros((1, 3)))  # fails for a local grid, or another planet
    except (pyproj.exceptions.ProjError, RecursionError) as error:
        raise refusal from error
    # PROJ takes any other text for a part of a name, so that the title "Survey" would be some country's grid.
    is_exact = _CRS_DEFINITION.match(line) or _letters_and_digits(line) == _letters_and_digits(crs.name)
    if not (is_exact and (crs.is_projected or crs.is_geographic)):
        raise refusal
    return crs


def _letters_and_digits(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _parse_row(place: str, line: str) -> _Row:
    fields = line.split()
    malformed = f"{place}: needs {_ROW}, between spaces, with decimal points"
    try:
        x, y, z, pixel_x, pixel_y = map(float, fields[:5])
    except ValueError as error:
        raise AnyviewError(malformed) from error
    if len(fields) < 6 or not all(map(math.isfinite, (x, y, pixel_x, pixel_y))):
        raise AnyviewError(malformed)
    if abs(z) > _MAX_HEIGHT:
        raise AnyviewError(f"{place}: {z:g} is not a height on the earth; write NaN for one that is unknown")
    if max(abs(pixel_x), abs(pixel_y)) > _MAX_PIXEL:
        raise AnyviewError(f"{place}: {pixel_x:g} {pixel_y:g} is not a pixel of any photo")
    return _Row(place, (x, y, z), (pixel_x, pixel_y), fields[5:])


def _check_positions(crs: pyproj.CRS, rows: Sequence[_Row]) -> None:
    positions = np.array([row.position for row in rows]).reshape(-1, 3)
    is_on_earth = (np.abs(to_geodetic(crs, positions)[:, :2]) <= (360, 90)).all(1)
    is_on_earth &= (np.abs(positions[:, :2]) <= _MAX_MAP_COORDINATE).all(1)
    if is_on_earth.all():
        return
    row = rows[is_on_earth.argmin()]
    x, y, _ = row.position
    if crs.is_geographic:
        raise AnyviewError(
            f"{row.place}: {x} {y} are not a longitude and a latitude, which {crs.name} takes in that order"
        )
    raise AnyviewError(
        f"{row.place}: {x} {y} lies outside {crs.name}; check the order, which is east and then north"
    )


def _group_marks(
    rows: Sequence[_Row], image_names: Sequence[str]
) -> tuple[list[GroundControlPoint], list[str]]:
    """Return the points that are marked in our images, and the names of the other images that are marked."""
    images_of_spelling = defaultdict[str, set[str]](set)
    for image_name in image_names:
        for spelling in (image_name, image_name.rpartition("/")[2]):  # OpenDroneMap's lists give no folder.
            images_of_spelling[as_typed(spelling).casefold()].add(image_name)

    points: dict[str, GroundControlPoint] = {}
    absent_images = []
    for row in rows:
        found = _find_image(row, images_of_spelling)
        if found is None:
            absent_images.append(row.words[0])
            continue
        image_name, other_words = found
        name = other_words[0] if other_words else f"point-{len(points) + 1}"
        # The key is text, since a height that is NaN does not equal itself.
        point = points.setdefault(repr(row.position), GroundControlPoint(name, row.position, []))
        point.marks.append(Mark(image_name, row.xy))
        if len(points) > _MAX_NUM_POINTS or len(point.marks) > _MAX_MARKS_PER_POINT:
            raise AnyviewError(
                f"{row.place}: is past the limit of {_MAX_NUM_POINTS} points, "
                f"with {_MAX_MARKS_PER_POINT} marks each"
            )
    return list(points.values()), list(dict.fromkeys(absent_images))


def _find_image(row: _Row, images_of_spelling: dict[str, set[str]]) -> tuple[str, list[str]] | None:
    """Return the image that the row's first words name and the words after them, or None if there is none."""
    for num_words in range(1, min(len(row.words), _MAX_WORDS_IN_NAME) + 1):
        typed = as_typed(" ".join(row.words[:num_words]))
        if typed.casefold() not in images_of_spelling:  # WebODM writes a space as %20.
            typed = as_typed(unquote(typed))
        if candidates := images_of_spelling.get(typed.casefold()):
            candidates = {name for name in candidates if as_typed(name) == typed} or candidates
            if len(candidates) > 1:
                raise AnyviewError(f"{row.place}: {typed} could be any of {', '.join(sorted(candidates))}")
            return next(iter(candidates)), row.words[num_words:]
    return None
