"""COLMAP's incremental mapper: poses from a few strong matches, and then points from all of them."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pycolmap

from anyview.progress import Meter
from anyview.reconstruction.job import Job
from anyview.reconstruction.sfm.database import write_database
from anyview.reconstruction.sfm.links import moved_matches, strongest_links, thinned
from anyview.reconstruction.sparse import Cameras, SparseModel
from anyview.viewgraph.pairs.selection import Pair
from anyview.viewgraph.settings import MIN_MATCHES

MIN_PHOTOS = 3
_PHOTOS_A_CAMERA = 4
_LOOSE = {
    "ba_local_function_tolerance": 1e-3,
    "ba_global_function_tolerance": 1e-3,
    "ba_local_max_refinements": 1,
    "ba_global_max_refinements": 2,
    "ba_global_frames_ratio": 1.3,
    "ba_global_points_ratio": 1.3,
}


def _pipeline(job: Job, cameras: Cameras) -> pycolmap.IncrementalPipelineOptions:
    is_free, pixel = job.options.intrinsics is None, float(np.median(job.pixel[list(cameras)]))
    options = pycolmap.IncrementalPipelineOptions(
        min_model_size=MIN_PHOTOS,
        extract_colors=False,
        num_threads=job.options.threads,
        random_seed=job.seed,
        ba_refine_focal_length=is_free,
        ba_refine_extra_params=is_free,
        init_num_trials=30,
        max_focal_length_ratio=100,
    )
    # Loose adjustments do, since the refined tracks are adjusted again. With many lenses they would drift.
    if _PHOTOS_A_CAMERA * len({camera.camera_id for camera in cameras.values()}) <= len(cameras):
        options.mergedict(_LOOSE)
    options.mapper.abs_pose_min_num_inliers = MIN_MATCHES  # a close-up has few matches, but verified ones
    for errors in (options.mapper, options.triangulation):
        for name, value in errors.todict().items():
            if name.endswith(("max_error", "max_reproj_error")):
                setattr(errors, name, value * pixel)
    pycolmap.set_random_seed(job.seed)
    return options


def _empty_folder(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    return path


def _triangulate(job: Job, model: SparseModel, database: Path, *, pairs_too: bool) -> pycolmap.Reconstruction:
    """The cameras stay as they are."""
    bare = replace(model, xyz=model.xyz[:0], observations=model.observations[:0])
    options = _pipeline(job, model.cameras)
    options.triangulation.ignore_two_view_tracks = not pairs_too
    options.ba_global_max_refinements, options.ba_global_max_num_iterations = 1, 2
    posed = bare.to_colmap(job.names, {photo: job.keypoints(photo) for photo in model.poses})
    folder = _empty_folder(job.scratch / "points")
    return pycolmap.triangulate_points(posed, database, job.graph.settings.photos, folder, options=options)


def place_photos(
    job: Job, cameras: Cameras, links: Sequence[Pair], earlier: SparseModel | None
) -> list[SparseModel]:
    """The models that these links give, largest first; or the `earlier` one, extended."""
    database, start = job.scratch / "thin.db", ""
    write_database(job, database, cameras, strongest_links(job, links), thinned)
    meter = Meter(job.listener, "mapping", len(cameras))
    if earlier is not None:
        start = str(_empty_folder(job.scratch / "earlier"))
        _triangulate(job, earlier, database, pairs_too=False).write(start)
        meter.advance(len(earlier.poses), was_work=False)
    found = pycolmap.incremental_mapping(
        database,
        job.graph.settings.photos,
        _empty_folder(job.scratch / "poses"),
        _pipeline(job, cameras),
        start,
        initial_image_pair_callback=lambda: meter.advance(2),
        next_image_callback=lambda: meter.advance(1),
    )
    meter.finish()
    placed, models = set[int](), []
    for model in sorted(map(SparseModel.from_colmap, found.values()), key=lambda model: -len(model.poses)):
        # Or else it is a second try at photos that are placed already.
        if len(model.poses.keys() - placed) >= min(MIN_PHOTOS, max(2, len(model.poses))):
            placed |= model.poses.keys()
            models.append(model)
    return models


def with_all_points(job: Job, model: SparseModel, links: Sequence[Pair]) -> SparseModel:
    database = job.scratch / "full.db"
    inside = (pair for pair in links if pair[0] in model.poses and pair[1] in model.poses)
    write_database(job, database, model.cameras, inside, moved_matches)
    found = SparseModel.from_colmap(_triangulate(job, model, database, pairs_too=True))
    return replace(model, xyz=found.xyz, observations=found.observations)
