"""`orthophoto`: from a run folder's model to its orthophoto and surface model, as one transaction."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from anyview.errors import AnyviewError
from anyview.media.images import Window, check_size
from anyview.media.images.limits import MAX_TILED_PIXELS
from anyview.progress import Meter
from anyview.reconstruction.earlier import ORTHOPHOTO_FILES
from anyview.reconstruction.orthophoto.exposure import exposure_fields
from anyview.reconstruction.orthophoto.grid import MapGrid, bounding_window, grown, is_empty, scaled
from anyview.reconstruction.orthophoto.options import OrthophotoOptions
from anyview.reconstruction.orthophoto.overview import (
    Footprint,
    Overview,
    coarse_heights,
    draw_footprint,
    ground_outline,
    overview_grid,
    smooth_heights,
    survey_site,
)
from anyview.reconstruction.orthophoto.rasters import Previews, write_rasters
from anyview.reconstruction.orthophoto.rendering import Layer, TileTask, render_tile
from anyview.reconstruction.orthophoto.surface import TILE_MULTIPLE, SurfaceTiles
from anyview.reconstruction.result import Orthophoto
from anyview.reconstruction.sparse import group_rows, pixels_per_radian
from anyview.reconstruction.stereo.clouds import read_cloud
from anyview.reconstruction.stereo.run import PLY, OpenedRun, StereoRequest, open_run, stage_cloud
from anyview.reconstruction.stereo.scene import Scene, shrink_photos
from anyview.reconstruction.stereo.views import View

_ORTHOPHOTO, _DSM, _REPORT = ORTHOPHOTO_FILES
_OPTIONS = OrthophotoOptions()
_NUM_SPARSE_NEIGHBOURS = 7  # whose median height a sparse point is given, since single ones may be wrong
_OUTLINE_MARGIN_RATIO = 1.2  # on the height above the ground, since some of the ground lies lower
_OVERVIEW_POINT_STRIDE = 4
_SHARPNESS_MARGIN = 1.3  # an image is shrunk only if it is this many times finer than the orthophoto
_MAX_COARSENING = 60  # times the images' own resolution. Beyond it, the user will have meant centimetres.
# Yields the cloud as (N, 3) chunks. The argument allows it to keep only one point in that many.
_PointReader = Callable[[int], Iterator[np.ndarray]]


class _AerialView(NamedTuple):
    """An image that looks down, with its median height above its sparse points and their median depth."""

    view: View
    height: float
    depth: float

    @property
    def ground_sample_distance(self) -> float:
        return self.depth / pixels_per_radian(self.view.camera)

    @property
    def longer_side(self) -> int:
        return max(self.view.camera.width, self.view.camera.height)


@dataclass(frozen=True)
class FinishedOrthophoto:
    """A run whose rasters are staged, and which lacks only its report."""

    result: Orthophoto
    scene: Scene
    overview: Overview
    previews: Previews
    ground_sample_distance: float  # the median of the images, in metres
    flying_height: float
    report: Path  # where to write it


@contextmanager
def run_orthophoto(
    run: Path, resolution: float | None, fast: bool, request: StereoRequest
) -> Iterator[FinishedOrthophoto]:
    """Do the work of `anyview.orthophoto`. All is committed when the caller's block ends."""
    with open_run(run, request) as opened:
        scene, out = opened.scene, opened.out
        if scene.frame is None:
            raise AnyviewError(
                f"{run}: its model is not on the map, so it has no orthophoto; "
                "reconstruct from photos with GPS, or with --gcp"
            )
        views = _aerial_views(run, scene)
        flying_height = float(np.median([one.height for one in views]))
        native = float(np.median([one.ground_sample_distance for one in views]))
        resolution = _checked_resolution(resolution, native)
        # A cell is about as large as a pixel of a depth map, and a whole number of the orthophoto's pixels.
        point_spacing = np.median(
            [one.ground_sample_distance * max(1, one.longer_side / scene.max_size) for one in views]
        )
        pixels_per_cell = max(1, round(point_spacing / resolution))
        cell = resolution * pixels_per_cell
        outlines = [ground_outline(one.view, _OUTLINE_MARGIN_RATIO * one.height, _OPTIONS) for one in views]
        coarse_grid = overview_grid(scene.frame, np.vstack(outlines), cell, _OPTIONS)
        cells_per_pixel = round(coarse_grid.resolution / cell)
        check_size(
            run / _ORTHOPHOTO,
            *coarse_grid.subdivided(cells_per_pixel * pixels_per_cell).whole.size,
            MAX_TILED_PIXELS,
        )
        out.claim(*ORTHOPHOTO_FILES)

        read_points = _sparse_points(opened) if fast else _dense_points(opened)
        measured = coarse_heights(coarse_grid, read_points(_OVERVIEW_POINT_STRIDE))
        footprints = _draw_footprints(opened, views, outlines, coarse_grid, smooth_heights(measured))
        overview = survey_site(coarse_grid, measured, footprints, flying_height, _OPTIONS)
        drawn = bounding_window(overview.is_covered)
        side = min(_OPTIONS.max_tile_cells, _OPTIONS.max_tile_pixels // pixels_per_cell)
        surface = SurfaceTiles(
            out.scratch(),
            coarse_grid.cropped(drawn).subdivided(cells_per_pixel),
            max(1, side // TILE_MULTIPLE) * TILE_MULTIPLE,
        )
        if not fast:
            surface.sort_points(read_points(1))
        # A diagonal corridor covers few of the tiles in its rectangle.
        tiles = [
            tile
            for tile in surface.grid.tiles(surface.side)
            if overview.covers(surface.grid.cropped(tile)).any()
        ]
        _grid_surface(opened, surface, tiles, overview)

        layers = [
            Layer(
                one.view,
                scaled(useful.relative_to(drawn), cells_per_pixel),
                math.ceil(
                    one.longer_side * min(1, _SHARPNESS_MARGIN * one.ground_sample_distance / resolution)
                ),
                factors,
                coarse_grid.cropped(footprint.window),
            )
            for one, useful, footprint, factors in zip(
                views,
                overview.useful_windows,
                footprints,
                exposure_fields(footprints, coarse_grid.shape, _OPTIONS),
                strict=True,
            )
        ]
        tasks = _render_tiles(opened, surface, tiles, pixels_per_cell, layers)
        grid = surface.grid.subdivided(pixels_per_cell)
        previews = write_rasters(out, grid, tasks, overview, opened.listener, has_every_height=fast)
        result = Orthophoto(
            orthophoto=run / _ORTHOPHOTO,
            dsm=run / _DSM,
            report=run / _REPORT,
            crs=scene.frame.crs.to_string(),
            resolution=resolution,
            size=grid.whole.size,
            area=previews.num_drawn_pixels * resolution**2,
            photos=len(views),
            is_true_orthophoto=not fast,
            accuracy=scene.record.models[0].accuracy,
            preview=cv2.imencode(".png", previews.rgba[..., [2, 1, 0, 3]])[1].tobytes(),
        )
        yield FinishedOrthophoto(result, scene, overview, previews, native, flying_height, out.stage(_REPORT))


def _aerial_views(run: Path, scene: Scene) -> list[_AerialView]:
    model, views = scene.model, []
    for image, rows in group_rows(model.observations["image"]):
        view = scene.views[image]
        xyz = model.xyz[model.observations["point"][rows]]
        height = float(view.centre[2] - np.median(xyz[:, 2]))
        depth = max(height, float(np.median(view.in_camera(xyz)[:, 2])))
        looks_down = view.camera.is_spherical() or -view.rotation[2, 2] > np.cos(
            np.radians(_OPTIONS.max_tilt_deg)
        )
        if looks_down and height > 0:
            views.append(_AerialView(view, height, depth))
    if len(views) < _OPTIONS.min_overlap:
        raise AnyviewError(
            f"{run}: its photos do not look down on the ground, so it has no orthophoto; "
            "`anyview densify` gives the cloud of any scene"
        )
    return views


def _checked_resolution(resolution: float | None, native: float) -> float:
    """Return the user's resolution, or else the images' own, rounded down to two digits."""
    if resolution is None:
        decimals = 1 - math.floor(math.log10(native))
        return math.floor(native * 10**decimals) / 10**decimals
    if resolution < native / _OPTIONS.max_oversampling:
        raise AnyviewError(
            f"a resolution of {resolution:g} m is over {_OPTIONS.max_oversampling:g} times finer than "
            f"the photos' own {native:.3g} m"
        )
    if resolution > _MAX_COARSENING * native:
        raise AnyviewError(
            f"a resolution of {resolution:g} m would leave a photo only a few pixels; it is in metres, "
            f"and the photos' own is {native:.3g}"
        )
    return resolution


def _sparse_points(opened: OpenedRun) -> _PointReader:
    shrink_photos(opened.scene, opened.executor, opened.listener)
    xyz = opened.scene.model.xyz
    ranks = range(1, min(_NUM_SPARSE_NEIGHBOURS, len(xyz)) + 1)
    _, nearest = KDTree(xyz[:, :2]).query(xyz[:, :2], ranks)
    smoothed = np.column_stack([xyz[:, :2], np.median(xyz[nearest, 2], axis=1)])
    return lambda _: iter([smoothed])


def _dense_points(opened: OpenedRun) -> _PointReader:
    """Densify unless the folder holds the cloud."""
    if cloud := opened.earlier_cloud:
        shrink_photos(opened.scene, opened.executor, opened.listener)
        path = opened.run / PLY
    else:
        cloud, path = stage_cloud(opened), opened.out.stage(PLY)
    if not cloud.points:
        raise AnyviewError(
            f"{opened.run}: stereo finds no surface in its photos; --fast drapes the sparse points"
        )
    return lambda stride: (points["xyz"][::stride].astype(float) for points in read_cloud(path, cloud.points))


def _draw_footprints(
    opened: OpenedRun,
    views: Sequence[_AerialView],
    outlines: Sequence[np.ndarray],
    grid: MapGrid,
    heights: np.ndarray,
) -> list[Footprint]:
    jobs = []
    for (view, *_), outline in zip(views, outlines, strict=True):
        places = grid.places(outline)[:, :2]
        window = grown(
            Window(*np.rint([*places.min(0), *places.max(0)]).astype(int).tolist()), 1
        ).intersection(grid.whole)
        jobs.append((view, grid, window, heights[window.slices], _OPTIONS))
    meter, footprints = Meter(opened.listener, "exposure", len(jobs)), {}
    for (view, *_), footprint in opened.executor.run(draw_footprint, jobs):
        footprints[view.name] = footprint
        meter.advance(1)
    return [footprints[view.name] for view, *_ in views]


def _grid_surface(
    opened: OpenedRun, surface: SurfaceTiles, tiles: Sequence[Window], overview: Overview
) -> None:
    jobs = [(surface, tile, overview.heights, overview.grid, _OPTIONS) for tile in tiles]
    meter = Meter(opened.listener, "surface", len(jobs))
    for _ in opened.executor.run(SurfaceTiles.grid_tile, jobs):
        meter.advance(1)


def _render_tiles(
    opened: OpenedRun,
    surface: SurfaceTiles,
    tiles: Sequence[Window],
    pixels_per_cell: int,
    layers: Sequence[Layer],
) -> list[TileTask]:
    tasks = []
    for number, tile in enumerate(tiles):
        near = [
            layer for layer in layers if not is_empty(layer.window.intersection(grown(tile, TILE_MULTIPLE)))
        ]
        tasks.append(
            TileTask(surface, tile, pixels_per_cell, near, surface.folder / f"tile-{number}.npz", _OPTIONS)
        )
    meter = Meter(opened.listener, "orthophoto", len(tasks))
    for _ in opened.executor.run(render_tile, ((task,) for task in tasks)):
        meter.advance(1)
    return tasks
