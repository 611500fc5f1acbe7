"""Every group's models, and their files."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from anyview.errors import AnyviewError
from anyview.output import Output
from anyview.progress import Meter, metered
from anyview.reconstruction.colmap.database import write_database
from anyview.reconstruction.earlier import CLOUD, DATABASE, EarlierModels
from anyview.reconstruction.export import maps, undistort
from anyview.reconstruction.export.model import point_colours, write_model
from anyview.reconstruction.georeference.control_points import ControlList
from anyview.reconstruction.georeference.earth import LocalFrame
from anyview.reconstruction.georeference.fit import Georeferenced, georeference_model
from anyview.reconstruction.georeference.up import up_hints
from anyview.reconstruction.job import Job
from anyview.reconstruction.record import ModelSummary, Record, read_sparse_model
from anyview.reconstruction.sfm.cameras import (
    DEFAULT_CAMERA_MODEL,
    CameraHypothesis,
    initial_cameras,
    with_camera_id,
)
from anyview.reconstruction.sfm.solve import NOT_REGISTERED, Solution, reconstruct_group
from anyview.reconstruction.sparse import NO_KEYPOINT, SparseModel
from anyview.viewgraph.graph import Pair

_MIN_EXTENDED_IMAGES = 3  # of an earlier model, for it to be extended; and of the rest, to be mapped apart


def build_models(
    job: Job, out: Output, earlier: EarlierModels, control: ControlList | None, undistorts: bool
) -> Record:
    """Map every group, stage sparse/0 and on, largest first, and return their figures and files."""
    solution, frame = _reconstruct_groups(job, earlier.poses_to_extend(job)), earlier.map_frame()
    models = _georeference_models(job, solution.models, control, frame)
    meter = Meter(job.listener, "writing", len(models) + 1)
    summaries, warnings = [], [*(control.warnings if control else []), *solution.warnings]
    for number, georeferenced in enumerate(models):
        summaries.append(_stage_model(job, out, number, georeferenced))
        warnings += (f"sparse/{number}: {text}" if number else text for text in georeferenced.warnings)
        meter.advance(1)
    _stage_database(job, out.stage(DATABASE), [one.model for one in models], set(solution.false_links))
    meter.finish()
    if models and undistorts:
        _stage_undistorted(job, out, models[0].model)
    names = job.names
    left_out = {names[index]: reason for index, reason in sorted(solution.left_out.items())}
    false_links = [(names[first], names[second]) for first, second in solution.false_links]
    return Record(summaries, left_out, list(dict.fromkeys(warnings)), false_links=false_links)


def undistort_stored_model(job: Job, out: Output, folder: Path) -> None:
    _stage_undistorted(job, out, SparseModel.from_colmap(read_sparse_model(folder)))


def _georeference_models(
    job: Job, models: Sequence[SparseModel], control: ControlList | None, frame: LocalFrame | None
) -> list[Georeferenced]:
    """Put each model on the map. Only the largest may have the list refused, and some model must use it."""
    placed: list[Georeferenced] = []
    for model in metered(models, job.listener, "georeferencing"):
        try:
            placed.append(georeference_model(job, model, control, frame))
        except AnyviewError as error:
            if not placed:
                raise
            placed.append(Georeferenced(model, None, None, None, [], [f"is not on the map, since {error}"]))
    is_used = any(point.residual is not None for one in placed for point in one.control_points)
    if control is not None and placed and not is_used:
        raise AnyviewError(f"{control.path}: cannot be used, since {'; '.join(placed[0].warnings[-2:])}")
    return placed


def _reconstruct_groups(job: Job, earlier: Sequence[SparseModel]) -> Solution:
    groups, links = job.graph.groups(), defaultdict[int, list[Pair]](list)
    group_of = {image: number for number, group in enumerate(groups) for image in group}
    for pair in job.graph.links():
        links[group_of[pair[0]]].append(pair)
    whole = Solution([], {}, [], [])
    for number, group in enumerate(groups):
        starts = (
            model.without_images([image for image in model.poses if group_of.get(image) != number])
            for model in earlier
        )
        start = next((model for model in starts if len(model.poses) >= _MIN_EXTENDED_IMAGES), None)
        parts = [reconstruct_group(job, group, links[number], start)]
        if start is not None:  # COLMAP extends one model, and starts no other
            unregistered = {image for image, reason in parts[0].left_out.items() if reason == NOT_REGISTERED}
            rest = [pair for pair in links[number] if unregistered.issuperset(pair)]
            parts += (
                reconstruct_group(job, others, [pair for pair in rest if pair[0] in others], None)
                for others in job.graph.groups(rest)
                if len(others) >= _MIN_EXTENDED_IMAGES
            )
        for part in parts:
            whole.models.extend(part.models)
            whole.left_out.update(part.left_out)
            whole.warnings.extend(part.warnings)
            whole.false_links.extend(part.false_links)
    whole.models.sort(key=lambda model: -len(model.poses))
    for model in whole.models:
        for image in model.poses:
            whole.left_out.pop(image, None)
    return whole


def _stage_model(job: Job, out: Output, number: int, georeferenced: Georeferenced) -> ModelSummary:
    model, frame, names = georeferenced.model, georeferenced.frame, job.names
    colours = point_colours(model, job.images)
    stored = model.to_colmap(names, {image: job.keypoints(image) for image in model.poses})
    cloud = out.stage(maps.numbered_name(CLOUD, number))
    write_model(stored, colours, out.stage(f"sparse/{number}"), cloud)
    if frame is not None:
        out.supersede(*maps.FILES)  # the model on the map may have another number than before
        folder = out.stage(maps.numbered_name(maps.FILES[-1], number)).parent
        maps.write_maps(folder, number, model, colours, names, frame)
    return ModelSummary(
        photos=[names[image] for image in sorted(model.poses)],
        points=len(model.xyz),
        reprojection_error=stored.compute_mean_reprojection_error(),
        up=[0, 0, 1]
        if frame
        else up_hints(model, job.images, job.options.georeference.up)[0].direction.tolist(),
        crs=frame.crs.to_string() if frame else None,
        origin=frame.origin if frame else None,
        gps_rms=georeferenced.gps_rms,
        control_points=list(georeferenced.control_points),
        accuracy=georeferenced.accuracy,
    )


def _stage_undistorted(job: Job, out: Output, model: SparseModel) -> None:
    folder, colours = out.stage(undistort.FOLDER), point_colours(model, job.images)
    undistort.write_undistorted(folder, job.image_folder, model, colours, job.images, job.listener)


def _all_matches(job: Job, pair: Pair) -> np.ndarray:
    rows = job.graph.link(pair).rows
    return np.column_stack([rows["index0"], rows["index1"]])


def _stage_database(job: Job, path: Path, models: Sequence[SparseModel], false_links: set[Pair]) -> None:
    """Every image and true link. An image in a model has that model's camera and added observations."""
    count = len(job.images)
    hypothesis = CameraHypothesis(job.options.camera_model or DEFAULT_CAMERA_MODEL, True)
    guessed = initial_cameras(job, range(count), hypothesis)
    cameras = {image: with_camera_id(camera, count + camera.camera_id) for image, camera in guessed.items()}
    added: dict[int, np.ndarray] = {}
    for model in reversed(models):  # the largest has the last word
        observations = model.observations[model.observations["keypoint"] == NO_KEYPOINT]
        for image in model.poses:
            cameras[image] = model.cameras[image]
            added[image] = observations[observations["image"] == image]["xy"]

    def keypoints(image: int) -> np.ndarray:
        return np.vstack([job.keypoints(image), added.get(image, np.empty((0, 2)))])

    links = (pair for pair in job.graph.links() if pair not in false_links)
    write_database(job, path, cameras, links, _all_matches, keypoints, with_gps=True)
