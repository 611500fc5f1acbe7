"""Every group's models and their files, put in place only once they are whole."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap
import pyproj

from anyview.errors import AnyviewError
from anyview.reconstruction.export import maps, undistort
from anyview.reconstruction.export.model import point_colours, write_model
from anyview.reconstruction.georeference.control_points import ControlList
from anyview.reconstruction.georeference.earth import LocalFrame
from anyview.reconstruction.georeference.fit import Georeferenced, georeference_model
from anyview.reconstruction.georeference.similarity import estimate_up_direction
from anyview.reconstruction.job import Job
from anyview.reconstruction.ledger import LEDGER, publish, read_ledger, write_ledger
from anyview.reconstruction.sfm.cameras import (
    DEFAULT_CAMERA_MODEL,
    CameraHypothesis,
    initial_cameras,
    with_camera_id,
)
from anyview.reconstruction.sfm.database import write_database
from anyview.reconstruction.sfm.solve import NOT_REGISTERED, Solution, reconstruct_group
from anyview.reconstruction.sparse import OBSERVATION, SparseModel
from anyview.storage import refuse_foreign
from anyview.viewgraph.pairs.selection import Pair
from anyview.viewgraph.settings import digest

_REVISION = 1  # raise it when the code, and not its options, changes what mapping gives


@contextmanager
def colmap_errors(out: Path) -> Iterator[None]:
    level, pycolmap.logging.minloglevel = pycolmap.logging.minloglevel, pycolmap.logging.FATAL
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:
        raise AnyviewError(f"{out}: the model could not be written or read ({error})") from error
    finally:
        pycolmap.logging.minloglevel = level


def refuse_foreign_models(out: Path, undistorts: bool) -> None:
    ledger = read_ledger(out)
    ours = {name.partition("/")[0] for name in ledger["files"]} | ({LEDGER} if "format" in ledger else set())
    names = "database.db", "sparse", "points.ply", LEDGER, *maps.FILES, *[undistort.FOLDER] * undistorts
    refuse_foreign(out, (name for name in names if name not in ours))


def build_models(job: Job, out: Path, control: ControlList | None, undistorts: bool) -> dict[str, Any]:
    """The ledger of sparse/0 and on, largest first. What was made from the same input is not made again."""
    graph, options, staged = job.graph, job.options, job.scratch.with_name("staged")
    lens = digest(
        _REVISION, replace(options, intrinsics=None), options.intrinsics and options.intrinsics.todict()
    )
    photos = {entry.name: entry.key for entry in graph.entries}
    inputs = digest(
        lens,
        photos,
        [graph.keys[pair] for pair in graph.links()],
        control and (control.crs.srs, control.targets),
        undistorts,
    )
    with colmap_errors(out):
        earlier = publish(staged, out) if "inputs" in read_ledger(staged) else read_ledger(out)
        if earlier.get("inputs") == inputs and all((out / name).exists() for name in earlier["files"]):
            return earlier
        for folder in (job.scratch, staged):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        solution = _solve(job, _earlier_models(job, out, earlier) if earlier.get("lens") == lens else [])
        record = _write(job, staged, solution, control, _earlier_frame(earlier), undistorts)
        files = sorted(path.relative_to(staged).as_posix() for path in staged.rglob("*") if path.is_file())
        refuse_foreign(out, set(files) - set(earlier["files"]))
        write_ledger(
            staged, **record, files=files, inputs=inputs, lens=lens, photos=photos, model=graph.settings.model
        )
        shutil.rmtree(job.scratch)
        return publish(staged, out)


def _earlier_frame(ledger: dict[str, Any]) -> LocalFrame | None:
    first = ledger["models"][0] if ledger.get("models") else {}
    return LocalFrame(tuple(first["origin"]), pyproj.CRS(first["crs"])) if first.get("crs") else None


def _earlier_models(job: Job, out: Path, ledger: dict[str, Any]) -> list[SparseModel]:
    """Their cameras, for the photos that have not changed."""
    same = {
        one.name: photo for photo, one in enumerate(job.entries) if ledger["photos"].get(one.name) == one.key
    }
    models = []
    for index in range(len(ledger["models"])):
        try:
            stored = pycolmap.Reconstruction(out / "sparse" / str(index))
        except (ValueError, RuntimeError):  # deleted, to start afresh
            continue
        images = {
            same[image.name]: image
            for image in stored.images.values()
            if image.name in same and image.has_pose
        }
        cameras = {
            photo: with_camera_id(images[photo].camera, images[photo].camera_id) for photo in sorted(images)
        }
        poses = {photo: pycolmap.Rigid3d(images[photo].cam_from_world().matrix()) for photo in cameras}
        models.append(SparseModel(cameras, poses, np.empty((0, 3)), np.empty(0, OBSERVATION)))
    return models


def _solve(job: Job, earlier: list[SparseModel]) -> Solution:
    whole, groups, links = Solution([], {}, []), job.graph.groups(), defaultdict[int, list[Pair]](list)
    group_of = {photo: index for index, group in enumerate(groups) for photo in group}
    for pair in job.graph.links():
        links[group_of[pair[0]]].append(pair)
    for index, group in enumerate(groups):
        own = (
            model.without_images([photo for photo in model.poses if group_of.get(photo) != index])
            for model in earlier
        )
        start = next((model for model in own if len(model.poses) > 2), None)
        parts = [reconstruct_group(job, group, links[index], start)]
        if start is not None:  # COLMAP extends one model, and starts no other
            rest = [
                pair
                for pair in links[index]
                if all(parts[0].left_out.get(photo) == NOT_REGISTERED for photo in pair)
            ]
            for others in (others for others in job.graph.groups(rest) if len(others) > 2):
                parts.append(
                    reconstruct_group(job, others, [pair for pair in rest if pair[0] in others], None)
                )
        for part in parts:
            whole.models.extend(part.models)
            whole.left_out.update(part.left_out)
            whole.warnings.extend(part.warnings)
    whole.models.sort(key=lambda model: -len(model.poses))
    for model in whole.models:
        for photo in model.poses:
            whole.left_out.pop(photo, None)
    return whole


def _all_matches(job: Job, pair: Pair) -> np.ndarray:
    rows = job.graph.link(pair).rows
    return np.column_stack([rows["index0"], rows["index1"]])


def _write(
    job: Job,
    folder: Path,
    solution: Solution,
    control: ControlList | None,
    frame: LocalFrame | None,
    undistorts: bool,
) -> dict[str, Any]:
    warnings, summaries, names = list(solution.warnings), list[Any](), job.names
    guessed = initial_cameras(
        job, range(len(names)), CameraHypothesis(job.options.camera_model or DEFAULT_CAMERA_MODEL, True)
    )
    cameras = {
        photo: with_camera_id(camera, len(names) + camera.camera_id) for photo, camera in guessed.items()
    }
    keypoints: dict[int, np.ndarray] = {}
    for index, solved in reversed(list(enumerate(solution.models))):  # the largest has the last word
        placed = georeference_model(job, solved, control, frame)
        model, colours = placed.model, point_colours(placed.model, job.entries)
        whole = model.to_colmap(names, {photo: job.keypoints(photo) for photo in model.poses})
        write_model(
            whole, colours, folder / "sparse" / str(index), folder / maps.numbered_name("points.ply", index)
        )
        for photo in model.poses:
            added = model.observations[
                (model.observations["image"] == photo) & (model.observations["keypoint"] < 0)
            ]["xy"]
            keypoints[photo], cameras[photo] = np.vstack([job.keypoints(photo), added]), model.cameras[photo]
        if placed.frame is not None:
            maps.write_maps(folder, index, model, colours, names, placed.frame)
        if undistorts and not index:
            undistort.write_undistorted(
                folder / undistort.FOLDER,
                job.graph.settings.photos,
                model,
                colours,
                job.entries,
                job.listener,
            )
        warnings += (f"sparse/{index}: {warning}" if index else warning for warning in placed.warnings)
        summaries.insert(0, _summary(job, placed, whole))
    write_database(
        job,
        folder / "database.db",
        cameras,
        job.graph.links(),
        _all_matches,
        lambda photo: keypoints[photo] if photo in keypoints else job.keypoints(photo),
    )
    left_out = {names[photo]: why for photo, why in sorted(solution.left_out.items())}
    return {"models": summaries, "left_out": left_out, "warnings": list(dict.fromkeys(warnings))}


def _summary(job: Job, placed: Georeferenced, whole: pycolmap.Reconstruction) -> dict[str, Any]:
    model, frame = placed.model, placed.frame
    return {
        "photos": [job.entries[photo].name for photo in sorted(model.poses)],
        "points": len(model.xyz),
        "reprojection_error": whole.compute_mean_reprojection_error(),
        "up": [0, 0, 1] if frame else estimate_up_direction(model, job.entries).tolist(),
        "crs": frame and frame.crs.to_string(),
        "origin": frame and frame.origin,
        "gps_rms": placed.gps_rms,
        "control_points": [vars(point) for point in placed.control_points],
    }
