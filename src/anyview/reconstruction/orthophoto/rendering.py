"""One tile of the orthophoto: each cell takes the image that sees it most steeply, with feathered seams."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from anyview.media.images import Window
from anyview.output import replacing
from anyview.reconstruction.orthophoto.exposure import evened
from anyview.reconstruction.orthophoto.grid import MapGrid, grown, is_empty, scaled, shifted
from anyview.reconstruction.orthophoto.options import OrthophotoOptions
from anyview.reconstruction.orthophoto.surface import SurfaceTiles
from anyview.reconstruction.orthophoto.visibility import Sighting, hidden_cells, sample_normalised, sight
from anyview.reconstruction.stereo.photos import read_small_photo
from anyview.reconstruction.stereo.views import View

_HIDDEN_COST = 100  # above that of any ray that reaches its cell
# Stereo puts an edge a cell or two off, so the cells beside hidden ones cost more than those in the open.
_BESIDE_HIDDEN_COST = 10
_BESIDE_HIDDEN_SIDE = 7
_NO_IMAGE = -1
_BLOCK_CELLS = 64  # an image is warped only in the blocks where it has weight
_SEAM_REACH_SIGMAS = 4


class Layer(NamedTuple):
    """An image that may colour a tile.

    Attributes:
        view: The image.
        window: The cells that it may colour.
        max_side: The longer side at which it is about as fine as the orthophoto.
        factors: The (h, w, 3) factors that even its exposure.
        factors_grid: The grid that those lie on.
    """

    view: View
    window: Window
    max_side: int
    factors: np.ndarray
    factors_grid: MapGrid


class TileTask(NamedTuple):
    """All that one tile is made from.

    Attributes:
        surface: The surface model.
        tile: The tile's cells.
        pixels_per_cell: The orthophoto's pixels along the side of a cell.
        layers: The images that may colour it.
        path: The file for its `rgb` colours with the mask `is_drawn`, and its `heights` with `is_supported`.
        options: The thresholds.
    """

    surface: SurfaceTiles
    tile: Window
    pixels_per_cell: int
    layers: Sequence[Layer]
    path: Path
    options: OrthophotoOptions


class _SightedLayer(NamedTuple):
    layer: Layer
    window: Window  # its cells in this tile and its margin
    sighting: Sighting  # whose costs include those of being hidden


def render_tile(task: TileTask) -> None:
    """Colour one tile, and write it with its heights at the same resolution. This runs on a worker."""
    surface, tile, step, _, path, options = task
    window = grown(tile, math.ceil(_SEAM_REACH_SIGMAS * options.seam_sigma_cells)).intersection(
        surface.grid.whole
    )
    sighted = _sight_layers(task, window)
    least_costs, choices = (
        np.full(window.size[::-1], np.inf, np.float32),
        np.full(window.size[::-1], _NO_IMAGE),
    )
    for number, (_, own, sighting) in enumerate(sighted):
        cells = own.relative_to(window).slices
        choices[cells][sighting.costs < least_costs[cells]] = number
        least_costs[cells] = np.minimum(least_costs[cells], sighting.costs)

    sums = np.zeros((window.height * step, window.width * step, 3), np.float32)
    totals = np.zeros(sums.shape[:2], np.float32)
    for number, one in enumerate(sighted):
        is_chosen = choices[one.window.relative_to(window).slices] == number
        if is_chosen.any():
            for block, weights, colours in _draw_layer(task, one, is_chosen):
                pixels = scaled(block.relative_to(window), step).slices
                sums[pixels] += cv2.multiply(colours, cv2.merge([weights] * 3))
                totals[pixels] += weights

    # Drawing what no camera sees would paint a second roof on the ground beside a building.
    heights, gaps = surface.read(window)
    is_hidden = (least_costs >= _HIDDEN_COST) & (gaps > options.max_measured_gap_cells)
    kernel = np.ones((options.min_hidden_side_cells,) * 2, np.uint8)
    is_hidden = cv2.morphologyEx(is_hidden.view(np.uint8), cv2.MORPH_OPEN, kernel) > 0
    layers = {
        "rgb": cv2.divide(sums, cv2.merge([np.maximum(totals, 1e-6)] * 3), dtype=cv2.CV_8U),
        "is_drawn": _enlarged_mask((choices != _NO_IMAGE) & ~is_hidden, step),
        "heights": _enlarged(heights, step),
        "is_supported": _enlarged_mask(gaps <= options.max_interpolation_cells, step),
    }
    inner = scaled(tile.relative_to(window), step).slices
    with replacing(path) as partial:
        np.savez(partial, allow_pickle=False, **{name: layer[inner] for name, layer in layers.items()})


def _enlarged(values: np.ndarray, step: int) -> np.ndarray:
    return cv2.resize(values, None, fx=step, fy=step)


def _enlarged_mask(mask: np.ndarray, step: int) -> np.ndarray:
    return mask.repeat(step, 0).repeat(step, 1)


def _sight_layers(task: TileTask, window: Window) -> list[_SightedLayer]:
    grid, options = task.surface.grid, task.options
    surroundings = grown(window, options.max_occlusion_reach_cells).intersection(grid.whole)
    heights, sighted = task.surface.read(surroundings).heights, []
    for layer in task.layers:
        if is_empty(own := layer.window.intersection(window)):
            continue
        cells = own.relative_to(surroundings)
        is_valid = read_small_photo(layer.view.small_photo).is_valid
        sighting = sight(layer.view, grid.cropped(own), heights[cells.slices], is_valid, options)
        camera_place = np.add(sighting.camera_place, (cells.left, cells.top, 0))
        is_hidden = hidden_cells(
            heights, cells, camera_place, options.occlusion_tolerance_cells * grid.resolution
        )
        is_beside = cv2.dilate(is_hidden.view(np.uint8), np.ones((_BESIDE_HIDDEN_SIDE,) * 2, np.uint8)) > 0
        sighting.costs[is_hidden] += _HIDDEN_COST
        sighting.costs[is_beside] += _BESIDE_HIDDEN_COST
        sighted.append(_SightedLayer(layer, own, sighting))
    return sighted


def _draw_layer(
    task: TileTask, sighted: _SightedLayer, is_chosen: np.ndarray
) -> Iterator[tuple[Window, np.ndarray, np.ndarray]]:
    """Yield each block of cells that an image colours, with its pixels' weights and evened colours."""
    (layer, window, sighting), step, options = sighted, task.pixels_per_cell, task.options
    weights = cv2.GaussianBlur(is_chosen.astype(np.float32), (0, 0), options.seam_sigma_cells)
    weights *= is_chosen | (sighting.costs < _HIDDEN_COST)
    if is_chosen.sum() < options.min_cells_for_full_size:
        rgb = read_small_photo(layer.view.small_photo).rgb
    else:
        rgb = layer.view.photo.read(layer.max_side).rgb

    grid = task.surface.grid.cropped(window)
    for block in grid.tiles(_BLOCK_CELLS):
        if not weights[block.slices].any():
            continue
        # Enlarging repeats the outermost cells, so one more is taken on each side where there is one.
        around = grown(block, 1).intersection(grid.whole)
        inner = scaled(block.relative_to(around), step).slices
        colours = sample_normalised(
            rgb, _enlarged(sighting.normalised_xy[around.slices], step)[inner], cv2.INTER_CUBIC
        )
        factors = grid.cropped(block).subdivided(step).resampled(layer.factors, layer.factors_grid)
        yield shifted(block, window), _enlarged(weights[around.slices], step)[inner], evened(colours, factors)
