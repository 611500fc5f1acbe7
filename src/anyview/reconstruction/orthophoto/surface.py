"""The surface model: points sorted into tiles on the disk, and gridded a tile at a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from anyview.media.images import Window
from anyview.output import replacing
from anyview.reconstruction.orthophoto.grid import MapGrid, grown, is_empty
from anyview.reconstruction.orthophoto.options import OrthophotoOptions
from anyview.reconstruction.sparse import group_rows

_CELL_POINT = np.dtype([("column", "i4"), ("row", "i4"), ("height", "f4")])
# A tile fills gaps on this many halvings of its cells, and takes the rest from the overview. Its side and its
# margin are multiples of the coarsest of them, so that two tiles agree where they meet.
_NUM_FILL_LEVELS = 4
TILE_MULTIPLE = 2**_NUM_FILL_LEVELS
_MARGIN_CELLS = 4 * TILE_MULTIPLE
_MEDIAN_SIDE = 5
_CLOSING_SIDE = 7
_MIN_PIT_DEPTH_CELLS = 8
_BELOW_ALL = -1e6  # metres


class Surface(NamedTuple):
    """The surface model in a window."""

    heights: np.ndarray  # (h, w) float32 metres, which are guessed where nothing was measured
    gaps: np.ndarray  # (h, w) uint8: the cells from each to the nearest measured one, up to the tiles' margin


@dataclass(frozen=True)
class SurfaceTiles:
    """A surface model on the disk. It can be sent to workers.

    Attributes:
        folder: Holds each tile's points, and then its heights.
        grid: The grid of cells.
        side: The number of cells along a tile's side.
    """

    folder: Path
    grid: MapGrid
    side: int

    def _path(self, kind: str, tile: Window) -> Path:
        return self.folder / f"{kind}-{tile.left}-{tile.top}.bin"

    def _tiles_in(self, window: Window) -> list[Window]:
        return [tile for tile in self.grid.tiles(self.side) if not is_empty(tile.intersection(window))]

    def sort_points(self, chunks: Iterable[np.ndarray]) -> None:
        """Append each of the chunks' (N, 3) points of the model to the file of its tile."""
        tiles, num_columns = list(self.grid.tiles(self.side)), -(-self.grid.width // self.side)
        for chunk in chunks:
            places = self.grid.places(chunk)
            cells = np.rint(places[:, :2])
            is_inside = ((cells >= 0) & (cells < (self.grid.width, self.grid.height))).all(1)
            points = np.empty(is_inside.sum(), _CELL_POINT)
            points["column"], points["row"] = cells[is_inside].T
            points["height"] = places[is_inside, 2]
            for number, rows in group_rows(
                points["row"] // self.side * num_columns + points["column"] // self.side
            ):
                with self._path("points", tiles[number]).open("ab") as file:
                    file.write(points[rows].tobytes())

    def _read_points(self, window: Window) -> np.ndarray:
        parts = [np.empty(0, _CELL_POINT)]
        for path in filter(Path.exists, (self._path("points", tile) for tile in self._tiles_in(window))):
            points = np.fromfile(path, _CELL_POINT)
            columns, rows = points["column"], points["row"]
            parts.append(
                points[
                    (columns >= window.left)
                    & (columns < window.right)
                    & (rows >= window.top)
                    & (rows < window.bottom)
                ]
            )
        return np.concatenate(parts)

    def grid_tile(
        self, tile: Window, coarse: np.ndarray, coarse_grid: MapGrid, options: OrthophotoOptions
    ) -> None:
        """Grid one tile's points, and fill its gaps guided by coarse heights. This runs on a worker."""
        window = grown(
            Window(tile.left, tile.top, tile.left + self.side, tile.top + self.side), _MARGIN_CELLS
        )
        grid, points = self.grid.cropped(window), self._read_points(window)
        cells = (points["row"] - window.top) * grid.width + points["column"] - window.left
        heights = top_layer(cells, points["height"], grid.shape, options.top_layer_cells * grid.resolution)
        gaps = cv2.distanceTransform(np.isnan(heights).view(np.uint8), cv2.DIST_L2, 3)
        guide = grid.resampled(coarse, coarse_grid)
        # Oblique images see the ground under a tree, and its points would pit the canopy. Closing lifts them.
        closed = cv2.morphologyEx(
            np.nan_to_num(heights, nan=_BELOW_ALL), cv2.MORPH_CLOSE, np.ones((_CLOSING_SIDE,) * 2)
        )
        heights[closed > heights + _MIN_PIT_DEPTH_CELLS * grid.resolution] = np.nan
        heights = cv2.medianBlur(guide + filled(heights - guide, _NUM_FILL_LEVELS), _MEDIAN_SIDE)
        inner = tile.relative_to(window).slices
        with replacing(self._path("heights", tile)) as partial, partial.open("wb") as file:
            np.savez(
                file, heights=heights[inner], gaps=np.minimum(gaps[inner], _MARGIN_CELLS).astype(np.uint8)
            )

    def read(self, window: Window) -> Surface:
        """Read a window inside the grid. A tile that was not gridded takes the lowest height there."""
        surface = Surface(
            np.full(window.size[::-1], np.nan, np.float32),
            np.full(window.size[::-1], _MARGIN_CELLS, np.uint8),
        )
        for tile in self._tiles_in(window):
            if not self._path("heights", tile).exists():
                continue
            shared = tile.intersection(window)
            with np.load(self._path("heights", tile)) as arrays:
                for name, layer in surface._asdict().items():
                    layer[shared.relative_to(window).slices] = arrays[name][shared.relative_to(tile).slices]
        return surface._replace(heights=np.nan_to_num(surface.heights, nan=np.nanmin(surface.heights)))


def top_layer(cells: np.ndarray, heights: np.ndarray, shape: tuple[int, int], thickness: float) -> np.ndarray:
    """Average the highest points of each cell, which leaves out walls and undergrowth. An empty cell is NaN.

    `cells` are the (N,) flat indices of the points whose `heights` these are.
    """
    highest = np.full(shape[0] * shape[1], -np.inf, np.float32)
    np.maximum.at(highest, cells, heights)
    is_top = heights > highest[cells] - thickness
    counts = np.bincount(cells[is_top], minlength=highest.size)
    sums = np.bincount(cells[is_top], heights[is_top], highest.size)
    return (
        np.divide(sums, counts, out=np.full(highest.size, np.nan), where=counts > 0)
        .astype(np.float32)
        .reshape(shape)
    )


def filled(values: np.ndarray, num_levels: int) -> np.ndarray:
    """Fill the NaNs of a float32 image by pull-push interpolation. Past this many halvings they are 0."""
    is_known = np.isfinite(values)
    if num_levels == 0 or is_known.all():
        return np.nan_to_num(values)
    size = -(-values.shape[1] // 2), -(-values.shape[0] // 2)
    sums, weights = (
        cv2.resize(one, size, interpolation=cv2.INTER_AREA)
        for one in (np.nan_to_num(values), is_known.astype(np.float32))
    )
    coarser = filled(
        np.divide(sums, weights, out=np.full_like(sums, np.nan), where=weights > 0), num_levels - 1
    )
    return np.where(is_known, values, cv2.resize(cv2.blur(coarser, (3, 3)), values.shape[::-1]))
