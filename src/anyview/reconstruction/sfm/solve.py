"""From one group of linked photos to models that can be believed, or to the reason why there are none."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pycolmap

from anyview.reconstruction.job import Job
from anyview.reconstruction.sfm import bundle
from anyview.reconstruction.sfm.cameras import (
    DEFAULT_CAMERA_MODEL,
    FISHEYE,
    CameraHypothesis,
    initial_cameras,
    is_wide_angle,
    with_camera_id,
)
from anyview.reconstruction.sfm.lenses import bend, with_true_lenses
from anyview.reconstruction.sfm.links import STILL, TURNED, moved_matches, only_turned, strongest_links
from anyview.reconstruction.sfm.mapper import place_photos, with_all_points
from anyview.reconstruction.sfm.placements import broken_share, doubtful_photos
from anyview.reconstruction.sfm.tracks import refined_tracks
from anyview.reconstruction.sparse import Cameras, SparseModel, pixels_per_radian
from anyview.viewgraph.pairs.selection import Pair

NOT_REGISTERED = "matches other photos, but could not be placed in a model"
_NO_START = (
    "no two photos have matches and baseline enough to start a model; if the lens is wide, try --camera-model"
)
_WRONG_LENS = (
    "no cameras of this lens model fit the matches; "
    "try another --camera-model, such as fisheye, or check --intrinsics"
)
_FOLDED = (
    "the model contradicts some of its strongest matches, as repeated structure or a wrong lens can cause; "
    "try --single-camera, --intrinsics or --pairs sequential"
)
_JUDGED_POINTS = 250  # in each photo


class Solution(NamedTuple):
    models: list[SparseModel]
    left_out: dict[int, str]
    warnings: list[str]


class _Attempt(NamedTuple):
    lens: CameraHypothesis
    models: list[SparseModel]
    error: float  # of the largest; infinite when there is none, or it is folded

    @property
    def placed(self) -> int:
        return len(self.models[0].poses) if self.models else 0


def _polished(job: Job, model: SparseModel, links: Sequence[Pair]) -> SparseModel:
    model = with_all_points(job, model, links)
    model = refined_tracks(job, model)
    sample = bundle.filtered(job, bundle.adjusted(job, bundle.sampled(model, _JUDGED_POINTS)))
    return bundle.with_cameras_of(model, with_true_lenses(job, sample))


def _attempt(
    job: Job, group: Sequence[int], links: Sequence[Pair], lens: CameraHypothesis, earlier: SparseModel | None
) -> _Attempt:
    cameras = initial_cameras(job, group, lens)
    if earlier is not None:
        cameras = _continued(cameras, earlier.cameras)
        earlier = replace(earlier, cameras={photo: cameras[photo] for photo in earlier.poses})
    models = place_photos(job, cameras, links, earlier)
    if len(models) == 1 and len(models[0].poses) < len(group) and lens.trusts_exif:
        # The rest may have been zoomed or cropped without a word.
        own = initial_cameras(job, group, lens._replace(trusts_exif=False))
        cameras = _continued(own, models[0].cameras)
        start = replace(models[0], cameras={photo: cameras[photo] for photo in models[0].poses})
        models = place_photos(job, cameras, links, start) or models
    models = [_polished(job, model, links) for model in models]
    is_sound = bool(models) and not _is_folded(job, models[0], links)
    return _Attempt(lens, models, bundle.typical_error(job, models[0]) if is_sound else np.inf)


def _continued(guessed: Cameras, known: Cameras) -> Cameras:
    """The known cameras, also for new photos that are guessed to share one."""
    firsts = {camera.camera_id: photo for photo, camera in reversed(sorted(known.items()))}
    cameras = {photo: with_camera_id(camera, firsts[camera.camera_id] + 1) for photo, camera in known.items()}
    stand_ins = {guessed[photo].camera_id: camera for photo, camera in cameras.items()}
    return {
        photo: cameras.get(photo, stand_ins.get(camera.camera_id, camera))
        for photo, camera in guessed.items()
    }


def _best_attempt(job: Job, group: Sequence[int], links: Sequence[Pair], first: CameraHypothesis) -> _Attempt:
    """EXIF and the usual lens first. Other guesses are tried only when those fit badly."""
    options, best = job.options.lenses, _attempt(job, group, links, first, None)
    if job.options.intrinsics:
        return best
    is_shared = job.options.single_camera or is_wide_angle(first.model)
    others = (
        [first._replace(trusts_exif=False)]
        if any(job.entries[one].exif.camera for one in group) or not is_shared
        else []
    )
    for lens in others + ([] if job.options.camera_model else [CameraHypothesis(FISHEYE, False)]):
        is_bent = (
            bool(best.models) and np.median([*map(bend, best.models[0].cameras.values())]) > options.bent
        )
        limit = options.doubtful_angle if len(group) <= options.small_group else options.false
        is_loose = not best.models or best.error > _in_pixels(job, best.models[0], limit)
        if not (is_loose or best.placed < options.placed * len(group) or (is_bent and lens.model == FISHEYE)):
            continue
        trial = _attempt(job, group, links, lens, None)
        fits_better = (
            trial.error < options.better * best.error and trial.placed >= options.placed * best.placed
        )
        places_more = options.placed * trial.placed > best.placed and trial.error < max(
            options.doubtful, best.error / options.better
        )
        best = trial if fits_better or places_more else best
    return best


def _in_pixels(job: Job, model: SparseModel, radians: float) -> float:
    """A limit on the typical error, which is never below the noise of patches."""
    focals = [pixels_per_radian(camera) / job.pixel[photo] for photo, camera in model.cameras.items()]
    return max(radians * float(np.median(focals)), job.options.lenses.doubtful)


def _is_folded(job: Job, model: SparseModel, links: Sequence[Pair]) -> bool:
    return broken_share(job, model, links) > job.options.placements.broken


def _flaw(job: Job, model: SparseModel, links: Sequence[Pair]) -> str | None:
    if bundle.typical_error(job, model) > _in_pixels(job, model, job.options.lenses.false):
        return _WRONG_LENS
    return _FOLDED if _is_folded(job, model, links) else None


def _kept_in_place(model: SparseModel, earlier: SparseModel) -> SparseModel:
    """Back in the earlier model's frame, which adjustment is free to leave."""
    photos = [photo for photo in earlier.poses if photo in model.poses]
    size = [np.linalg.norm(one.centres(np.array(photos)).std(0)) for one in (model, earlier)]
    # A step along each camera's axes too, since centres in a row do not fix a rotation.
    source, target = (
        np.vstack([one.poses[photo].inverse() * (step * np.eye(4, 3) / 10) for photo in photos])
        for one, step in zip((model, earlier), size, strict=True)
    )
    return model.transformed(pycolmap.estimate_sim3d(source, target))


def reconstruct_group(
    job: Job, group: Sequence[int], every_link: Sequence[Pair], earlier: SparseModel | None
) -> Solution:
    options = job.options
    first = CameraHypothesis(
        options.intrinsics.model_name if options.intrinsics else options.camera_model or DEFAULT_CAMERA_MODEL,
        True,
    )
    links = [pair for pair in every_link if len(moved_matches(job, pair))]
    # Photos that a still background ties together must be tied by the subject too.
    is_mostly_still = len(links) < len(every_link) / 2
    if not links:
        return Solution([], dict.fromkeys(group, STILL), [])
    if only_turned(job, strongest_links(job, links), initial_cameras(job, group, first)):
        return Solution([], dict.fromkeys(group, STILL if is_mostly_still else TURNED), [])

    best = _attempt(job, group, links, first, earlier) if earlier else _best_attempt(job, group, links, first)
    if earlier and (best.placed < len(earlier.poses) or _flaw(job, best.models[0], links)):
        best = _best_attempt(job, group, links, first)
    solution = Solution([], {}, [])
    for model in best.models:
        if flaw := _flaw(job, model, links):
            solution.left_out.update(dict.fromkeys(model.poses, flaw))
            continue
        model = bundle.filtered(job, model)
        doubts = doubtful_photos(job, model, links)
        solution.left_out.update(doubts)
        if len(model.poses) - len(doubts) >= 2:
            model = bundle.filtered(job, bundle.adjusted(job, model.without_images(list(doubts))))
            is_earlier = earlier is not None and len(model.poses.keys() & earlier.poses.keys()) > 1
            solution.models.append(_kept_in_place(model, earlier) if earlier and is_earlier else model)
    has_exif = any(job.entries[photo].exif.camera for photo in group)
    if solution.models and best.lens != first and (has_exif or best.lens.model != first.model):
        solution.warnings.append(
            "the lens fits a fisheye model, which was used; --camera-model fisheye would find more matches"
            if best.lens.model == FISHEYE
            else "the focal lengths in EXIF do not fit the photos, and were not used"
        )
    placed = {photo for model in solution.models for photo in model.poses}
    why = STILL if is_mostly_still else NOT_REGISTERED if best.models else _NO_START
    return solution._replace(
        left_out={photo: solution.left_out.get(photo, why) for photo in group if photo not in placed}
    )
