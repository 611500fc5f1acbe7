"""The JSON file of an alignment. Anyone may have edited it, so every field is checked as it is read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.images import PixelGrid
from anyview.media.images.limits import MAX_TILED_PIXELS
from anyview.output import read_record, write_record
from anyview.registration.geometry.spline import DisplacementField
from anyview.registration.geometry.transforms import GLOBAL_TRANSFORMS

_FORMAT = "anyview-alignment"
_VERSION = 2  # which added control points, RPCs and the pixel size's unit to "fixed"
_REPORTED_FIELDS = ("transform", "error", "support", "mirrored", "shift_metres", "warnings")


@dataclass(frozen=True)
class AlignmentLimits:
    """What a file may declare. Each limit lies beyond all that `align` can produce."""

    max_bytes: int = 100_000_000  # the finest field has a million nodes, which take under half of this
    max_side_pixels: int = 5_000_000
    max_pixels: int = MAX_TILED_PIXELS
    max_scale: float = 1e4  # by which one image is magnified in the other
    max_condition_number: float = 1e10  # of the matrix, between images that are scaled to unit size
    min_node_spacing_pixels: float = 0.01
    min_nodes_per_side: int = 4  # the support of a cubic B-spline
    max_nodes_per_side: int = 50_000


_LIMITS = AlignmentLimits()


class _DamagedError(Exception):
    """The message names the field that is wrong."""


def write_alignment_fields(path: Path, fields: Mapping[str, Any]) -> None:
    """Write the attributes of a verified `Alignment` to a staged path."""
    record = {name: fields[name] for name in ("matrix", *_REPORTED_FIELDS, "moving_size")}
    record |= {"fixed": fields["fixed_grid"].to_record(), "zoom": fields["scale"]}
    if (field := fields["displacements"]) is not None:
        record["field"] = {"spacing": field.spacing, "nodes": field.nodes}
    write_record(path, _FORMAT, _VERSION, **record)


def read_alignment_fields(path: Path) -> dict[str, Any]:
    """Read the attributes of an `Alignment`, or refuse the file and name what is wrong with it."""
    record = read_record(path, _FORMAT, _VERSION, max_bytes=_LIMITS.max_bytes)
    try:
        moving_size, grid = _size(record.get("moving_size"), "moving_size"), _grid(record.get("fixed"))
        return _reported_fields(record) | {
            "moving_size": moving_size,
            "fixed_grid": grid,
            "matrix": _matrix(record.get("matrix"), moving_size, grid.size),
            "scale": _number(record.get("zoom"), "zoom", 1 / _LIMITS.max_scale, _LIMITS.max_scale),
            "displacements": _field(record),
        }
    except _DamagedError as error:
        raise AnyviewError(f"{path}: not an alignment that anyview saved: {error}") from error


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise _DamagedError(fault)


def _number(value: Any, name: str, lowest: float, highest: float) -> float:
    is_valid = type(value) in (int, float) and lowest <= value <= highest
    _require(is_valid, f"{name} must be a number from {lowest:g} to {highest:g}")
    return float(value)


def _array(value: object, name: str, shape: tuple[int | None, ...]) -> np.ndarray:
    """Give finite numbers of this shape, in which None stands for any length."""
    fault = f"{name} must be {' by '.join(str(length or 'N') for length in shape)} finite numbers"
    try:
        array = np.array(value)
    except ValueError as error:  # ragged, or nested too deeply
        raise _DamagedError(fault) from error
    _require(array.dtype.kind in "iuf" and array.ndim == len(shape) and np.isfinite(array).all(), fault)
    _require(all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)), fault)
    return array.astype(float)


def _optional_tuple(value: object, name: str, length: int) -> Any:
    return None if value is None else tuple(_array(value, name, (length,)).tolist())


def _size(value: Any, name: str) -> tuple[int, int]:
    is_pair = isinstance(value, list) and len(value) == 2
    _require(
        is_pair and all(type(side) is int and side > 0 for side in value),
        f"{name} must be a width and a height in whole pixels",
    )
    width, height = value
    _require(
        max(width, height) <= _LIMITS.max_side_pixels and width * height <= _LIMITS.max_pixels,
        f"{name} is past the limit of {_LIMITS.max_pixels // 10**9} gigapixels, "
        f"or of {_LIMITS.max_side_pixels:,} pixels a side",
    )
    return width, height


def _grid(fixed: Any) -> PixelGrid:
    _require(isinstance(fixed, dict), "fixed must describe the fixed image")
    _size(fixed.get("size"), "fixed.size")
    try:
        return PixelGrid.from_record(fixed)
    except ValueError as error:
        raise _DamagedError(f"fixed holds a damaged georeferencing or pixel size ({error})") from error


def _matrix(value: object, moving_size: tuple[int, int], fixed_size: tuple[int, int]) -> np.ndarray:
    matrix = _array(value, "matrix", (3, 3))
    limit = _LIMITS.max_condition_number
    _require(1 / limit < np.abs(matrix).max() < limit, "matrix is singular, or out of all proportion")
    normalised = matrix * [*moving_size, 1] / np.array([[*fixed_size, 1]]).T
    _require(np.linalg.cond(normalised) < limit, "matrix is singular")
    return matrix


def _field(record: Mapping[str, Any]) -> DisplacementField | None:
    spline: Any = record.get("field")
    if spline is None and record.get("transform") != "elastic":
        return None
    _require(isinstance(spline, dict), "field must hold the spacing and nodes of an elastic transform")
    spacing = _number(
        spline.get("spacing"), "field.spacing", _LIMITS.min_node_spacing_pixels, _LIMITS.max_side_pixels
    )
    nodes = _array(spline.get("nodes"), "field.nodes", (None, None, 2))
    fewest, most = _LIMITS.min_nodes_per_side, _LIMITS.max_nodes_per_side
    _require(
        all(fewest <= count <= most for count in nodes.shape[:2]),
        f"field.nodes must have from {fewest} to {most:,} rows and columns",
    )
    _require(np.abs(nodes).max() <= _LIMITS.max_side_pixels, "field.nodes lie outside any image")
    field = DisplacementField(spacing, nodes)
    _require(field.is_invertible(), "field folds the image over itself")
    return field


def _reported_fields(record: Mapping[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {name: record.get(name) for name in _REPORTED_FIELDS}
    _require(fields["transform"] in (*GLOBAL_TRANSFORMS, "elastic", None), "transform is of no known kind")
    _require(isinstance(fields["mirrored"], bool), "mirrored must be true or false")
    warnings = fields["warnings"]
    is_text = isinstance(warnings, list) and all(isinstance(line, str) for line in warnings)
    _require(is_text, "warnings must be a list of texts")
    if fields["error"] not in (None, math.inf):  # which is that of matches past the horizon
        _number(fields["error"], "error", 0, _LIMITS.max_pixels)
    if fields["support"] is not None:
        _number(fields["support"], "support", 0, 1)
    shift = _optional_tuple(fields["shift_metres"], "shift_metres", 2)
    return fields | {"warnings": tuple(warnings), "shift_metres": shift}
