"""Track refinement: each point's patch in a reference image is aligned in every image that sees the point.

A detector places the same blob a little differently in each view, and an aligned patch does not. The idea is
that of Lindenberger et al., Pixel-Perfect Structure-from-Motion (2021), here with Lucas-Kanade alignment of
grey values. Patches are also sought in images that did not match them, which makes the tracks longer.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from anyview.matching.matches import Matches
from anyview.progress import Meter
from anyview.reconstruction.job import Job
from anyview.reconstruction.options import TrackOptions
from anyview.reconstruction.pixel_frames import from_colmap, to_colmap
from anyview.reconstruction.sfm.bundle import mean_viewing_directions, viewing_directions
from anyview.reconstruction.sparse import NO_KEYPOINT, OBSERVATION, SparseModel, group_rows
from anyview.viewgraph.store.features import ImageRecord
from anyview.viewgraph.tasks import align_patches

# A patch's centre, and a step of one pixel along x and along y. Their projections give its affine matrix.
_PATCH_BASIS = np.array([[0.0, 0], [1, 0], [0, 1]])
# The neighbours of this many points are held in memory at once.
_POINTS_PER_BATCH = 50_000


class _Prediction(NamedTuple):
    """Where the model expects some of a reference image's patches in one other image."""

    image: int
    points: np.ndarray  # (N,) indices of the model's points
    rows: np.ndarray  # (N,) their observations in this image, or -1 where it matched none
    patches: Matches  # from the reference image to this one, in our pixel frame at full size


class _Alignment(NamedTuple):
    """The outcome of patch alignment, as arrays of `OBSERVATION`."""

    aligned: np.ndarray  # at their refined pixels, whether they had been matched or are new
    failed: np.ndarray  # matched observations whose patches did not align, as they were


def refine_tracks(job: Job, model: SparseModel) -> SparseModel:
    """Align the observations, drop those that do not align, and add new observations and new tracks.

    The points stay where they are, so bundle adjustment must follow.
    """
    if not len(model.xyz):
        return model
    num_matched_points = len(model.xyz)
    model = _add_seeds(job, model)
    patches = _PlanarPatches(job, model)
    alignment = _align(job, model, patches)
    unaligned = _failures_to_keep(job, alignment, patches.references)
    observations = np.concatenate([patches.references, alignment.aligned, unaligned])

    points = observations["point"]
    is_long = np.bincount(points)[points] >= job.options.tracks.min_seed_track_length
    observations = observations[(points < num_matched_points) | is_long]
    observations = observations[np.lexsort((observations["point"], observations["image"]))]
    return _drop_duplicate_tracks(job, replace(model, observations=observations))


def _add_seeds(job: Job, model: SparseModel) -> SparseModel:
    """Start tracks at strong unmatched keypoints, each at the depth of the nearest observation."""
    options = job.options.tracks
    xyz, observations = [model.xyz], [model.observations]
    num_points = len(model.xyz)
    for image, rows in group_rows(model.observations["image"]):
        keypoints, observed, centre = job.keypoints(image), model.observations[rows], model.centre(image)
        distances, nearest = KDTree(observed["xy"]).query(keypoints)
        distances = distances / job.pixel[image]
        is_in_range = (distances >= options.min_seed_distance_px) & (distances < options.max_seed_distance_px)
        chosen = np.flatnonzero(is_in_range)[: options.max_num_seeds]
        depths = np.linalg.norm(model.xyz[observed["point"][nearest[chosen]]] - centre, axis=1)
        xyz.append(np.nan_to_num(centre + depths[:, None] * model.rays(image, keypoints[chosen])))

        seeds = np.empty(len(chosen), OBSERVATION)
        seeds["point"] = num_points + np.arange(len(chosen))
        seeds["image"] = image
        seeds["keypoint"] = chosen
        seeds["xy"] = keypoints[chosen]
        observations.append(seeds)
        num_points += len(chosen)
    return replace(model, xyz=np.vstack(xyz), observations=np.concatenate(observations))


def _estimate_normals(xyz: np.ndarray, towards_cameras: np.ndarray, options: TrackOptions) -> np.ndarray:
    """Fit a plane to each point's neighbours by PCA. One that is seen edge-on faces the cameras instead."""
    tree = KDTree(xyz)
    ranks = range(1, min(options.num_normal_neighbours, len(xyz)) + 1)
    batches = []
    for batch in np.array_split(xyz, len(xyz) // _POINTS_PER_BATCH + 1):
        _, nearest = tree.query(batch, ranks)
        neighbours = xyz[nearest]
        neighbours -= neighbours.mean(1, keepdims=True)
        batches.append(np.linalg.eigh(neighbours.mT @ neighbours).eigenvectors[..., 0])
    normals = np.vstack(batches)
    cosines = (normals * towards_cameras).sum(1, keepdims=True)
    return np.where(np.abs(cosines) > options.min_viewing_cosine, normals * np.sign(cosines), towards_cameras)


class _PlanarPatches:
    """A small plane about each point, which predicts how the point's patch appears in other images.

    Attributes:
        normals: The (P, 3) normals, which point towards the cameras.
        references: For each point, the observation nearest to its mean viewing direction.
    """

    def __init__(self, job: Job, model: SparseModel) -> None:
        self._job = job
        self._model = model
        points, images = model.observations["point"], model.observations["image"]
        directions = viewing_directions(model)
        mean_directions = mean_viewing_directions(model, directions)
        self.normals = _estimate_normals(model.xyz, mean_directions, job.options.tracks)

        most_central_first = np.lexsort((-(directions * mean_directions[points]).sum(1), points))
        _, track_starts = np.unique(points[most_central_first], return_index=True)
        self.references = model.observations[most_central_first[track_starts]]
        # For each point and image, the observation's row plus one, since zero means that there is none.
        self._visibility = csr_array(
            (np.arange(1, len(points) + 1), (points, images)), (len(model.xyz), len(job.images))
        )

    def predict(self, reference: int, points: np.ndarray) -> Iterator[_Prediction]:
        """Project the patches of these points, which share a reference image, into the covisible images."""
        job, model, options = self._job, self._model, self._job.options.tracks
        record = job.images[reference]
        centres = from_colmap(self.references["xy"][points], record)
        scales = record.read("scales")[self.references["keypoint"][points]]
        basis_in_world = self._back_project(reference, points, centres)
        visibility = self._visibility[points]
        num_shared = np.bincount(visibility.indices, minlength=len(job.images))
        most_shared_first = np.argsort(-num_shared, kind="stable").tolist()
        covisible = [image for image in most_shared_first if num_shared[image] and image != reference]

        for rank, image in enumerate(covisible):
            target = job.images[image]
            rows = visibility[:, [image]].toarray()[:, 0] - 1
            basis = from_colmap(model.project(image, basis_in_world.reshape(-1, 3)), target).reshape(-1, 3, 2)
            projected, affines = basis[:, 0], (basis[:, 1:] - basis[:, :1]).mT
            area_ratios = (
                np.linalg.det(np.nan_to_num(affines)) * (job.pixel[reference] / job.pixel[image]) ** 2
            )
            is_sought = rows >= 0
            if rank < options.num_covisible_images:
                is_sought |= self._may_be_visible(image, points, area_ratios)
            is_sought &= area_ratios > options.min_area_ratio
            is_sought &= ((projected > 0) & (projected < target.size)).all(1)
            if is_sought.any():
                columns = centres, projected, affines, scales, scales  # The scores are not used.
                patches = Matches(*(column[is_sought].astype(np.float32) for column in columns))
                yield _Prediction(image, points[is_sought], rows[is_sought], patches)

    def _back_project(self, reference: int, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Intersect the rays of each patch's basis with its plane, and centre the (N, 3, 3) on the point."""
        model, xyz, normals = self._model, self._model.xyz[points], self.normals[points]
        pixels = to_colmap(centres[:, None] + _PATCH_BASIS, self._job.images[reference])
        rays = model.rays(reference, pixels.reshape(-1, 2)).reshape(-1, 3, 3)
        plane_offsets = ((xyz - model.centre(reference)) * normals).sum(1)
        basis = rays * (plane_offsets[:, None, None] / (rays @ normals[..., None]))
        return basis + (xyz - basis[:, 0])[:, None]

    def _may_be_visible(self, image: int, points: np.ndarray, area_ratios: np.ndarray) -> np.ndarray:
        """Test whether each patch faces this image, at a scale like that in its reference image."""
        options = self._job.options.tracks
        to_camera = self._model.centre(image) - self._model.xyz[points]
        min_heights = options.min_viewing_cosine * np.linalg.norm(to_camera, axis=1)
        is_facing = (to_camera * self.normals[points]).sum(1) > min_heights
        max_area_ratio = options.max_scale_ratio**2
        return is_facing & (area_ratios > 1 / max_area_ratio) & (area_ratios < max_area_ratio)


def _align(job: Job, model: SparseModel, patches: _PlanarPatches) -> _Alignment:
    """Align every patch on the workers, with one task for each reference image."""
    points_of_reference = dict(group_rows(patches.references["image"]))
    pending: dict[str, list[_Prediction]] = {}

    def tasks() -> Iterator[tuple[Any, ImageRecord, list[tuple[ImageRecord, Matches]]]]:
        for reference, points in points_of_reference.items():
            record = job.images[reference]
            predictions = pending[record.name] = list(patches.predict(reference, points))
            yield job.graph.settings, record, [(job.images[one.image], one.patches) for one in predictions]

    aligned, failed = [model.observations[:0]], [model.observations[:0]]
    meter = Meter(job.listener, "refining", len(points_of_reference))
    for (_, record, _), results in job.executor.run(align_patches, tasks()):
        for prediction, result in zip(pending.pop(record.name), results, strict=True):
            outcome = _verify_alignment(job, model, prediction, result)
            aligned.append(outcome.aligned)
            failed.append(outcome.failed)
        meter.advance(1)
    return _Alignment(np.concatenate(aligned), np.concatenate(failed))


def _verify_alignment(job: Job, model: SparseModel, prediction: _Prediction, result: Matches) -> _Alignment:
    """Accept the patches that correlate well, and lie near their predictions."""
    options, image, rows = job.options.tracks, prediction.image, prediction.rows
    is_matched = rows >= 0
    displacements = np.linalg.norm(result.points1 - prediction.patches.points1, axis=1)
    is_aligned = result.scores > np.where(is_matched, options.min_matched_ncc, options.min_ncc)
    is_aligned &= displacements < options.max_displacement_px * job.pixel[image]

    observations = np.empty(len(rows), OBSERVATION)
    observations["point"] = prediction.points
    observations["image"] = image
    observations["keypoint"] = np.where(is_matched, model.observations["keypoint"][rows], NO_KEYPOINT)
    observations["xy"] = to_colmap(result.points1, job.images[image])
    return _Alignment(observations[is_aligned], model.observations[rows[is_matched & ~is_aligned]])


def _failures_to_keep(job: Job, alignment: _Alignment, references: np.ndarray) -> np.ndarray:
    """Select the failures that involve an image which looks unlike the others, and so aligns with none."""
    aligned, failed = alignment
    confirmed = aligned[aligned["keypoint"] != NO_KEYPOINT]
    num_confirmed = np.bincount(confirmed["image"], minlength=len(job.images))
    num_failed = np.bincount(failed["image"], minlength=len(job.images))
    looks_different = num_confirmed < job.options.tracks.min_confirmed_ratio * (num_confirmed + num_failed)
    return failed[looks_different[failed["image"]] | looks_different[references["image"][failed["point"]]]]


def _drop_duplicate_tracks(job: Job, model: SparseModel) -> SparseModel:
    """Keep the longest of tracks that coincide. The pieces of a broken track have each grown to the whole."""
    options, points = job.options.tracks, model.observations["point"]
    coincidences = [np.empty((0, 2), int)]
    for image, rows in group_rows(model.observations["image"]):
        radius = options.max_duplicate_distance_px * job.pixel[image]
        close = KDTree(model.observations["xy"][rows]).query_pairs(radius, output_type="ndarray")
        coincidences.append(np.sort(points[rows][close], axis=1))
    point_pairs, num_images = np.unique(np.vstack(coincidences), axis=0, return_counts=True)
    points0, points1 = point_pairs[num_images >= options.min_num_duplicate_images].T
    lengths = model.track_lengths()
    shorter = np.where(lengths[points0] < lengths[points1], points0, points1)
    return model.select_observations(~np.isin(points, shorter))
