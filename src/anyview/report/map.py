"""What the report for a client shows of an orthophoto: its pictures, its figures and its accuracy."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, LightSource, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from anyview.reconstruction.georeference.earth import metres_per_height_unit
from anyview.reconstruction.orthophoto.grid import MapGrid
from anyview.reconstruction.orthophoto.run import FinishedOrthophoto

_FIGURE_INCHES = 9.6  # the longer side
_DOTS_PER_INCH = 170
_HEIGHT_PERCENTILES = (0.5, 99.8)
_OVERLAP_COLOURS = {
    "1 or 2": "#d7301f",
    "3": "#fc8d59",
    "4": "#fee08b",
    "5 to 7": "#91cf60",
    "8 or more": "#1a9850",
}
_OVERLAP_BOUNDS = (2, 3, 4, 5, 8, 9)
_GOOD_OVERLAP = 5  # images


def _map_axes(grid: MapGrid) -> Axes:
    aspect = np.clip(grid.height / grid.width, 0.4, 2)
    size = np.array([1.12, aspect]) * _FIGURE_INCHES / max(1.12, aspect)
    axes = Figure(figsize=tuple(size), layout="constrained").add_subplot()
    unit = grid.frame.crs.axis_info[0].unit_name
    axes.set(xlabel=f"Easting ({unit})", ylabel=f"Northing ({unit})")
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params(nbins=6)
    return axes


def _extent(grid: MapGrid) -> tuple[float, float, float, float]:
    return (
        grid.left,
        grid.left + grid.width * grid.pixel_size,
        grid.top - grid.height * grid.pixel_size,
        grid.top,
    )


def _as_jpeg(axes: Axes) -> str:
    encoded = io.BytesIO()
    figure: Any = axes.figure
    figure.savefig(
        encoded, format="jpeg", dpi=_DOTS_PER_INCH, bbox_inches="tight", pil_kwargs={"quality": 88}
    )
    return base64.b64encode(encoded.getvalue()).decode()


def _draw_orthophoto(run: FinishedOrthophoto) -> str:
    axes = _map_axes(run.previews.grid)
    axes.imshow(run.previews.rgba, extent=_extent(run.previews.grid))
    return _as_jpeg(axes)


def _draw_heights(run: FinishedOrthophoto) -> str:
    grid, heights = run.previews.grid, run.previews.heights
    scale = Normalize(*np.nanpercentile(heights, _HEIGHT_PERCENTILES))
    spacing = grid.resolution * grid.width / heights.shape[1] / metres_per_height_unit(grid.frame.crs)
    shade = LightSource().hillshade(np.nan_to_num(heights, nan=np.nanmedian(heights)), dx=spacing, dy=spacing)
    colours = colormaps["viridis"](scale(heights))
    colours[..., :3] *= 0.45 + 0.55 * shade[..., None]
    axes = _map_axes(grid)
    axes.imshow(colours, extent=_extent(grid))
    label = f"Height ({grid.frame.crs.axis_info[-1].unit_name})"
    axes.figure.colorbar(ScalarMappable(scale, "viridis"), ax=axes, shrink=0.6, label=label)
    return _as_jpeg(axes)


def _draw_overlap(run: FinishedOrthophoto) -> str:
    overview, scene = run.overview, run.scene
    axes, colours = _map_axes(run.previews.grid), ListedColormap(list(_OVERLAP_COLOURS.values()))
    counts = np.ma.masked_where(~overview.is_covered, overview.overlap)
    scale = BoundaryNorm(_OVERLAP_BOUNDS, colours.N, clip=True)
    shown = axes.imshow(counts, colours, scale, extent=_extent(overview.grid), interpolation="nearest")
    bar = axes.figure.colorbar(shown, shrink=0.6, label="Photos")
    bar.set_ticks(np.convolve(_OVERLAP_BOUNDS, [0.5, 0.5], "valid").tolist(), labels=list(_OVERLAP_COLOURS))
    east, north, _ = overview.grid.frame.map_from_enu(scene.model.centres()).T
    axes.plot(east, north, "k.", markersize=4)
    for point in scene.record.models[0].control_points:
        if point.position is not None:
            place = point.position[:2]
            axes.plot(
                *place, "o" if point.is_check else "^", color="white", markeredgecolor="black", markersize=8
            )
            outline = [withStroke(linewidth=2.5, foreground="white")]
            axes.annotate(
                point.name, place, (6, 6), textcoords="offset points", parse_math=False, path_effects=outline
            )
    left, right, bottom, top = _extent(run.previews.grid)
    axes.set(xlim=(left, right), ylim=(bottom, top))
    return _as_jpeg(axes)


def map_overview(run: FinishedOrthophoto) -> dict[str, Any]:
    """The values of map.html."""
    overlap, record = run.overview.overlap[run.overview.is_covered], run.scene.record
    assert run.scene.frame is not None
    return {
        "result": run.result,
        "crs_name": run.scene.frame.crs.name,
        "model": record.models[0],
        "num_photos": len(record.basis.images if record.basis else record.photos),
        "num_in_other_models": sum(len(model.photos) for model in record.models[1:]),
        "warnings": record.warnings,
        "ground_sample_distance": run.ground_sample_distance,
        "flying_height": run.flying_height,
        "median_overlap": int(np.median(overlap)),
        "good_overlap": _GOOD_OVERLAP,
        "good_overlap_share": float(np.mean(overlap >= _GOOD_OVERLAP)),
        "orthophoto": _draw_orthophoto(run),
        "heights": _draw_heights(run),
        "overlap": _draw_overlap(run),
    }
