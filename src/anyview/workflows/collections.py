"""`collect`, `reconstruct` and `locate`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict, Unpack

from anyview.errors import require
from anyview.matching.options import Effort
from anyview.progress import Listener
from anyview.reconstruction.result import Collection, Location

PathLike = str | os.PathLike[str]
_COLLECTIONS = "collections", "faiss", "filelock", "h5py", "jinja2", "laspy", "loky", "pycolmap", "pyproj"


class Options(TypedDict, total=False):
    pairs: PathLike
    neighbours: int
    effort: Effort
    max_keypoints: int
    max_size: int | None
    masks: PathLike | None
    model: PathLike | None
    device: str | None
    seed: int
    workers: int | None
    scheduler: str | None
    progress: Listener | None


class ModelOptions(Options, total=False):
    camera_model: str | None
    intrinsics: PathLike | None
    single_camera: bool
    gcp: PathLike | None
    undistort: bool
    reproducible: bool


def collect(photos: PathLike, out: PathLike, **options: Unpack[Options]) -> Collection:
    """Describe and match a folder's photos, or a video's frames; write hloc's files and report.html.

    Work already in `out` is reused, so after a kill or new photos, call it again.

    `pairs`: "auto", "all", "retrieval", "sequential", or a file with two names a line.
    `neighbours`: partners for each photo, in retrieval and in sequence.
    `max_size`: the longer side at which photos are read. `masks`: a folder of masks, named as for COLMAP.
    `workers`: local processes. `scheduler`: a Dask scheduler's address, in their place.
    `progress`: called with a `Progress` as work finishes; `print` will do.
    `effort`, `max_keypoints`, `model`, `device` and `seed` are those of `match` and `extract`.
    """
    return _run(Path(photos), Path(out), False, ModelOptions(**options))


def reconstruct(photos: PathLike, out: PathLike, **options: Unpack[ModelOptions]) -> Collection:
    """`collect`, with the same options, and then database.db, sparse/0 and points.ply.

    `camera_model`: one of COLMAP's, or "fisheye". `intrinsics`: OpenCV's or COLMAP's calibration file.
    `single_camera`: photos of one size share a camera. `gcp`: OpenDroneMap's gcp_list.txt.
    `undistort`: also write undistorted/. `reproducible`: map on one thread, to get the same model each time.
    """
    return _run(Path(photos), Path(out), True, options)


def _run(photos: Path, out: Path, with_models: bool, options: ModelOptions) -> Collection:
    require(*_COLLECTIONS)
    from anyview.viewgraph.executors import warm_up

    if not options.get("scheduler") and photos.exists():
        warm_up(options.get("workers"))
    from anyview.reconstruction.run import REPORT, Request, run_collection
    from anyview.report.collection import overview
    from anyview.report.pages import write_page

    with run_collection(photos, out, with_models, Request(**options)) as (result, graph, models):
        write_page("collection.html", out / REPORT, data=overview(graph, result, models))
    return result


def locate(
    run: PathLike, photos: PathLike | Iterable[PathLike], *, device: str | None = None, seed: int = 0
) -> list[Location]:
    """Each photo's pose in the model that `reconstruct` left in the folder `run`, which is not changed.

    `photos` is a file, a folder, or several of either.
    """
    require(*_COLLECTIONS)
    from anyview.media.images import expand_folders
    from anyview.reconstruction.locate.locator import Locator

    paths, locator = expand_folders(photos), Locator(Path(run), device, seed)
    return [locator.locate(path) for path in paths]
