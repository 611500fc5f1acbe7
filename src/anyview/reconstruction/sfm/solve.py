"""Structure from motion for one connected group of images: mapping, refinement and validation in order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pycolmap

from anyview.progress import Meter, metered
from anyview.reconstruction.job import Job
from anyview.reconstruction.sfm.bundle import (
    bundle_adjust,
    filter_points,
    median_error_px,
    retriangulate,
    subsample_points,
)
from anyview.reconstruction.sfm.cameras import (
    DEFAULT_CAMERA_MODEL,
    FISHEYE_CAMERA_MODEL,
    CameraHypothesis,
    initial_cameras,
    is_wide_angle,
    with_camera_id,
)
from anyview.reconstruction.sfm.intrinsics import corner_distortion_ratio, refine_intrinsics
from anyview.reconstruction.sfm.links import (
    Agreement,
    contradicted_links,
    gps_residuals,
    links_without_points,
    measure_agreement,
    mend_folds,
    name_links,
    nearest_links,
)
from anyview.reconstruction.sfm.mapper import map_incrementally, triangulate_all_matches
from anyview.reconstruction.sfm.pairs import (
    has_close_ups,
    is_pure_rotation,
    moving_matches,
    registered_pairs,
    strongest_pairs,
)
from anyview.reconstruction.sfm.tracks import refine_tracks
from anyview.reconstruction.sfm.validation import (
    RejectedError,
    check_model,
    contradicts_strongest_pairs,
    error_threshold_px,
    find_weak_registrations,
)
from anyview.reconstruction.sparse import Cameras, SparseModel
from anyview.viewgraph.graph import Pair

NOT_REGISTERED = "matches other photos, but could not be placed in a model"
_NO_INITIAL_PAIR = (
    "no two photos have matches and baseline enough to start a model; if the lens is wide, try --camera-model"
)
_STATIC_BACKGROUND = (
    "the camera did not move against the background; for a turntable, hide the background with --masks"
)
_PURE_ROTATION = (
    "the camera only turned, so there is no baseline to give depth; take photos from several spots, "
    "or join these with `anyview mosaic`"
)


class Solution(NamedTuple):
    """What became of a group's images.

    Attributes:
        models: The models that passed every check.
        left_out: The reason why each other image is in none of them.
        warnings: What the user should know of the cameras and links that were used.
        false_links: The links that the models contradict.
    """

    models: list[SparseModel]
    left_out: dict[int, str]
    warnings: list[str]
    false_links: list[Pair]


class _Attempt(NamedTuple):
    """The models that one camera hypothesis gave, largest first, before validation."""

    hypothesis: CameraHypothesis
    models: list[SparseModel]
    agreements: list[Agreement]  # of each model with its links
    error_px: float  # the largest model's median; infinite if there is none, or it contradicts its pairs

    @property
    def num_registered(self) -> int:
        return len(self.models[0].poses) if self.models else 0


def reconstruct_group(
    job: Job, group: Sequence[int], verified_pairs: Sequence[Pair], earlier: SparseModel | None
) -> Solution:
    """Reconstruct one connected component of the view graph.

    Args:
        job: The view graph and the options.
        group: The component's images.
        verified_pairs: Its edges.
        earlier: The cameras and poses of an earlier run. They are extended, and keep their world frame.
    """
    # Images that a static background ties together must be tied by the moving object too.
    pairs = [pair for pair in verified_pairs if len(moving_matches(job, pair))]
    is_mostly_static = len(pairs) < job.options.pairs.min_moving_pair_ratio * len(verified_pairs)
    if not pairs or is_pure_rotation(job, pairs, initial_cameras(job, group, _first_hypothesis(job))):
        reason = _STATIC_BACKGROUND if is_mostly_static or not pairs else _PURE_ROTATION
        return Solution([], dict.fromkeys(group, reason), [], [])

    attempt = _extend(job, group, pairs, earlier) if earlier else _best_attempt(job, group, pairs)
    attempt, too_far = _unfold_by_gps(job, group, pairs, attempt)
    models, rejected = _validate(job, attempt)
    if earlier is not None:
        models = [_align_to_earlier(model, earlier) for model in models]

    if is_mostly_static:
        reason = _STATIC_BACKGROUND
    else:
        reason = NOT_REGISTERED if attempt.models else _NO_INITIAL_PAIR
    registered = {image for model in models for image in model.poses}
    left_out = {image: str(rejected.get(image, reason)) for image in group if image not in registered}
    agreement = {
        pair: share
        for one in attempt.agreements
        for pair, share in one.items()
        if registered.issuperset(pair)
    }
    warnings = _camera_warnings(job, group, attempt.hypothesis) + _link_warnings(job, agreement)
    if too_far:
        warnings.append(
            f"links between photos that GPS puts far apart were dropped: {name_links(job, too_far)}"
        )
    return Solution(
        models, left_out, warnings if models else [], [*too_far, *contradicted_links(job, agreement)]
    )


def _first_hypothesis(job: Job) -> CameraHypothesis:
    options = job.options
    model = options.intrinsics.model_name if options.intrinsics else options.camera_model
    return CameraHypothesis(model or DEFAULT_CAMERA_MODEL, trusts_exif=True)


def _has_exif_camera(job: Job, group: Sequence[int]) -> bool:
    return any(job.images[image].exif.camera for image in group)


def _other_hypotheses(job: Job, group: Sequence[int]) -> list[CameraHypothesis]:
    """List the hypotheses that the user has not ruled out, and that give other cameras than the first."""
    options, first = job.options, _first_hypothesis(job)
    if options.intrinsics:
        return []
    hypotheses = []
    is_shared_anyway = options.single_camera or is_wide_angle(first.model)
    if _has_exif_camera(job, group) or not is_shared_anyway:
        hypotheses.append(CameraHypothesis(first.model, trusts_exif=False))
    if not options.camera_model:
        hypotheses.append(CameraHypothesis(FISHEYE_CAMERA_MODEL, trusts_exif=False))
    return hypotheses


def _extend(job: Job, group: Sequence[int], pairs: Sequence[Pair], earlier: SparseModel) -> _Attempt:
    """Extend an earlier model, or start afresh if that loses images or fails validation."""
    attempt = _attempt(job, group, pairs, _first_hypothesis(job), earlier)
    if attempt.num_registered < len(earlier.poses):
        return _best_attempt(job, group, pairs)
    try:
        check_model(job, attempt.models[0], attempt.agreements[0])
    except RejectedError:
        return _best_attempt(job, group, pairs)
    return attempt


def _best_attempt(job: Job, group: Sequence[int], pairs: Sequence[Pair]) -> _Attempt:
    """Map with EXIF and the default camera model, and under other hypotheses only if that fits badly."""
    best = _attempt(job, group, pairs, _first_hypothesis(job), None)
    for hypothesis in _other_hypotheses(job, group):
        if _is_worth_trying(job, hypothesis, best, len(group)):
            trial = _attempt(job, group, pairs, hypothesis, None)
            if _is_better(job, trial, best):
                best = trial
    return best


def _unfold_by_gps(
    job: Job, group: Sequence[int], pairs: Sequence[Pair], attempt: _Attempt
) -> tuple[_Attempt, list[Pair]]:
    """Map again by the links that are shortest by GPS, if cameras lie far from their fixes.

    Rows of solar panels or of like houses give false links that are as strong as the true ones, and that
    fold a model. If the new model agrees better with the GPS, it is returned with the links that were false.
    """
    if not attempt.models:
        return attempt, []
    options = job.options.links
    threshold = job.options.georeference.wild_fix_m + 3 * (job.options.gps_accuracy_m or 0)
    residuals = gps_residuals(job, attempt.models[0])
    wild = {image for image, residual in residuals.items() if residual > threshold}
    is_contradicted = any(wild.intersection(pair) for pair in contradicted_links(job, attempt.agreements[0]))
    if not (is_contradicted or len(wild) > options.max_wild_fix_ratio * len(residuals)):
        return attempt, []
    nearest = nearest_links(job, pairs)
    if len(nearest) == len(pairs) or not (trial := _best_attempt(job, group, nearest)).models:
        return attempt, []
    num_near = sum(residual <= threshold for residual in gps_residuals(job, trial.models[0]).values())
    if num_near - (len(residuals) - len(wild)) < options.unfolding_min_gain_ratio * len(wild):
        return attempt, []
    return trial, links_without_points(trial.models[0], sorted(set(pairs) - set(nearest)))


def _is_worth_trying(job: Job, hypothesis: CameraHypothesis, best: _Attempt, group_size: int) -> bool:
    options = job.options.cameras
    if not best.models or best.num_registered < options.retry_min_registered_ratio * group_size:
        return True
    model = best.models[0]
    # Mapping a large group again is slow, so it is done only for a model that would be rejected.
    is_small = group_size <= options.retry_max_num_images
    angle = options.retry_min_error_rad if is_small else job.options.validation.max_error_rad
    if best.error_px > error_threshold_px(job, model, angle):
        return True
    distortion = np.median([corner_distortion_ratio(camera) for camera in model.cameras.values()])
    return hypothesis.model == FISHEYE_CAMERA_MODEL and bool(
        distortion > options.fisheye_min_distortion_ratio
    )


def _is_better(job: Job, trial: _Attempt, best: _Attempt) -> bool:
    """A trial wins by a clearly lower error at a comparable size, or a larger size at a comparable error."""
    error_ratio = job.options.cameras.retry_max_error_ratio
    size_ratio = job.options.cameras.comparable_size_ratio
    has_lower_error = trial.error_px < error_ratio * best.error_px
    has_comparable_error = trial.error_px < max(
        job.options.validation.noise_floor_px, best.error_px / error_ratio
    )
    is_larger = size_ratio * trial.num_registered > best.num_registered
    has_comparable_size = trial.num_registered >= size_ratio * best.num_registered
    return (has_lower_error and has_comparable_size) or (is_larger and has_comparable_error)


def _attempt(
    job: Job,
    group: Sequence[int],
    pairs: Sequence[Pair],
    hypothesis: CameraHypothesis,
    earlier: SparseModel | None,
) -> _Attempt:
    """Map and refine the group under one camera hypothesis."""
    cameras = initial_cameras(job, group, hypothesis, has_close_ups=has_close_ups(job, pairs))
    if earlier is None:
        models = map_incrementally(job, cameras, pairs, None)
    else:
        models = _continue_mapping(job, cameras, pairs, earlier)
    if len(models) == 1 and len(models[0].poses) < len(group) and hypothesis.trusts_exif:
        # The other images may have been zoomed or cropped without EXIF saying so.
        cameras = initial_cameras(job, group, hypothesis._replace(trusts_exif=False))
        models = _continue_mapping(job, cameras, pairs, models[0]) or models
    models = [_refine(job, _mend(job, model, pairs), pairs) for model in models]
    agreements = [measure_agreement(job, model, pairs) for model in models]
    if not models or contradicts_strongest_pairs(job, agreements[0]):
        return _Attempt(hypothesis, models, agreements, np.inf)
    return _Attempt(hypothesis, models, agreements, median_error_px(job, models[0]))


def _mend(job: Job, model: SparseModel, pairs: Sequence[Pair]) -> SparseModel:
    """Undo what false links have done to a model, with the cameras that it has."""

    def extend(trusted: Sequence[Pair], start: SparseModel) -> list[SparseModel]:
        return map_incrementally(job, model.cameras, registered_pairs(model, trusted), start)

    return mend_folds(job, model, pairs, extend)


def _continue_mapping(
    job: Job, guessed: Cameras, pairs: Sequence[Pair], model: SparseModel
) -> list[SparseModel]:
    """Extend a model. A new image takes a registered one's camera, if the two are guessed to share one."""
    first_image_of_camera: dict[int, int] = {}
    for image in sorted(model.cameras):
        first_image_of_camera.setdefault(model.cameras[image].camera_id, image)
    known = {
        image: with_camera_id(camera, first_image_of_camera[camera.camera_id] + 1)
        for image, camera in model.cameras.items()
    }
    known_of_guessed_id = {guessed[image].camera_id: camera for image, camera in known.items()}
    cameras = {
        image: known.get(image, known_of_guessed_id.get(camera.camera_id, camera))
        for image, camera in guessed.items()
    }
    initial = replace(model, cameras={image: cameras[image] for image in model.poses})
    return map_incrementally(job, cameras, pairs, initial)


def _refine(job: Job, model: SparseModel, pairs: Sequence[Pair]) -> SparseModel:
    """Triangulate every match, refine the tracks, and self-calibrate on a sample of them."""
    meter = Meter(job.listener, "triangulating", 1)
    model = triangulate_all_matches(job, model, pairs)
    meter.finish()
    model = refine_tracks(job, model)
    meter = Meter(job.listener, "calibrating", 1)
    sample = subsample_points(model, job.options.self_calibration.num_points_per_image)
    sample = refine_intrinsics(job, filter_points(job, bundle_adjust(job, sample)))
    meter.finish()
    return retriangulate(replace(model, cameras=sample.cameras, poses=sample.poses))


def _validate(job: Job, attempt: _Attempt) -> tuple[list[SparseModel], dict[int, RejectedError]]:
    """Return the accepted models after a last bundle adjustment, and the images that were rejected."""
    accepted = []
    rejected: dict[int, RejectedError] = {}
    for model, agreement in metered(
        list(zip(attempt.models, attempt.agreements, strict=True)), job.listener, "adjusting"
    ):
        try:
            check_model(job, model, agreement)
        except RejectedError as error:
            rejected |= dict.fromkeys(model.poses, error)
            continue
        model = filter_points(job, model)
        weak = find_weak_registrations(job, model, agreement)
        rejected |= weak
        if len(model.poses) - len(weak) >= 2:
            accepted.append(filter_points(job, bundle_adjust(job, model.without_images(weak))))
    return accepted, rejected


def _align_to_earlier(model: SparseModel, earlier: SparseModel) -> SparseModel:
    """Undo bundle adjustment's drift of the world frame, by Umeyama's similarity between the cameras."""
    shared = [image for image in earlier.poses if image in model.poses]
    if len(shared) < 2:
        return model
    return model.transformed(
        pycolmap.estimate_sim3d(_camera_axes(model, shared), _camera_axes(earlier, shared))
    )


def _camera_axes(model: SparseModel, images: Sequence[int]) -> np.ndarray:
    """Return a point on each axis of each camera, and its centre. Collinear centres alone fix no rotation."""
    spread = np.linalg.norm(model.centres(np.array(images)).std(0))
    in_camera = spread * np.eye(4, 3) / 10
    return np.vstack([model.poses[image].inverse() * in_camera for image in images])


def _link_warnings(job: Job, agreement: Agreement) -> list[str]:
    """Weak false links are common, and are only listed in the report. Strong ones get a warning too."""
    false_links = contradicted_links(job, agreement)
    strongest = strongest_pairs(job, agreement, job.options.links.num_checked_pairs_per_image)
    if not set(strongest).intersection(false_links):
        return []
    return [
        "links that contradict the model, as repeated structure causes, were dropped: "
        f"{name_links(job, false_links)}"
    ]


def _camera_warnings(job: Job, group: Sequence[int], used: CameraHypothesis) -> list[str]:
    first = _first_hypothesis(job)
    if used == first or (used.model == first.model and not _has_exif_camera(job, group)):
        return []
    if used.model == FISHEYE_CAMERA_MODEL:
        return [
            "the lens fits a fisheye model, which was used; --camera-model fisheye would find more matches"
        ]
    return ["the focal lengths in EXIF do not fit the photos, and were not used"]
