"""Putting a model on the map, by control points or by the photos' GPS."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyproj

from anyview.reconstruction.georeference.control_points import ControlList, Target
from anyview.reconstruction.georeference.earth import LocalFrame, to_degrees, utm_zone
from anyview.reconstruction.georeference.similarity import (
    estimate_up_direction,
    fit_robustly,
    fit_similarity,
    residuals_of,
)
from anyview.reconstruction.job import Job
from anyview.reconstruction.result import ControlPoint
from anyview.reconstruction.sfm.bundle import with_cameras_of
from anyview.reconstruction.sparse import NO_KEYPOINT, OBSERVATION, SparseModel

_GPS_NOISE, _CONTROL_NOISE = 3.0, 0.05  # metres within which a position is never an outlier
_GPS_UP, _CONTROL_UP = 3.0, 0.01  # metres that a radian of tilt costs, for each position
_MIN_SPREAD = (1.0, 2.0)  # metres, and times the residual: GPS that moves less gives no scale
_MARK_ERROR = 4.0  # working pixels
_MAX_MARK_PAIRS = 60
_IN_A_ROW = 0.02  # width over length


class Georeferenced(NamedTuple):
    model: SparseModel
    frame: LocalFrame | None
    gps_rms: float | None
    control_points: list[ControlPoint]
    warnings: list[str]


def _intersect(model: SparseModel, marks: np.ndarray) -> np.ndarray:
    return with_cameras_of(SparseModel(model.cameras, model.poses, np.zeros((1, 3)), marks), model).xyz


def _locate_target(job: Job, model: SparseModel, target: Target, warnings: list[str]) -> np.ndarray | None:
    """Where the marks that agree put it."""
    places = {job.entries[photo].name: photo for photo in model.poses}
    marks = np.array(
        [
            (0, places[mark.photo], NO_KEYPOINT, np.add(mark.xy, 0.5))
            for mark in target.marks
            if mark.photo in places
        ],
        OBSERVATION,
    )

    def errors(rows: np.ndarray | list[int]) -> np.ndarray:
        located = SparseModel(model.cameras, model.poses, _intersect(model, marks[rows]), marks)
        return located.reprojection_errors() / job.pixel[marks["image"]]

    pairs = [[a, b] for a, b in combinations(range(len(marks)), 2) if marks["image"][a] != marks["image"][b]]
    if not pairs:
        return None
    tries = map(errors, pairs[:: len(pairs) // _MAX_MARK_PAIRS + 1])
    misses = min(tries, key=lambda found: np.minimum(found, _MARK_ERROR).sum())
    if (misses < _MARK_ERROR).sum() < 2:
        warnings.append(f"control point {target.name}: its marks do not agree, so it is not used")
        return None
    misses = errors(agree := misses < _MARK_ERROR)
    agree |= misses < _MARK_ERROR
    for photo, miss in zip(marks["image"][~agree], misses[~agree], strict=True):
        warnings.append(
            f"control point {target.name}: its mark in {job.entries[photo].name} is "
            f"{miss * job.pixel[photo]:.0f} px from where the others put it, and is not used"
        )
    return _intersect(model, marks[agree])[0]


def _frame(degrees: np.ndarray, crs: pyproj.CRS | None, earlier: LocalFrame | None) -> LocalFrame:
    middle = degrees[np.abs(degrees[:, :2] - np.median(degrees[:, :2], axis=0)).sum(1).argmin()]
    heights = degrees[np.isfinite(degrees[:, 2]), 2]
    origin = (
        round(float(middle[0]), 6),
        round(float(middle[1]), 6),
        float(round(np.median(heights))) if len(heights) else 0.0,
    )
    if earlier is not None and np.abs(np.subtract(earlier.origin, origin)[:2]).max() < 0.1:
        origin = earlier.origin
    return LocalFrame(origin, crs if crs is not None and crs.is_projected else utm_zone(*origin[:2]))


def _fixes(job: Job, model: SparseModel) -> tuple[np.ndarray, np.ndarray]:
    """The photos that have one, and their longitudes, latitudes and altitudes."""
    exifs = [job.entries[photo].exif for photo in model.poses]
    degrees = np.array([(exif.longitude, exif.latitude, exif.altitude) for exif in exifs])
    has_fix = np.isfinite(degrees[:, 0])
    return np.array(list(model.poses))[has_fix], degrees[has_fix]


def _by_gps(job: Job, model: SparseModel, earlier: LocalFrame | None) -> Georeferenced:
    photos, degrees = _fixes(job, model)
    if len(photos) < 3:
        return Georeferenced(model, None, None, [], [])
    frame = _frame(degrees, None, earlier)
    target = frame.local(degrees)
    fit, misses, is_used = fit_robustly(
        model.centres(photos),
        target,
        estimate_up_direction(model, job.entries),
        _GPS_UP * len(photos) ** 0.5,
        _GPS_NOISE,
    )
    rms, spread = float(np.sqrt(np.mean(misses[is_used] ** 2))), np.linalg.norm(target[is_used, :2].std(0))
    if spread < max(_MIN_SPREAD[0], _MIN_SPREAD[1] * rms):
        why = (
            f"the GPS fixes spread over {spread:.1f} m and miss the cameras by {rms:.1f} m, "
            "so they are not used"
        )
        return Georeferenced(model, None, None, [], [why])
    warnings = [
        f"{job.entries[photo].name}: its GPS fix is {miss:.0f} m from its camera, and is not used"
        for photo, miss in zip(photos[~is_used], misses[~is_used], strict=True)
    ]
    return Georeferenced(model.transformed(fit), frame, rms, [], warnings)


def _by_control(
    job: Job, model: SparseModel, control: ControlList, earlier: LocalFrame | None
) -> Georeferenced:
    warnings: list[str] = []
    located = {
        index: _locate_target(job, model, target, warnings) for index, target in enumerate(control.targets)
    }
    found = [index for index, xyz in located.items() if xyz is not None]
    points = [ControlPoint(target.name, False, None, None) for target in control.targets]
    degrees = to_degrees(control.crs, np.array([target.position for target in control.targets]))[found]
    if len(found) < 3 or not np.isfinite(degrees[:, :2]).all():
        cause = (
            "are marked in two of its photos, and it takes 3" if len(found) < 3 else "lie outside their CRS"
        )
        return Georeferenced(model, None, None, points, [*warnings, f"{len(found)} control points {cause}"])
    frame, source = _frame(degrees, control.crs, earlier), np.array([located[index] for index in found])
    target, up = frame.local(degrees), estimate_up_direction(model, job.entries)
    fit, misses, is_used = fit_robustly(source, target, up, _CONTROL_UP, _CONTROL_NOISE)
    for row, index in enumerate(found):
        others, name = is_used & (np.arange(len(found)) != row), points[index].name
        alone = None
        if others.sum() >= 3:
            alone = float(
                residuals_of(fit_similarity(source[others], target[others], up, _CONTROL_UP), source, target)[
                    row
                ]
            )
        points[index] = ControlPoint(name, bool(is_used[row]), float(misses[row]), alone)
        if not is_used[row]:
            warnings.append(
                f"control point {name}: lies {misses[row]:.2f} m from where the others put it, "
                "and is not used"
            )
    length, width, _ = np.linalg.svd(source[is_used] - source[is_used].mean(0), compute_uv=False)
    if width < _IN_A_ROW * length:
        warnings.append("the control points lie in a row, so the model may be rolled about it")
    model, (photos, fixes) = model.transformed(fit), _fixes(job, model)
    off = np.nan_to_num(model.centres(photos) - frame.local(fixes)) if len(photos) else None
    return Georeferenced(
        model, frame, None if off is None else float(np.sqrt((off**2).sum(1).mean())), points, warnings
    )


def georeference_model(
    job: Job, model: SparseModel, control: ControlList | None, earlier: LocalFrame | None
) -> Georeferenced:
    """`earlier` is the frame of a run that this one extends, whose origin it keeps."""
    if control is None:
        return _by_gps(job, model, earlier)
    if (surveyed := _by_control(job, model, control, earlier)).frame is not None:
        return surveyed
    by_gps = _by_gps(job, model, earlier)
    return by_gps._replace(
        control_points=surveyed.control_points, warnings=surveyed.warnings + by_gps.warnings
    )
