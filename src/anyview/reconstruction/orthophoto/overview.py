"""The whole site at a coarse scale: its heights, each image's part of it, and the ground that is drawn."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes

from anyview.errors import AnyviewError
from anyview.media.images import Window
from anyview.reconstruction.georeference.earth import LocalFrame
from anyview.reconstruction.orthophoto.grid import MapGrid, bounding_window, grown, is_empty, shifted
from anyview.reconstruction.orthophoto.options import OrthophotoOptions
from anyview.reconstruction.orthophoto.surface import filled
from anyview.reconstruction.orthophoto.visibility import sight
from anyview.reconstruction.stereo.photos import read_small_photo
from anyview.reconstruction.stereo.views import View

_NUM_EDGE_SAMPLES = 9  # along each side of an image, to find the ground that it covers
_ALL_LEVELS = 32
_SMOOTHING_SIDE = 5


class Footprint(NamedTuple):
    """One image on the overview's grid."""

    window: Window
    colours: np.ndarray  # (h, w, 3) uint8
    costs: np.ndarray  # (h, w) float32, as in a `Sighting`


@dataclass(frozen=True)
class Overview:
    """The site on a grid of under a megapixel.

    Attributes:
        grid: That grid.
        heights: Its float32 heights in metres, with every gap filled.
        overlap: The number of images that show each pixel, whatever may hide it.
        is_covered: Where the orthophoto is drawn.
        useful_windows: For each image, the window in which it is among the candidates to colour the ground.
    """

    grid: MapGrid
    heights: np.ndarray
    overlap: np.ndarray
    is_covered: np.ndarray
    useful_windows: list[Window]

    def covers(self, grid: MapGrid) -> np.ndarray:
        """Return `is_covered` on a finer grid."""
        return grid.resampled(self.is_covered.astype(np.float32), self.grid) > 0.5


def ground_outline(view: View, height_above_ground: float, options: OrthophotoOptions) -> np.ndarray:
    """Return (N, 3) points of the model around the ground that an image covers, if that were level."""
    shares = np.linspace(0, 1, _NUM_EDGE_SAMPLES)
    pixels = np.dstack(np.meshgrid(shares * view.camera.width, shares * view.camera.height)).reshape(-1, 2)
    rays = np.nan_to_num(view.camera.cam_ray_from_img(pixels)) @ view.rotation
    least_drop = np.linalg.norm(rays[:, :2], axis=1) / np.tan(np.radians(options.max_ray_tilt_deg))
    reach = rays[:, :2] / np.maximum(-rays[:, 2], least_drop + 1e-9)[:, None]
    return view.centre + height_above_ground * np.column_stack([reach, -np.ones(len(rays))])


def overview_grid(
    frame: LocalFrame, outlines: np.ndarray, cell: float, options: OrthophotoOptions
) -> MapGrid:
    """Return a grid around (N, 3) points of the model, whose pixel is a whole number of such cells."""
    unit_grid = MapGrid(frame, 0, 0, cell, 0, 0)
    places = unit_grid.places(outlines)[:, :2]
    low, high = np.floor(places.min(0)), np.ceil(places.max(0))
    factor = math.ceil((high - low).max() / options.max_overview_side)
    width, height = np.ceil((high - low) / factor).astype(int).tolist()
    left, top = low * unit_grid.pixel_size
    return MapGrid(frame, float(left), float(-top), cell * factor, width, height)


def coarse_heights(grid: MapGrid, chunks: Iterable[np.ndarray]) -> np.ndarray:
    """Return the mean height in each pixel of the chunks' (N, 3) points, or NaN where there are none."""
    sums, counts = np.zeros((2, grid.width * grid.height))
    for chunk in chunks:
        places = grid.places(chunk)
        columns, rows = np.rint(places[:, :2]).astype(int).T
        is_inside = (columns >= 0) & (columns < grid.width) & (rows >= 0) & (rows < grid.height)
        pixels = (rows * grid.width + columns)[is_inside]
        sums += np.bincount(pixels, places[is_inside, 2], sums.size)
        counts += np.bincount(pixels, minlength=sums.size)
    return (
        np.divide(sums, counts, out=np.full(sums.size, np.nan), where=counts > 0)
        .astype(np.float32)
        .reshape(grid.shape)
    )


def smooth_heights(measured: np.ndarray) -> np.ndarray:
    """Fill every gap in `coarse_heights`, and take out single wrong points."""
    return cv2.medianBlur(filled(measured, _ALL_LEVELS), _SMOOTHING_SIDE)


def draw_footprint(
    view: View, grid: MapGrid, window: Window, heights: np.ndarray, options: OrthophotoOptions
) -> Footprint:
    """Drape an image over the `heights` of a window of the grid. This runs on a worker."""
    rgb, is_valid = read_small_photo(view.small_photo)
    sighting = sight(view, grid.cropped(window), heights, is_valid, options)
    scale = min(1, max(*window.size, 2) / max(rgb.shape))
    size = math.ceil(scale * rgb.shape[1]), math.ceil(scale * rgb.shape[0])
    return Footprint(
        window, sighting.sample(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)), sighting.costs
    )


def _distances_from(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def survey_site(
    grid: MapGrid,
    measured: np.ndarray,
    footprints: Sequence[Footprint],
    flying_height: float,
    options: OrthophotoOptions,
) -> Overview:
    """Decide which ground is drawn, and from which images.

    Raises:
        AnyviewError: No ground is shown by enough images.
    """
    overlap = np.zeros(grid.shape, np.int32)
    best_costs = np.full((options.num_candidates, *grid.shape), np.inf, np.float32)
    for window, _, costs in footprints:
        overlap[window.slices] += np.isfinite(costs)
        for rank in best_costs:  # an insertion sort
            rank[window.slices], costs = (
                np.minimum(rank[window.slices], costs),
                np.maximum(rank[window.slices], costs),
            )
    # This is a morphological closing by one radius, and then a dilation by the other.
    bridge, margin = (
        ratio * flying_height / grid.resolution
        for ratio in (options.max_gap_ratio, options.max_extrapolation_ratio)
    )
    padding = math.ceil(bridge) + 1
    is_near = binary_fill_holes(_distances_from(np.pad(np.isfinite(measured), padding)) <= bridge)
    is_covered = _distances_from(~is_near)[padding:-padding, padding:-padding] > bridge - margin
    is_covered &= binary_fill_holes(overlap >= options.min_overlap) & (overlap > 0)
    if not is_covered.any():
        raise AnyviewError(
            f"no ground is shown from above by {options.min_overlap} photos, so there is no orthophoto"
        )

    useful_windows = []
    for window, _, costs in footprints:
        is_candidate = (
            np.isfinite(costs) & (costs <= best_costs[-1][window.slices]) & is_covered[window.slices]
        )
        useful = bounding_window(is_candidate)
        useful_windows.append(useful if is_empty(useful) else grown(shifted(useful, window), 2))
    return Overview(grid, smooth_heights(measured), overlap, is_covered, useful_windows)
