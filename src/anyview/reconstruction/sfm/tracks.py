"""Precise and long tracks: each point's patch in one reference photo is aligned in every photo that sees it.

A detector places the same blob a little differently in each view; an aligned patch does not. The idea is
that of Lindenberger et al., Pixel-Perfect Structure-from-Motion (2021), here on grey values.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from anyview.matching.matches import Matches
from anyview.progress import Meter
from anyview.reconstruction.job import Job
from anyview.reconstruction.pixel_frames import from_colmap, to_colmap
from anyview.reconstruction.sfm.bundle import directions, mean_directions
from anyview.reconstruction.sparse import NO_KEYPOINT, OBSERVATION, SparseModel, group_rows
from anyview.viewgraph.store.features import ImageRecord
from anyview.viewgraph.tasks import align_patches

_STEPS = np.array([[0.0, 0], [1, 0], [0, 1]])
_AT_ONCE = 50_000  # points whose neighbours are held in memory


def _normals(xyz: np.ndarray, facing: np.ndarray, neighbours: int, min_facing: float) -> np.ndarray:
    """Of the plane through each point's neighbours or, where that is seen edge-on, towards the cameras."""
    tree, parts = KDTree(xyz), []
    for some in np.array_split(xyz, len(xyz) // _AT_ONCE + 1):
        near = xyz[tree.query(some, range(1, min(neighbours, len(xyz)) + 1))[1]]
        near -= near.mean(1, keepdims=True)
        parts.append(np.linalg.eigh(near.mT @ near)[1][..., 0])
    normals = np.vstack(parts)
    cosines = (normals * facing).sum(1, keepdims=True)
    return np.where(np.abs(cosines) > min_facing, normals * np.sign(cosines), facing)


class _Patches:
    """One small plane for each point, as its reference photo shows it."""

    def __init__(self, job: Job, model: SparseModel) -> None:
        self.job, self.model, self.options = job, model, job.options.tracks
        rays, point, photo = directions(model), model.observations["point"], model.observations["image"]
        facing = mean_directions(model, rays)
        self.normals = _normals(model.xyz, facing, self.options.plane_points, self.options.min_facing)
        most_central = np.lexsort((-(rays * facing[point]).sum(1), point))
        self.references = model.observations[
            most_central[np.unique(point[most_central], return_index=True)[1]]
        ]
        # Each observation's row, plus one.
        self.rows = csr_array(
            (np.arange(1, len(point) + 1), (point, photo)), (len(model.xyz), len(job.entries))
        )

    def guesses(
        self, photo: int, points: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray, Matches]]:
        """For each other photo: the points that it may see, their rows or -1, and where their patches lie."""
        model, options, entry = self.model, self.options, self.job.entries[photo]
        shown, normals = from_colmap(self.references["xy"][points], entry), self.normals[points]
        scales = entry.read("scales")[self.references["keypoint"][points]]
        rays = model.rays(photo, to_colmap(shown[:, None] + _STEPS, entry).reshape(-1, 2)).reshape(-1, 3, 3)
        depths = ((model.xyz[points] - model.centre(photo)) * normals).sum(1)[:, None, None] / (
            rays @ normals[..., None]
        )
        corners = rays * depths
        corners += (model.xyz[points] - corners[:, 0])[:, None]

        observed = self.rows[points]
        shared = np.bincount(observed.indices, minlength=len(self.job.entries))
        others = [
            other for other in np.argsort(-shared, kind="stable").tolist() if shared[other] and other != photo
        ]
        for rank, other in enumerate(others):
            target, rows = self.job.entries[other], observed[:, [other]].toarray()[:, 0] - 1
            there = from_colmap(model.project(other, corners.reshape(-1, 3)), target).reshape(-1, 3, 2)
            maps = (there[:, 1:] - there[:, :1]).mT
            towards = model.centre(other) - model.xyz[points]
            is_facing = (towards * normals).sum(1) > options.min_facing * np.linalg.norm(towards, axis=1)
            areas = np.linalg.det(np.nan_to_num(maps)) * (self.job.pixel[photo] / self.job.pixel[other]) ** 2
            is_new = is_facing & (areas > options.max_zoom**-2) & (areas < options.max_zoom**2)
            kept = ((is_new & (rank < options.partners)) | (rows >= 0)) & (areas > 1e-3)
            kept &= ((there[:, 0] > 0) & (there[:, 0] < target.size)).all(1)
            if kept.any():
                columns = shown, there[:, 0], maps, scales, scales
                yield (
                    other,
                    points[kept],
                    rows[kept],
                    Matches(*(one[kept].astype(np.float32) for one in columns)),
                )


def _with_seeds(job: Job, model: SparseModel) -> SparseModel:
    """And a point for strong keypoints that matched nothing, as far away as the point seen next to each."""
    options, xyz, seen = job.options.tracks, [model.xyz], [model.observations]
    for photo, rows in group_rows(model.observations["image"]):
        keypoints, known = job.keypoints(photo), model.observations[rows]
        gaps, nearest = KDTree(known["xy"]).query(keypoints)
        is_free = np.digitize(gaps / job.pixel[photo], options.seed_gap) == 1
        free = np.flatnonzero(is_free)[: options.seeds]
        depths = np.linalg.norm(model.xyz[known["point"][nearest[free]]] - model.centre(photo), axis=1)
        seeds = np.empty(len(free), OBSERVATION)
        seeds["point"] = sum(map(len, xyz)) + np.arange(len(free))
        seeds["image"], seeds["keypoint"], seeds["xy"] = photo, free, keypoints[free]
        xyz.append(np.nan_to_num(model.centre(photo) + depths[:, None] * model.rays(photo, keypoints[free])))
        seen.append(seeds)
    return replace(model, xyz=np.vstack(xyz), observations=np.concatenate(seen))


def refined_tracks(job: Job, model: SparseModel) -> SparseModel:
    """With its observations aligned, and more observations and points."""
    if not len(model.xyz):
        return model
    matched, model = len(model.xyz), _with_seeds(job, model)
    patches, options = _Patches(job, model), job.options.tracks
    by_reference, asked = dict(group_rows(patches.references["image"])), {}

    def jobs() -> Iterator[tuple[Any, ImageRecord, list[tuple[ImageRecord, Matches]]]]:
        for photo, points in by_reference.items():
            guesses = asked[job.entries[photo].name] = list(patches.guesses(photo, points))
            yield job.graph.settings, job.entries[photo], [(job.entries[one[0]], one[3]) for one in guesses]

    found, failed = [patches.references], [model.observations[:0]]
    meter = Meter(job.listener, "refining", len(by_reference))
    for (_, entry, _), results in job.workers.run(align_patches, jobs()):
        for (other, points, rows, guess), result in zip(asked.pop(entry.name), results, strict=True):
            is_found = result.scores > np.where(
                rows < 0, options.min_correlation, options.matched_correlation
            )
            moves = np.linalg.norm(result.points1 - guess.points1, axis=1)
            is_found &= moves < options.max_move * job.pixel[other]
            seen = np.empty(len(points), OBSERVATION)
            seen["point"], seen["image"], seen["xy"] = (
                points,
                other,
                to_colmap(result.points1, job.entries[other]),
            )
            seen["keypoint"] = np.where(rows < 0, NO_KEYPOINT, model.observations["keypoint"][rows])
            found.append(seen[is_found])
            failed.append(model.observations[rows[~is_found & (rows >= 0)]])
        meter.advance(1)

    seen, lost = np.concatenate(found), np.concatenate(failed)
    confirmed = np.concatenate([seen[:0], *found[1:]])
    wins, losses = (
        np.bincount(some["image"], minlength=len(job.entries))
        for some in (confirmed[confirmed["keypoint"] != NO_KEYPOINT], lost)
    )
    is_unlike = wins < options.min_confirmed * (wins + losses)
    is_unlike_reference = is_unlike[patches.references["image"][lost["point"]]]
    seen = np.concatenate([seen, lost[is_unlike[lost["image"]] | is_unlike_reference]])
    # No descriptor vouches for a seed, so a third view must.
    seen = seen[(seen["point"] < matched) | (np.bincount(seen["point"])[seen["point"]] > 2)]
    return _distinct(job, replace(model, observations=seen[np.lexsort((seen["point"], seen["image"]))]))


def _distinct(job: Job, model: SparseModel) -> SparseModel:
    """Tracks that the matches left in pieces have each grown whole, so all but the longest are copies."""
    point, lengths, meetings = model.observations["point"], model.track_lengths(), [np.empty((0, 2), int)]
    for photo, rows in group_rows(model.observations["image"]):
        radius = job.options.tracks.same_point * job.pixel[photo]
        meetings.append(
            np.sort(
                point[rows][
                    KDTree(model.observations["xy"][rows]).query_pairs(radius, output_type="ndarray")
                ],
                1,
            )
        )
    pairs, counts = np.unique(np.vstack(meetings), axis=0, return_counts=True)
    a, b = pairs[counts >= 2].T
    return model.keeping(~np.isin(point, np.where(lengths[a] < lengths[b], a, b)))
