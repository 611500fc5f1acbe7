"""Photos that a model holds by too little to be believed."""

from collections.abc import Sequence

import numpy as np

from anyview.reconstruction.job import Job
from anyview.reconstruction.sfm.links import moved_matches, strongest_links
from anyview.reconstruction.sparse import SparseModel, group_rows, pixels_per_radian
from anyview.viewgraph.pairs.selection import Pair

_NOISE = 0.5  # pixels, of a weak photo's points
_STEP = 1e-5


def _meeting(job: Job, model: SparseModel, pair: Pair) -> np.ndarray:
    """Whether each match's rays meet."""
    matches = moved_matches(job, pair)
    rays0, rays1 = (model.rays(one, job.keypoints(one)[matches[:, side]]) for side, one in enumerate(pair))
    baseline = model.centre(pair[1]) - model.centre(pair[0])
    planes0, planes1 = np.cross(rays0, baseline), np.cross(rays1, baseline)
    angles = np.abs((planes0 * rays1).sum(1)) / np.sqrt((planes0**2 + planes1**2).sum(1) + 1e-30)
    focal = min(pixels_per_radian(model.cameras[one]) / job.pixel[one] for one in pair)
    return angles * focal < job.options.placements.epipolar


def _placed(model: SparseModel, links: Sequence[Pair]) -> list[Pair]:
    return [pair for pair in links if all(one in model.poses for one in pair)]


def _agreeing(job: Job, model: SparseModel, photo: int, links: Sequence[Pair]) -> float:
    meetings = [_meeting(job, model, pair) for pair in _placed(model, links) if photo in pair]
    return float(np.concatenate(meetings).mean()) if meetings else 0


def broken_share(job: Job, model: SparseModel, links: Sequence[Pair]) -> float:
    """Of the photos' best links, those that the poses contradict. A folded model fits its own points well."""
    options = job.options.placements
    best = strongest_links(job, _placed(model, links), options.best_links)
    return float(np.mean([_meeting(job, model, pair).mean() < options.agreeing for pair in best] or [0]))


def _looseness(model: SparseModel, photo: int, xyz: np.ndarray, has_own_focal: bool) -> float:
    """The standard deviation of the camera's position, for a pixel of noise."""
    camera, local = model.cameras[photo], model.poses[photo] * xyz
    size, pixels = np.median(np.linalg.norm(local, axis=1)), camera.img_from_cam(local)
    moves = [size * axis for axis in np.eye(3)] + [np.cross(axis, local) for axis in np.eye(3)]
    columns = [(camera.img_from_cam(local + _STEP * move) - pixels) / _STEP for move in moves]
    if has_own_focal:
        columns.append(pixels - (camera.width / 2, camera.height / 2))
    jacobian = np.nan_to_num(np.column_stack([column.ravel() for column in columns]))
    covariance = np.linalg.inv(jacobian.T @ jacobian + 1e-9 * np.eye(len(columns)))
    return float(size * np.sqrt(np.abs(np.trace(covariance[:3, :3]))))


def doubtful_photos(job: Job, model: SparseModel, links: Sequence[Pair]) -> dict[int, str]:
    options, by_photo, doubts = job.options.placements, dict(group_rows(model.observations["image"])), {}
    distances = np.linalg.norm(
        model.centres(model.observations["image"]) - model.xyz[model.observations["point"]], axis=1
    )
    for photo, camera in model.cameras.items():
        rows = by_photo.get(photo, np.empty(0, int))
        if len(rows) >= options.strong:
            continue
        placed = f"could be placed on only {len(rows)} points"
        if len(rows) < options.fewest:
            doubts[photo] = placed
            continue
        points = model.observations["point"][rows]
        usual = np.median(
            distances[np.isin(model.observations["point"], points) & (model.observations["image"] != photo)]
        )
        is_alone = sum(other.camera_id == camera.camera_id for other in model.cameras.values()) == 1
        if np.median(distances[rows]) > options.far * usual:
            doubts[photo] = f"{placed}, and far from the photos that share them"
        elif (
            _NOISE * job.pixel[photo] * _looseness(model, photo, model.xyz[points], is_alone)
            > options.loose * usual
        ):
            doubts[photo] = f"{placed}, which do not fix its position"
        elif _agreeing(job, model, photo, links) < options.agreeing:
            doubts[photo] = f"{placed}, where most of its matches disagree"
    return doubts
