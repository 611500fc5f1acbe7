"""`densify`: from a run folder's model to its dense cloud, as one transaction that resumes."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anyview.output import Output, output, read_record, undo_interrupted_commit, write_record
from anyview.progress import Listener, Meter
from anyview.reconstruction.earlier import DENSE_FILES
from anyview.reconstruction.export.maps import write_las
from anyview.reconstruction.record import read_run
from anyview.reconstruction.request import PathLike, checked_count
from anyview.reconstruction.result import DenseCloud
from anyview.reconstruction.stereo.clouds import write_cloud
from anyview.reconstruction.stereo.depth.maps import DepthTask, write_depth_map
from anyview.reconstruction.stereo.fusion import DepthView, fuse_view
from anyview.reconstruction.stereo.neighbours import choose_neighbours
from anyview.reconstruction.stereo.options import DEFAULT_MAX_SIZE, StereoOptions
from anyview.reconstruction.stereo.scene import (
    STEREO_CACHE,
    Scene,
    is_cached,
    open_scene,
    shrink_photos,
)
from anyview.viewgraph.executors import Dask, Executor, local_executor

_logger = logging.getLogger(__name__)
PLY, LAZ, _RECORD = DENSE_FILES
_FORMAT = "anyview-dense"
_VERSION = 1
_MIN_SIZE = 64  # pixels
_NO_DEPTH = "no other photo confirms any of its depths"


@dataclass(frozen=True)
class StereoRequest:
    """The keywords that `densify` and `orthophoto` share."""

    max_size: int | None = None
    photos: PathLike | None = None
    workers: int | None = None
    scheduler: str | None = None
    progress: Listener | None = None

    def __post_init__(self) -> None:
        for name, least in (("max_size", _MIN_SIZE), ("workers", 1)):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, checked_count(name, value, least))


class StoredCloud(NamedTuple):
    """The fields of dense.json."""

    model: str  # the fingerprint of the scene
    max_size: int
    photo_files: int  # how many images were read from the user's files, and not from the cache's copies
    points: int
    left_out: dict[str, str]


class OpenedRun(NamedTuple):
    """A run folder that is locked and opened, for work on its largest model."""

    run: Path
    out: Output
    scene: Scene
    executor: Executor
    listener: Listener | None
    earlier_cloud: StoredCloud | None  # if it is intact, and what this run would make


@contextmanager
def open_run(run: Path, request: StereoRequest) -> Iterator[OpenedRun]:
    """Open a run folder. What the caller stages is committed when its block ends."""
    undo_interrupted_commit(run)
    read_run(run)  # before a folder is made under a mistyped name
    # These files are the same job's as the model, so that no later model leaves them stale.
    with output(run, [], job="collection") as out, ExitStack() as resources:
        stored = _read_stored_cloud(run, out)
        max_size = request.max_size or (stored.max_size if stored else DEFAULT_MAX_SIZE)
        scene = open_scene(
            run, out, Path(request.photos) if request.photos else None, max_size, request.progress
        )
        out.sources = scene.photo_paths()
        out.keep("*")
        is_current = (
            stored is not None
            and (stored.model, stored.max_size) == (scene.fingerprint(), max_size)
            and stored.photo_files >= len(scene.photo_paths())
            and all(map(out.is_intact, _cloud_files(scene)))
        )
        executor = (
            resources.enter_context(Dask(request.scheduler))
            if request.scheduler
            else local_executor(request.workers)
        )
        yield OpenedRun(run, out, scene, executor, request.progress, stored if is_current else None)


def _cloud_files(scene: Scene) -> list[str]:
    return [name for name in DENSE_FILES if scene.frame or name != LAZ]


def _read_stored_cloud(run: Path, out: Output) -> StoredCloud | None:
    if not out.is_intact(_RECORD):
        return None
    record = read_record(run / _RECORD, _FORMAT, _VERSION)
    return StoredCloud(*(record[field] for field in StoredCloud._fields))


def run_densify(run: Path, request: StereoRequest) -> DenseCloud:
    """Do the work of `anyview.densify`."""
    with open_run(run, request) as opened:
        if cloud := opened.earlier_cloud:
            _logger.info("%s: was made from this same model, and is kept", run / PLY)
        else:
            cloud = stage_cloud(opened)
    return DenseCloud(
        ply=run / PLY if cloud.points else None,
        laz=run / LAZ if cloud.points and opened.scene.frame else None,
        points=cloud.points,
        photos=len(opened.scene.views) - len(cloud.left_out),
        left_out=cloud.left_out,
    )


def stage_cloud(opened: OpenedRun) -> StoredCloud:
    """Make the depth maps that the cache lacks, fuse them, and stage the cloud unless it is empty."""
    _, out, scene, executor, listener, _ = opened
    out.claim(*_cloud_files(scene))
    options = StereoOptions(scene.max_size)
    shrink_photos(scene, executor, listener)

    tasks, checking_views = {}, {}
    for image, points, sources, checking in choose_neighbours(scene.model, options.neighbours):
        neighbours = [scene.views[one] for one in checking[: options.matching.sweep.num_sources]]
        tasks[image] = DepthTask(scene.views[image], neighbours, len(sources), points, options.matching)
        checking_views[image] = checking
    depth_views = {image: DepthView(task.reference, task.path()) for image, task in tasks.items()}
    missing = [(task,) for image, task in tasks.items() if not is_cached(depth_views[image].depth_map)]
    meter = Meter(listener, "depth maps", len(tasks))
    meter.advance(len(tasks) - len(missing), was_work=False)
    for _ in executor.run(write_depth_map, missing):
        meter.advance(1)

    parts = {image: out.scratch() / f"cloud-{image}.npz" for image in tasks}
    jobs = (
        (
            depth_views[image],
            [depth_views[one] for one in checking_views[image]],
            scene.frame,
            options.fusion,
            part,
        )
        for image, part in parts.items()
    )
    meter, count, left_out = (
        Meter(listener, "fusing", len(parts)),
        0,
        {view.name: _NO_DEPTH for view in scene.views.values()},
    )
    for (reference, *_), (num_points, num_confirmed) in executor.run(fuse_view, jobs):
        count += num_points
        if num_confirmed:
            del left_out[reference.view.name]
        meter.advance(1)

    cloud = StoredCloud(scene.fingerprint(), scene.max_size, len(scene.photo_paths()), count, left_out)
    if count:
        _stage_files(opened, list(parts.values()), cloud)
        _prune_cache(
            out, [path for view, depth_map in depth_views.values() for path in (view.small_photo, depth_map)]
        )
    return cloud


def _stage_files(opened: OpenedRun, parts: Sequence[Path], cloud: StoredCloud) -> None:
    out, scene = opened.out, opened.scene
    meter = Meter(opened.listener, "writing", len(parts) * (2 if scene.frame else 1))

    def read_parts() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for part in parts:
            with np.load(part) as arrays:
                yield arrays["points"], arrays["on_map"]
            meter.advance(1)

    write_cloud(out.stage(PLY), (points for points, _ in read_parts()), cloud.points)
    if scene.frame:
        chunks = ((on_map, points["rgb"]) for points, on_map in read_parts())
        write_las(out.stage(LAZ), chunks, scene.frame, np.median(scene.model.xyz, axis=0))
    write_record(out.stage(_RECORD), _FORMAT, _VERSION, **cloud._asdict())
    for part in parts:
        part.unlink()


def _prune_cache(out: Output, in_use: Sequence[Path]) -> None:
    """Depth maps are large, and those of an earlier model or size will not be needed again."""
    for path in set(out.cache(STEREO_CACHE).glob("*-*.npz")) - set(in_use):
        path.unlink()
