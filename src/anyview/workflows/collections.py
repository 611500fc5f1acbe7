"""`collect`, `reconstruct` and `locate`."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, Unpack, cast

from anyview.errors import AnyviewError, require
from anyview.matching.options import Effort
from anyview.output import without_results
from anyview.progress import Listener, in_steps, metered
from anyview.reconstruction.result import Collection, FoundLocation, MissingLocation
from anyview.viewgraph.executors import local_executor

PathLike = str | os.PathLike[str]
NEEDED_MODULES = (
    "h5py",
    "jinja2",
    "laspy",
    "lazrs",
    "loky",
    "pyceres",
    "pycolmap",
    "pyproj",
    "rasterio",
    "yaml",
)
_COLLECT_STEPS = (("frames", "checking", "features"), ("matches", "more matches", "hard matches"))
_MAPPING_STEPS = (
    ("mapping", "triangulating", "refining", "calibrating", "adjusting"),
    ("georeferencing", "writing", "undistorting"),
)


class CollectOptions(TypedDict, total=False):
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


class ReconstructOptions(CollectOptions, total=False):
    camera_model: str | None
    intrinsics: PathLike | None
    single_camera: bool
    gcp: PathLike | None
    gps_accuracy: float | None
    gcp_accuracy: float | None
    undistort: bool
    reproducible: bool


def collect(photos: PathLike, out: PathLike, **options: Unpack[CollectOptions]) -> Collection:
    """Describe and match a folder's photos, or a video's frames, and write hloc's files and report.html.

    Work already in `out` is reused, so after a kill or new photos, call it again. A call that fails, or
    finds no two photos that overlap, leaves an earlier result as it was.

    Args:
        photos: A folder, whose subfolders are included, or a video.
        out: The folder of results.
        pairs: "auto", "all", "retrieval", "sequential", or a file with two names a line.
        neighbours: Partners for each photo, by GPS, by retrieval and in sequence.
        effort: As for `match`.
        max_keypoints: The most that are described in each photo.
        max_size: The longer side at which photos are read. The default is 2 megapixels.
        masks: A folder of masks, named as for COLMAP.
        model: A shipped model's name, or a file from `anyview train`.
        device: As for `match`.
        seed: As for `match`.
        workers: The number of local processes. The default is one a core.
        scheduler: A Dask scheduler's address, to work there in their place.
        progress: Called with a `Progress` as work finishes; `print` will do.

    Returns:
        The pairs that were tried, the groups of connected photos, and what was left out.

    Raises:
        AnyviewError: The input cannot be read, or `out` cannot be written, is in use, holds somebody else's
            files, or holds a model that would be left stale.

    Examples:
        >>> collection = anyview.collect("photos", "run", pairs="sequential")
        >>> print(collection.groups)
    """
    return _run(Path(photos), Path(out), False, ReconstructOptions(**options))


def reconstruct(photos: PathLike, out: PathLike, **options: Unpack[ReconstructOptions]) -> Collection:
    """Run `collect`, and then incremental structure from motion: database.db, sparse/0 and points.ply.

    A model of the same input in `out` is kept, and added photos extend it. A call that fails, or builds no
    model, leaves an earlier result as it was. All the options of `collect` apply too.

    Args:
        photos: A folder, whose subfolders are included, or a video.
        out: The folder of results.
        camera_model: One of COLMAP's, or "fisheye".
        intrinsics: OpenCV's or COLMAP's calibration file.
        single_camera: Whether photos of one size share a camera.
        gcp: Ground control points, as OpenDroneMap's gcp_list.txt.
        gps_accuracy: The horizontal standard deviation of the photos' GPS in metres; heights get twice it.
            By default it is what their tags state or, without any, what the fit shows.
        gcp_accuracy: The standard deviation of the control points' coordinates in metres, by default 0.02.
        undistort: Whether to write undistorted/ too.
        reproducible: Whether to map on one thread, to get the same model each time.

    Returns:
        What `collect` returns, with the models and the figures of the largest. `models` may be empty.

    Raises:
        AnyviewError: As for `collect`; or the solver failed; or the control points contradict the photos or
            their GPS; or the model must be made again, and this call
            lacks the `gcp` or `undistort` that the results in `out` were made with.

    Examples:
        >>> collection = anyview.reconstruct("photos", "run", progress=print)
        >>> print(collection.points, collection.reprojection_error)
    """
    return _run(Path(photos), Path(out), True, options)


def _run(photos: Path, out: Path, with_models: bool, options: ReconstructOptions) -> Collection:
    require("collections", *NEEDED_MODULES)
    workers = options.get("workers")
    is_valid = photos.exists() and (workers is None or (isinstance(workers, int) and workers > 0))
    if is_valid and not options.get("scheduler"):
        local_executor(workers)  # they import the matcher while this process does, and are then ready
    from anyview.reconstruction.request import Request
    from anyview.reconstruction.run import run_collection
    from anyview.report.collection import overview
    from anyview.report.pages import write_page

    steps = _COLLECT_STEPS + _MAPPING_STEPS if with_models else _COLLECT_STEPS
    request = replace(Request(**options), progress=in_steps(options.get("progress"), steps))
    with run_collection(photos, out, with_models, request) as run:
        if run.report is not None:
            write_page("collection.html", run.report, data=overview(run))
    return run.result


def locate(
    run: PathLike,
    photos: PathLike | Iterable[PathLike],
    *,
    device: str | None = None,
    seed: int = 0,
    progress: Listener | None = None,
) -> list[FoundLocation | MissingLocation]:
    """Find new photos' poses in a finished model, by retrieval, matching and absolute pose estimation.

    Args:
        run: A folder that `reconstruct` wrote, with its cache. It is not changed.
        photos: A file, a folder, or several of either.
        device: As for `match`.
        seed: As for `match`.
        progress: Called with a `Progress` as each photo is done.

    Returns:
        A `Location` for each photo, in the frame of sparse/0. One that is not in the scene is not `located`.

    Raises:
        AnyviewError: A photo cannot be read, or the folder's model or cache is missing or damaged.

    Examples:
        >>> for location in anyview.locate("run", ["new.jpg"]):
        ...     print(location.name, location.located, location.centre)
    """
    require("collections", *NEEDED_MODULES)
    from anyview.media.images import expand_folders
    from anyview.reconstruction.locate.locator import Locator

    paths: list[Path] = []
    for source in map(Path, [photos] if isinstance(photos, str | os.PathLike) else photos):
        listed = without_results(expand_folders(source), source) if source.is_dir() else [source]
        if not listed:
            raise AnyviewError(f"{source}: holds no pictures but anyview's own results")
        paths += listed
    locator = Locator(Path(run), device, seed)
    locations = [locator.locate(path) for path in metered(paths, progress, "locating")]
    return cast("list[FoundLocation | MissingLocation]", locations)
