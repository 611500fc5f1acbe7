"""What `align` returns, and its file."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from anyview.errors import AnyviewError
from anyview.media.images import ImageSource, check_size
from anyview.media.images.raster import Grid, Raster, Tile, assembled
from anyview.media.images.raster_files import has_bands_first, open_raster, write_raster
from anyview.media.tables import read_text
from anyview.progress import Listener, Meter
from anyview.registration.geometry.spline import DisplacementField
from anyview.registration.geometry.transforms import transform_points
from anyview.registration.sampling.warp import looks_like_labels, tile_windows, warp_tiles
from anyview.storage import refuse_overwriting, write_atomically

_FORMAT, _VERSION = "anyview-alignment", 1
_PLAIN = "transform", "error", "support", "mirrored", "shift_metres", "warnings"
PathLike = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, kw_only=True)
class Alignment:
    """From a moving picture to a fixed one. Pixels are (x, y), the centre of the top-left one at (0, 0).

    When not `verified`, `reason` says why, the figures are None, and the methods raise `AnyviewError`.
    """

    verified: bool
    transform: str | None = None
    matrix: np.ndarray | None = field(default=None, repr=False)
    """3x3: the global part, which is all of it unless `transform` is "elastic"."""
    error: float | None = None
    """The median miss of the matches, in the fixed picture's pixels. It includes their own noise."""
    support: float | None = None
    """The share of the overlap that lies near a match. The rest is extrapolated."""
    mirrored: bool = False
    shift_metres: tuple[float, float] | None = None
    """For two GeoTIFFs: east and north, by which the moving one's georeferencing had to move."""
    reason: str | None = None
    warnings: tuple[str, ...] = field(default=(), repr=False)
    moving_size: tuple[int, int] = field(default=(0, 0), repr=False)  # of the moving picture
    fixed_grid: Grid = field(default=Grid((0, 0)), repr=False)
    scale: float = field(default=1.0, repr=False)
    displacements: DisplacementField | None = field(default=None, repr=False)
    support_mask: np.ndarray | None = field(default=None, repr=False)  # a coarse map over the fixed picture

    def _global(self) -> np.ndarray:
        """Scaled so that what both pictures show has a positive third coordinate."""
        if self.matrix is None:
            raise AnyviewError(f"the pictures are not aligned: {self.reason}")
        return self.matrix

    def map(self, points: ArrayLike) -> np.ndarray:
        """(N, 2) in the moving picture -> (N, 2) in the fixed one."""
        there = transform_points(self._global(), _points(points))
        return there if self.displacements is None else self.displacements.inverse(there)

    def unmap(self, points: ArrayLike) -> np.ndarray:
        """(N, 2) in the fixed picture -> (N, 2) in the moving one."""
        points = _points(points)
        shifted = points if self.displacements is None else points + self.displacements.at(points)
        return transform_points(np.linalg.inv(self._global()), shifted)

    def _tiles(
        self, raster: Raster, nearest: bool | None, progress: Listener | None = None
    ) -> Iterator[Tile]:
        matrix = self._global()
        if raster.grid.size != self.moving_size:
            sizes = ("{}x{}".format(*size) for size in (raster.grid.size, self.moving_size))
            raise AnyviewError(
                "{}: is {}, but the alignment is for a picture of {}".format(raster.name, *sizes)
            )
        nearest = looks_like_labels(raster) if nearest is None else nearest or bool(raster.palette)
        count = len(tile_windows(self.fixed_grid.size))
        meter = Meter(progress if count > 4 else None, "warping", count)
        for tile in warp_tiles(raster, matrix, self.displacements, self.fixed_grid.size, self.scale, nearest):
            yield tile
            meter.advance(1)

    def warp(self, picture: ImageSource, *, nearest: bool | None = None) -> np.ndarray:
        """A picture of the moving one's size, in the fixed one's frame, with its own type and bands.

        `nearest` keeps labels from blending. By default it is used for whole numbers in flat patches.
        """
        raster = open_raster(picture)
        check_size("the warped array", *self.fixed_grid.size if self.verified else (1, 1))
        pixels = assembled(self._tiles(raster, nearest), self.fixed_grid.size, raster)
        shape = tuple(picture.shape) if isinstance(picture, np.ndarray | torch.Tensor) else ()
        if has_bands_first(shape):
            return np.moveaxis(pixels, 2, 0)
        return pixels[..., 0] if raster.bands == 1 and len(shape) < 3 else pixels

    def warp_file(
        self,
        picture: PathLike,
        out: PathLike,
        *,
        nearest: bool | None = None,
        progress: Listener | None = None,
    ) -> None:
        """`warp`, tile by tile, into a file with the fixed picture's georeferencing or pixel size."""
        refuse_overwriting([Path(out)], [picture])
        raster = open_raster(picture, keep_palette=nearest is not False)
        write_raster(Path(out), raster, self.fixed_grid, self._tiles(raster, nearest, progress))

    def save(self, path: PathLike) -> None:
        """As JSON, for `load_alignment` and `anyview warp`."""
        record = {"format": _FORMAT, "version": _VERSION, "matrix": self._global().tolist()}
        record |= {name: getattr(self, name) for name in _PLAIN}
        record |= {"moving_size": self.moving_size, "fixed": self.fixed_grid._asdict(), "zoom": self.scale}
        if self.displacements is not None:
            record["field"] = {
                "spacing": self.displacements.spacing,
                "nodes": self.displacements.nodes.tolist(),
            }
        write_atomically(Path(path), json.dumps(record).encode())


def _points(points: ArrayLike) -> np.ndarray:
    try:
        array = np.array(points, float)
    except (TypeError, ValueError) as error:
        raise AnyviewError("points must be an array of numbers") from error
    if array.size and (array.ndim != 2 or array.shape[1] != 2):
        raise AnyviewError(f"points must be (N, 2), not {array.shape}")
    return array.reshape(-1, 2)


def _tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in record.items()}


def load_alignment(path: PathLike) -> Alignment:
    """Open what `Alignment.save` or `anyview align --save` wrote."""
    try:
        record = json.loads(read_text(Path(path), 10**7), object_hook=_tuples)
        if record["format"] != _FORMAT:
            raise ValueError
        if record["version"] > _VERSION:
            raise AnyviewError(f"{path}: format version {record['version']} needs a newer anyview")
        matrix, spline, grid = (
            np.array(record["matrix"], float).reshape(3, 3),
            record.get("field"),
            Grid(**record["fixed"]),
        )
        if not np.isfinite(np.linalg.inv(matrix)).all() or not record["zoom"] > 0 or min(grid.size) < 1:
            raise ValueError
        return Alignment(
            verified=True,
            matrix=matrix,
            **{name: record[name] for name in _PLAIN},
            moving_size=record["moving_size"],
            fixed_grid=grid,
            scale=record["zoom"],
            displacements=spline
            and DisplacementField(float(spline["spacing"]), np.array(spline["nodes"], float)),
        )
    except (ValueError, KeyError, TypeError) as error:
        raise AnyviewError(f"{path}: not an alignment that anyview saved") from error
