"""COLMAP's incremental mapper: poses from a few strong matches, and then points from all of the matches."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pycolmap

from anyview.progress import Meter
from anyview.reconstruction.colmap.database import database_write_errors, write_database
from anyview.reconstruction.colmap.model_files import write_binary_model
from anyview.reconstruction.job import Job
from anyview.reconstruction.sfm.pairs import (
    moving_matches,
    registered_pairs,
    strongest_matches,
    strongest_pairs,
)
from anyview.reconstruction.sparse import Cameras, SparseModel
from anyview.viewgraph.graph import Pair
from anyview.viewgraph.settings import MIN_MATCHES

# Each image is adjusted with those before it, so the time grows with about this power of their number.
_TIME_GROWTH = 1.5


def map_incrementally(
    job: Job, cameras: Cameras, pairs: Sequence[Pair], initial: SparseModel | None
) -> list[SparseModel]:
    """Register images by incremental structure from motion, on the strongest matches of the strongest pairs.

    Args:
        job: The view graph and the options.
        cameras: The initial camera of each image that is to be registered.
        pairs: The verified pairs of those images.
        initial: A model to extend. COLMAP then starts no other.

    Returns:
        The models, largest first. There are none if no initial pair was found.
    """
    database = job.scratch / "strongest-matches.db"
    mapped_pairs = strongest_pairs(job, pairs, job.options.pairs.num_pairs_per_image)
    write_database(job, database, cameras, mapped_pairs, strongest_matches)
    meter = Meter(job.listener, "mapping", len(cameras), _TIME_GROWTH)
    input_path = ""
    if initial is not None:
        folder = _empty_folder(job.scratch / "initial")
        write_binary_model(_triangulate(job, initial, database, ignore_two_view_tracks=True), folder)
        input_path = str(folder)
        meter.advance(len(initial.poses), was_work=False)
    with database_write_errors(database):
        reconstructions = pycolmap.incremental_mapping(
            database,
            job.image_folder,
            _empty_folder(job.scratch / "poses"),  # COLMAP needs it, but it is never read
            _pipeline_options(job, cameras),
            input_path,
            initial_image_pair_callback=lambda: meter.advance(2),
            next_image_callback=lambda: meter.advance(1),
        )
    meter.finish()
    models = map(SparseModel.from_colmap, reconstructions.values())
    return _without_repeats(models, job.options.mapper.min_model_size)


def triangulate_all_matches(job: Job, model: SparseModel, pairs: Sequence[Pair]) -> SparseModel:
    """Replace a model's points by those of every match between its images. Cameras and poses are fixed."""
    database = job.scratch / "all-matches.db"
    write_database(job, database, model.cameras, registered_pairs(model, pairs), moving_matches)
    triangulated = SparseModel.from_colmap(_triangulate(job, model, database, ignore_two_view_tracks=False))
    return replace(model, xyz=triangulated.xyz, observations=triangulated.observations)


def _without_repeats(models: Iterable[SparseModel], min_model_size: int) -> list[SparseModel]:
    """Sort the models by size, and drop those that mostly register a larger one's images again."""
    registered: set[int] = set()
    kept = []
    for model in sorted(models, key=lambda model: -len(model.poses)):
        min_num_new_images = min(min_model_size, max(2, len(model.poses)))
        if len(model.poses.keys() - registered) >= min_num_new_images:
            registered |= model.poses.keys()
            kept.append(model)
    return kept


def _triangulate(
    job: Job, model: SparseModel, database: Path, *, ignore_two_view_tracks: bool
) -> pycolmap.Reconstruction:
    """Triangulate the database's matches from the model's poses, with hardly any adjustment."""
    options = _pipeline_options(job, model.cameras)
    options.triangulation.ignore_two_view_tracks = ignore_two_view_tracks
    # COLMAP skips a camera whose distortion coefficient exceeds 1. On a long lens, that moves a corner by
    # only about 1%, and these cameras are already part of a model.
    options.max_extra_param = np.inf
    options.ba_global_max_refinements = 1
    options.ba_global_max_num_iterations = 2
    without_points = replace(model, xyz=model.xyz[:0], observations=model.observations[:0])
    posed = without_points.to_colmap(job.names, {image: job.keypoints(image) for image in model.poses})
    unread = _empty_folder(job.scratch / "points")
    with database_write_errors(database):
        return pycolmap.triangulate_points(posed, database, job.image_folder, unread, options=options)


def _pipeline_options(job: Job, cameras: Cameras) -> pycolmap.IncrementalPipelineOptions:
    """Translate our options into COLMAP's, and seed its random generator."""
    ours = job.options.mapper
    refines_intrinsics = job.options.intrinsics is None
    options = pycolmap.IncrementalPipelineOptions(
        min_model_size=ours.min_model_size,
        extract_colors=False,
        num_threads=job.options.num_threads,
        random_seed=job.seed,
        ba_refine_focal_length=refines_intrinsics,
        ba_refine_extra_params=refines_intrinsics,
        init_num_trials=ours.init_num_trials,
        max_focal_length_ratio=ours.max_focal_length_ratio,
    )
    num_cameras = len({camera.camera_id for camera in cameras.values()})
    # Coarse adjustments suffice, since the model is adjusted again once its tracks are refined.
    if len(cameras) >= ours.coarse_ba_min_images_per_camera * num_cameras:
        options.ba_local_function_tolerance = ours.coarse_ba_function_tolerance
        options.ba_global_function_tolerance = ours.coarse_ba_function_tolerance
        options.ba_local_max_refinements = ours.coarse_ba_local_max_refinements
        options.ba_global_max_refinements = ours.coarse_ba_global_max_refinements
        options.ba_global_frames_ratio = ours.coarse_ba_global_growth_ratio
        options.ba_global_points_ratio = ours.coarse_ba_global_growth_ratio
    options.mapper.abs_pose_min_num_inliers = MIN_MATCHES  # A close-up has few matches, but verified ones.

    # COLMAP's thresholds are meant for the pixels in which the keypoints were detected.
    working_pixel = float(np.median(job.pixel[list(cameras)]))
    for section in (options.mapper, options.triangulation):
        for name, threshold in section.todict().items():
            if name.endswith(("max_error", "max_reproj_error")):
                setattr(section, name, threshold * working_pixel)
    pycolmap.set_random_seed(job.seed)
    return options


def _empty_folder(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    return path
