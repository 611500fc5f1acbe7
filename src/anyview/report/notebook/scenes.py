"""Drawings of sparse models and dense clouds, as seen from above and behind the cameras."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from anyview.reconstruction.record import read_run, read_sparse_model
from anyview.reconstruction.result import Collection, DenseCloud
from anyview.reconstruction.sparse import SparseModel
from anyview.reconstruction.stereo.clouds import holds_cloud, read_cloud
from anyview.report.collection import drawn_model, upright_axes

_MAX_POINTS = 300_000
_ELEVATION = np.radians(35)
# From right, ahead and up in the scene to right, up and away on the screen.
_VIEW = np.array(
    [[1, 0, 0], [0, np.sin(_ELEVATION), np.cos(_ELEVATION)], [0, np.cos(_ELEVATION), -np.sin(_ELEVATION)]]
)
_FRUSTUM_PATH = [0, 1, 2, 0, 3, 4, 0, 1, 4, 3, 2]  # along every edge; corner 0 is the camera's centre
_INK = 700_000  # square points, shared among all the dots


def _draw_scene(points: np.ndarray, colours: np.ndarray, frustums: np.ndarray, title: str) -> Figure:
    points, frustums = points @ _VIEW.T, (frustums @ _VIEW.T)[:, _FRUSTUM_PATH, :2]
    far_first = np.argsort(-points[:, 2])
    figure = Figure(figsize=(11, 7), facecolor="#20242b")
    axes = figure.add_subplot(aspect="equal")
    size = np.clip(_INK / len(points), 1, 6)
    axes.scatter(points[far_first, 0], points[far_first, 1], s=size, c=colours[far_first], linewidths=0)
    axes.add_collection(LineCollection(list(frustums), colors="orange", linewidths=0.8))
    shown = np.vstack([np.percentile(points[:, :2], [0.5, 99.5], axis=0), *frustums])
    margin = 0.03 * np.ptp(shown, axis=0).max()
    (left, bottom), (right, top) = shown.min(0) - margin, shown.max(0) + margin
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()
    axes.set_title(title, color="white")
    return figure


def _draw_links(collection: Collection) -> Figure | None:
    links = {pair: count for pair, count in collection.pairs.items() if count}
    if not links:
        return None
    numbers = {name: number for number, name in enumerate(name for one in collection.groups for name in one)}
    first, second = np.array([[numbers[name] for name in pair] for pair in links]).T
    figure = Figure(figsize=(6, 5))
    axes = figure.add_subplot(aspect="equal", xlabel="Photo", ylabel="Photo", title="The photos that overlap")
    side = max(1, 240 / len(numbers))
    counts = 2 * [*links.values()]
    dots = axes.scatter([*first, *second], [*second, *first], side**2, counts, marker="s", linewidths=0)
    axes.set(xlim=(-0.5, len(numbers) - 0.5), ylim=(len(numbers) - 0.5, -0.5))
    figure.colorbar(dots, label="Matches")
    return figure


def _largest_model(run: Path) -> Path:
    return run / "sparse/0"


def draw_collection(collection: Collection) -> Figure | None:
    """Show the largest model with its cameras or, if there is none, which photos overlap."""
    if not collection.models:
        return _draw_links(collection)
    model = drawn_model(_largest_model(collection.folder), read_run(collection.folder).models[0])
    frustums = np.array([camera["corners"] for camera in model["cameras"]])
    title = f"{len(frustums)} photos and {model['pointCount']:,} points"
    return _draw_scene(np.array(model["points"]), np.array(model["colours"]), frustums, title)


def draw_cloud(cloud: DenseCloud) -> Figure | None:
    if cloud.ply is None or not holds_cloud(cloud.ply, cloud.points):
        return None
    step, run = 1 + cloud.points // _MAX_POINTS, cloud.ply.parent
    points = np.concatenate([chunk[::step].copy() for chunk in read_cloud(cloud.ply, cloud.points)])
    model = SparseModel.from_colmap(read_sparse_model(_largest_model(run)))
    xyz = points["xyz"] @ upright_axes(read_run(run).models[0], model).T
    return _draw_scene(xyz, points["rgb"] / 255, np.empty((0, 5, 3)), f"{cloud.points:,} points")
