"""Joining the rendered tiles into orthophoto.tif and dsm.tif, which are cloud-optimised GeoTIFFs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from anyview.media.images import BandScale, Metadata, Tile
from anyview.media.images.formats.cog import read_reduced, write_cog
from anyview.output import Output
from anyview.progress import Listener, Meter
from anyview.reconstruction.earlier import ORTHOPHOTO_FILES
from anyview.reconstruction.georeference.earth import metres_per_height_unit
from anyview.reconstruction.orthophoto.grid import MapGrid, scaled
from anyview.reconstruction.orthophoto.overview import Overview
from anyview.reconstruction.orthophoto.rendering import TileTask

_NO_HEIGHT = -9999.0
# Heights are rounded to about a millimetre. A power of two leaves trailing zeros, which compress.
_HEIGHT_STEPS_PER_UNIT = 1024
_PREVIEW_SIDE = 1600  # pixels


class Previews(NamedTuple):
    """Small copies of the rasters, for the report."""

    grid: MapGrid  # of the rasters themselves
    rgba: np.ndarray  # (h, w, 4) uint8
    heights: np.ndarray  # (h, w) float32, in the unit of the CRS; NaN where there is none
    num_drawn_pixels: int  # at full size


def write_rasters(
    out: Output,
    grid: MapGrid,
    tasks: Sequence[TileTask],
    overview: Overview,
    listener: Listener | None,
    *,
    has_every_height: bool,
) -> Previews:
    """Stage both rasters from the files of the tasks' tiles.

    Args:
        out: The run's transaction.
        grid: The rasters' grid.
        tasks: The tiles, row by row.
        overview: Says which ground is drawn.
        listener: Is told of each tile that is written.
        has_every_height: Whether to write heights far from any dense point too, as when there are none.
    """
    meter, num_drawn_pixels = Meter(listener, "saving", 2 * len(tasks) + 2), 0
    unit = metres_per_height_unit(grid.frame.crs)

    def read_tiles(values: str, mask: str | None) -> Iterator[Tile]:
        for task in tasks:
            window = scaled(task.tile, task.pixels_per_cell)
            covered = overview.covers(grid.cropped(window))
            with np.load(task.path) as arrays:
                yield Tile(
                    window.left, window.top, arrays[values], covered & arrays[mask] if mask else covered
                )
            meter.advance(1)

    def colour_tiles() -> Iterator[Tile]:
        nonlocal num_drawn_pixels
        for tile in read_tiles("rgb", "is_drawn"):
            num_drawn_pixels += int(tile.covered.sum())
            opaque = np.pad(tile.pixels, ((0, 0), (0, 0), (0, 1)), constant_values=255)
            yield tile._replace(pixels=opaque * tile.covered[..., None])

    def height_tiles() -> Iterator[Tile]:
        for tile in read_tiles("heights", None if has_every_height else "is_supported"):
            rounded = (
                np.rint(tile.pixels * np.float32(_HEIGHT_STEPS_PER_UNIT / unit)) / _HEIGHT_STEPS_PER_UNIT
            )
            yield tile._replace(pixels=np.where(tile.covered, rounded, np.float32(_NO_HEIGHT))[..., None])

    place, size = grid.georeferencing(), grid.whole.size
    orthophoto, dsm = (out.stage(name) for name in ORTHOPHOTO_FILES[:2])
    about = Metadata(georeferencing=place, is_colour=True, has_alpha=True)
    write_cog(orthophoto, out.scratch(), about, size, 4, np.dtype(np.uint8), colour_tiles())
    meter.advance(1)
    unit_name = "metre" if unit == 1 else grid.frame.crs.axis_info[-1].unit_name
    about = Metadata(georeferencing=place, nodata=_NO_HEIGHT, band_scales=(BandScale(1, 0, unit_name),))
    write_cog(dsm, out.scratch(), about, size, 1, np.dtype(np.float32), height_tiles())
    meter.advance(1)
    heights = read_reduced(dsm, _PREVIEW_SIDE)[..., 0]
    heights[heights == _NO_HEIGHT] = np.nan
    return Previews(grid, read_reduced(orthophoto, _PREVIEW_SIDE), heights, num_drawn_pixels)
