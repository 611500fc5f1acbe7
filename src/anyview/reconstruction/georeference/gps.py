"""Judging the images' GPS: which fixes are wild, how accurate the rest are, and which share a flight."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pycolmap

from anyview.reconstruction.georeference.earth import LocalFrame
from anyview.reconstruction.georeference.similarity import (
    MIN_NUM_POSITIONS,
    Levelled,
    Positions,
    Similarity,
    UnusableError,
    agrees_with,
    first_similarity,
    fit_similarity,
    level,
    spread,
)
from anyview.reconstruction.georeference.up import GIMBAL, UpHint, up_hints
from anyview.reconstruction.job import Job
from anyview.reconstruction.options import GpsOptions
from anyview.reconstruction.sparse import SparseModel
from anyview.viewgraph.store.features import ImageRecord

_STD_PER_MEDIAN = 1.4826  # for the absolute values of a normal distribution
_MIN_NUM_FIXES_IN_FLIGHT = 2  # for a flight that no tag shows
_TAKEOFF_NOISE_FACTOR = 6  # times the median change, since the two altitudes come from different sensors


class GpsFit(NamedTuple):
    """The fixes that are believed, and where they alone put the model.

    Attributes:
        images: The (N,) images of those fixes, flight by flight.
        positions: The fixes, with the standard deviations that they have in the bundle adjustment.
        correlated: The same, with standard deviations that allow for errors which do not average out.
        levelled: The similarity.
        warnings: The fixes that are not believed, and the flights whose altitudes are offset.
    """

    images: np.ndarray
    positions: Positions
    correlated: Positions
    levelled: Levelled
    warnings: list[str]


def images_with_fixes(records: Sequence[ImageRecord], model: SparseModel) -> np.ndarray:
    """List the registered images that have a fix, in the order in which each camera took them."""

    def order(image: int) -> tuple[str, str, float, int]:
        return *_camera_and_folder(records[image]), np.nan_to_num(records[image].exif.time), image

    with_fix = (image for image in model.poses if np.isfinite(records[image].exif.longitude))
    return np.array(sorted(with_fix, key=order), int)


def geodetic_fixes(records: Sequence[ImageRecord], images: np.ndarray) -> np.ndarray:
    """Return these images' (N, 3) longitudes, latitudes and altitudes."""
    exifs = (records[image].exif for image in images)
    return np.array([(exif.longitude, exif.latitude, exif.altitude) for exif in exifs]).reshape(-1, 3)


def robust_stds(residuals: np.ndarray) -> np.ndarray:
    """Estimate (3,) standard deviations from the medians of (N, 3) residuals. East and north share one."""
    vertical = np.abs(residuals[np.isfinite(residuals[:, 2]), 2])
    horizontal = np.median(np.abs(residuals[:, :2]))
    return _STD_PER_MEDIAN * np.array([horizontal, horizontal, np.median(vertical) if len(vertical) else 0])


def fit_gps(job: Job, model: SparseModel, images: np.ndarray, frame: LocalFrame) -> GpsFit:
    """Fit the projection centres of `images_with_fixes` to those fixes.

    Raises:
        UnusableError: The fixes give no scale, or no up direction.
    """
    options = job.options.georeference
    stated = _stated_stds(job, images)
    is_differential = bool(
        np.median(np.nan_to_num(stated[:, 0], nan=np.inf)) < options.gps.differential_max_std_m
    )
    surveyed = frame.enu_from_geodetic(geodetic_fixes(job.images, images))
    _require_spread(surveyed, 0, options.gps)
    flights = np.zeros(len(images), int) if is_differential else _tagged_flights(job, images)
    positions = Positions(
        model.centres(images), surveyed, np.full(surveyed.shape, options.gps.default_std_m), flights
    )
    up = up_hints(model, job.images, options.up)[0].direction
    start = first_similarity(positions, up, options.wild_fix_m, options)
    positions, fit = _add_untagged_flights(positions, start, options.gps)

    is_kept, has_altitude, warnings = _find_outliers(job, images, fit.residuals, stated)
    positions.surveyed[~has_altitude, 2] = np.nan
    images, positions, stated = images[is_kept], positions.select(is_kept), stated[is_kept]
    fit = fit_similarity(positions, fit.world_from_model)
    _require_spread(
        positions.surveyed, float(np.sqrt((fit.residuals[:, :2] ** 2).sum(1).mean())), options.gps
    )

    estimated = robust_stds(fit.residuals)
    if len(images) < options.gps.min_num_fixes_for_accuracy:
        estimated = np.maximum(estimated, options.gps.default_std_m)
    std = np.where(np.isnan(stated), np.maximum(estimated, options.gps.min_estimated_std_m), stated)
    drift = np.fmax(stated, np.maximum(estimated, options.gps.min_drift_m)) * len(images) ** 0.5
    correlated = positions._replace(std=np.maximum(std, estimated) if is_differential else drift)

    hints = up_hints(model, job.images, options.up, fit.world_from_model.scale)
    if hints[0].source == GIMBAL and not is_differential:
        correlated = _split_to_agree_with_gimbal(job, correlated, fit.world_from_model, hints[0])
    levelled = level(correlated, fit.world_from_model, hints, options.up)
    warnings += _offset_warnings(job, images, correlated.flights, levelled.similarity.offsets[:, 2])
    return GpsFit(images, correlated._replace(std=std), correlated, levelled, warnings)


def _stated_stds(job: Job, images: np.ndarray) -> np.ndarray:
    """Return the (N, 3) standard deviations that the user or else the images state, and NaN for the rest."""
    options, exifs = job.options.georeference.gps, [job.images[image].exif for image in images]
    horizontal = np.array([job.options.gps_accuracy_m or exif.horizontal_accuracy for exif in exifs])
    vertical = np.array([np.nan if job.options.gps_accuracy_m else exif.vertical_accuracy for exif in exifs])
    vertical = np.where(np.isnan(vertical), options.vertical_std_ratio * horizontal, vertical)
    return np.maximum(np.column_stack([horizontal, horizontal, vertical]), options.min_stated_std_m)


def _require_spread(surveyed: np.ndarray, rms: float, options: GpsOptions) -> None:
    horizontal = surveyed[:, :2]
    distance = float(np.linalg.norm(horizontal.std(0))) if spread(horizontal) else 0
    if len(surveyed) < MIN_NUM_POSITIONS or distance < max(
        options.min_spread_m, options.min_spread_ratio * rms
    ):
        residual = f" and lie {rms:.1f} m from the cameras" if rms else ""
        raise UnusableError(
            f"the GPS fixes spread over only {distance:.1f} m{residual}, so they are not used"
        )


def _camera_and_folder(record: ImageRecord) -> tuple[str, str]:
    return record.exif.camera, record.name.rpartition("/")[0]


def _tagged_flights(job: Job, images: np.ndarray) -> np.ndarray:
    """Number the flights. Another camera, folder or take-off starts one, and so does a pause."""
    options, records = job.options.georeference.gps, [job.images[image] for image in images]
    pauses = np.diff([record.exif.time for record in records])
    takeoff_changes = np.abs(np.diff([one.exif.altitude - one.exif.relative_altitude for one in records]))
    noise = _TAKEOFF_NOISE_FACTOR * np.median(np.nan_to_num(takeoff_changes))
    is_new = np.array([_camera_and_folder(a) != _camera_and_folder(b) for a, b in pairwise(records)])
    is_new |= pauses > options.flight_min_pause_s
    is_new |= takeoff_changes > max(options.flight_min_takeoff_change_m, noise)
    return np.concatenate([[0], is_new.cumsum()])


def _splits_at_jumps(positions: Positions, options: GpsOptions) -> list[Positions]:
    """Start a new flight at each of the largest jumps in altitude, one at a time."""
    jumps, flights = np.nan_to_num(np.abs(np.diff(positions.surveyed[:, 2]))), positions.flights
    jumps[np.diff(flights) > 0] = 0
    splits = []
    for last in np.argsort(-jumps, kind="stable")[: options.num_tried_jumps]:
        split = flights + (np.arange(len(flights)) > last)
        smaller_part = min((split == split[last]).sum(), (split == split[last + 1]).sum())
        if jumps[last] > options.min_jump_m and smaller_part >= _MIN_NUM_FIXES_IN_FLIGHT:
            splits.append(positions._replace(flights=split))
    return splits


def _has_true_offsets(whole: Positions, split: Positions, fit: Similarity, options: GpsOptions) -> bool:
    """Test whether each new flight's offset explains a fair share of the jump in altitude at its start."""
    is_new = np.diff(split.flights) > np.diff(whole.flights)
    offsets, jumps = np.diff(fit.offsets[split.flights, 2]), np.diff(split.surveyed[:, 2])
    return bool((np.abs(offsets) > options.jump_min_offset_ratio * np.abs(jumps))[is_new].all())


def _add_untagged_flights(
    positions: Positions, start: pycolmap.Sim3d, options: GpsOptions
) -> tuple[Positions, Similarity]:
    """Split flights, greedily, where the altitude jumps and the cameras do not. The fit is robust."""
    fit = fit_similarity(positions, start, is_robust=True)
    while True:
        trials = [
            (split, fit_similarity(split, fit.world_from_model, is_robust=True))
            for split in _splits_at_jumps(positions, options)
        ]
        # A flight in the middle takes two splits, and the first of them cannot halve the cost.
        trials += [
            (second, fit_similarity(second, trial.world_from_model, is_robust=True))
            for split, trial in sorted(trials, key=lambda one: one[1].chi_square)[:1]
            if trial.chi_square > options.jump_max_cost_ratio * fit.chi_square
            for second in _splits_at_jumps(split, options)
        ]
        trials = [
            (split, trial) for split, trial in trials if _has_true_offsets(positions, split, trial, options)
        ]
        split, trial = min(trials, key=lambda one: one[1].chi_square, default=(positions, fit))
        # Among exact fixes any further unknown lowers the cost by a large share, so it must be worth one too.
        if trial.chi_square > min(options.jump_max_cost_ratio * fit.chi_square, fit.chi_square - 1):
            return positions, fit
        positions, fit = split, trial


def _split_to_agree_with_gimbal(
    job: Job, positions: Positions, start: pycolmap.Sim3d, gimbal: UpHint
) -> Positions:
    """Start a new flight at a jump in altitude, if that lets the fixes agree with the gimbal.

    Two flights side by side fit a tilt as well as an altitude offset, so the fixes alone cannot tell.
    """
    options = job.options.georeference
    candidates = (positions, *_splits_at_jumps(positions, options.gps))
    return next((one for one in candidates if agrees_with(one, start, gimbal, options.up)), positions)


def _find_outliers(
    job: Job, images: np.ndarray, residuals: np.ndarray, stated: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return the masks of the fixes and the altitudes that are believed, and a warning for each other."""
    options = job.options.georeference.gps
    stds = np.fmax(stated, robust_stds(residuals))
    thresholds = np.maximum(options.outlier_min_residual_m, options.outlier_min_stds * stds)
    distances, rises = np.linalg.norm(residuals[:, :2], axis=1), np.abs(residuals[:, 2])
    is_kept, has_altitude = distances <= thresholds[:, 0], rises <= thresholds[:, 2]
    warnings = []
    for row in np.argsort(images):
        name = job.images[images[row]].name
        if not is_kept[row]:
            warnings.append(f"{name}: its GPS fix is {distances[row]:.0f} m from its camera, and is not used")
        elif rises[row] > thresholds[row, 2]:
            warnings.append(
                f"{name}: its GPS altitude is {rises[row]:.0f} m from its camera, and is not used"
            )
    return is_kept, has_altitude, warnings


def _offset_warnings(job: Job, images: np.ndarray, flights: np.ndarray, offsets: np.ndarray) -> list[str]:
    numbers, first_rows = np.unique(flights, return_index=True)
    return [
        f"the flight that starts with {job.images[images[row]].name} has GPS altitudes "
        f"{abs(offsets[flight]):.1f} m {'above' if offsets[flight] > 0 else 'below'} those of the largest "
        "flight, which was allowed for"
        for flight, row in zip(numbers, first_rows, strict=True)
        if abs(offsets[flight]) > job.options.georeference.gps.outlier_min_residual_m
    ]
