"""Georeferencing a model by a similarity, fitted to ground control points or to the images' GPS."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyproj

from anyview.errors import AnyviewError
from anyview.reconstruction.georeference.control_points import ControlList, GroundControlPoint
from anyview.reconstruction.georeference.earth import LocalFrame, to_geodetic, utm_crs_at
from anyview.reconstruction.georeference.similarity import (
    MIN_NUM_POSITIONS,
    UpPrior,
    estimate_up_direction,
    fit_similarity,
    fit_similarity_robustly,
    similarity_residuals,
)
from anyview.reconstruction.job import Job
from anyview.reconstruction.result import ControlPoint
from anyview.reconstruction.sfm.bundle import reprojection_errors_px, retriangulate
from anyview.reconstruction.sparse import MIN_TRACK_LENGTH, NO_KEYPOINT, OBSERVATION, SparseModel

_ORIGIN_DECIMALS = 6  # of a degree, which is about 10 cm


class Georeferenced(NamedTuple):
    """A model after georeferencing.

    Attributes:
        model: The model in `frame`, or as it was if it could not be georeferenced.
        frame: Its east-north-up frame, or None if it could not be georeferenced.
        gps_rms: The root mean square distance in metres between the cameras and their GPS fixes.
        control_points: The residuals of every control point that was given.
        warnings: The fixes, marks and points that were not used, and why.
    """

    model: SparseModel
    frame: LocalFrame | None
    gps_rms: float | None
    control_points: list[ControlPoint]
    warnings: list[str]


class _UnusableError(AnyviewError):
    """Positions or marks cannot georeference the model. The message becomes a warning."""


class _GpsFixes(NamedTuple):
    images: np.ndarray  # (N,) the registered images that have a fix
    geodetic: np.ndarray  # (N, 3)


def georeference_model(
    job: Job, model: SparseModel, control: ControlList | None, earlier: LocalFrame | None
) -> Georeferenced:
    """Move a model into a local east-north-up frame, by control points if they suffice and else by GPS.

    Args:
        job: The images' records and the options.
        model: The model, in any frame.
        control: The user's ground control points.
        earlier: The frame of a run that this one extends, whose origin is kept.
    """
    warnings: list[str] = []
    unused_points = []
    if control is not None:
        try:
            return _fit_to_control_points(job, model, control, earlier, warnings)
        except _UnusableError as error:
            warnings.append(str(error))
            unused_points = [_unused(point) for point in control.targets]
    fixes = _gps_fixes(job, model)
    if len(fixes.images) >= MIN_NUM_POSITIONS:
        try:
            return _fit_to_gps(job, model, fixes, earlier, warnings)._replace(control_points=unused_points)
        except _UnusableError as error:
            warnings.append(str(error))
    return Georeferenced(model, None, None, unused_points, warnings)


def _choose_frame(
    job: Job, geodetic: np.ndarray, crs: pyproj.CRS | None, earlier: LocalFrame | None
) -> LocalFrame:
    """Put the origin at the most central position, and the map in the given CRS or else the UTM zone."""
    horizontal = geodetic[:, :2]
    longitude, latitude = horizontal[np.abs(horizontal - np.median(horizontal, axis=0)).sum(1).argmin()]
    heights = geodetic[np.isfinite(geodetic[:, 2]), 2]
    origin = (
        round(float(longitude), _ORIGIN_DECIMALS),
        round(float(latitude), _ORIGIN_DECIMALS),
        float(round(np.median(heights))) if len(heights) else 0.0,
    )
    if earlier is not None:
        shift = np.abs(np.subtract(earlier.origin, origin)[:2]).max()
        if shift < job.options.georeference.max_origin_shift_deg:
            origin = earlier.origin
    return LocalFrame(origin, crs if crs is not None and crs.is_projected else utm_crs_at(*origin[:2]))


def _gps_fixes(job: Job, model: SparseModel) -> _GpsFixes:
    exifs = [job.images[image].exif for image in model.poses]
    geodetic = np.array([(exif.longitude, exif.latitude, exif.altitude) for exif in exifs])
    has_fix = np.isfinite(geodetic[:, 0])
    return _GpsFixes(np.array(list(model.poses))[has_fix], geodetic[has_fix])


def _fit_to_gps(
    job: Job, model: SparseModel, fixes: _GpsFixes, earlier: LocalFrame | None, warnings: list[str]
) -> Georeferenced:
    """Fit the projection centres to the fixes, and add to `warnings`."""
    options = job.options.georeference
    frame = _choose_frame(job, fixes.geodetic, None, earlier)
    positions = frame.enu_from_geodetic(fixes.geodetic)
    up = UpPrior(estimate_up_direction(model, job.images), options.gps_up_weight_m * len(positions) ** 0.5)
    similarity, residuals, is_inlier = fit_similarity_robustly(
        model.centres(fixes.images), positions, up, options.gps_inlier_threshold_m, options.similarity
    )
    rms = float(np.sqrt(np.mean(residuals[is_inlier] ** 2)))
    spread = np.linalg.norm(positions[is_inlier, :2].std(0))
    if spread < max(options.min_gps_spread_m, options.min_gps_spread_ratio * rms):
        raise _UnusableError(
            f"the GPS fixes spread over {spread:.1f} m and miss the cameras by {rms:.1f} m, "
            "so they are not used"
        )
    for image, residual in zip(fixes.images[~is_inlier], residuals[~is_inlier], strict=True):
        name = job.images[image].name
        warnings.append(f"{name}: its GPS fix is {residual:.0f} m from its camera, and is not used")
    return Georeferenced(model.transformed(similarity), frame, rms, [], warnings)


def _gps_rms(job: Job, model: SparseModel, frame: LocalFrame) -> float | None:
    fixes = _gps_fixes(job, model)
    if not len(fixes.images):
        return None
    offsets = np.nan_to_num(model.centres(fixes.images) - frame.enu_from_geodetic(fixes.geodetic))
    return float(np.sqrt((offsets**2).sum(1).mean()))


def _unused(point: GroundControlPoint) -> ControlPoint:
    return ControlPoint(point.name, used=False, residual=None, left_out_residual=None)


def _fit_to_control_points(
    job: Job, model: SparseModel, control: ControlList, earlier: LocalFrame | None, warnings: list[str]
) -> Georeferenced:
    """Fit the triangulated control points to their surveyed positions, and add to `warnings`."""
    options = job.options.georeference
    triangulated = _triangulate_control_points(job, model, control.targets, warnings)
    if len(triangulated) < MIN_NUM_POSITIONS:
        raise _UnusableError(
            f"{len(triangulated)} control points are marked in two of its photos, "
            f"and it takes {MIN_NUM_POSITIONS}"
        )
    geodetic = to_geodetic(control.crs, np.array([control.targets[index].position for index in triangulated]))
    frame = _choose_frame(job, geodetic, control.crs, earlier)
    source, target = np.array(list(triangulated.values())), frame.enu_from_geodetic(geodetic)
    up = UpPrior(estimate_up_direction(model, job.images), options.control_up_weight_m)
    similarity, residuals, is_inlier = fit_similarity_robustly(
        source, target, up, options.control_inlier_threshold_m, options.similarity
    )

    points = [_unused(point) for point in control.targets]
    for row, index in enumerate(triangulated):
        name = points[index].name
        left_out_residual = _leave_one_out_residual(job, source, target, up, is_inlier, row)
        points[index] = ControlPoint(name, bool(is_inlier[row]), float(residuals[row]), left_out_residual)
        if not is_inlier[row]:
            warnings.append(
                f"control point {name}: lies {residuals[row]:.2f} m from where the others put it, "
                "and is not used"
            )
    length, width, _ = np.linalg.svd(source[is_inlier] - source[is_inlier].mean(0), compute_uv=False)
    if width < options.min_control_aspect_ratio * length:
        warnings.append("the control points lie in a row, so the model may be rolled about it")
    model = model.transformed(similarity)
    return Georeferenced(model, frame, _gps_rms(job, model, frame), points, warnings)


def _leave_one_out_residual(
    job: Job, source: np.ndarray, target: np.ndarray, up: UpPrior, is_inlier: np.ndarray, row: int
) -> float | None:
    """Return one point's residual under the fit to the other inliers, or None if those are too few."""
    others = is_inlier & (np.arange(len(source)) != row)
    if others.sum() < MIN_NUM_POSITIONS:
        return None
    similarity = fit_similarity(source[others], target[others], up, job.options.georeference.similarity)
    return float(similarity_residuals(similarity, source, target)[row])


def _triangulate_control_points(
    job: Job, model: SparseModel, points: Sequence[GroundControlPoint], warnings: list[str]
) -> dict[int, np.ndarray]:
    """Return the model coordinates of the points whose marks agree, by index, and add to `warnings`."""
    image_of_name = {job.images[image].name: image for image in model.poses}
    triangulated = {}
    for index, point in enumerate(points):
        rows = [
            (0, image_of_name[mark.image_name], NO_KEYPOINT, np.add(mark.xy, 0.5))  # COLMAP's pixel origin
            for mark in point.marks
            if mark.image_name in image_of_name
        ]
        track = np.array(rows, OBSERVATION)
        if len(np.unique(track["image"])) < MIN_TRACK_LENGTH:
            continue
        try:
            is_inlier, errors_px = _find_inlier_marks(job, model, track)
        except _UnusableError as error:
            warnings.append(f"control point {point.name}: {error}")
            continue
        for image, error_px in zip(track["image"][~is_inlier], errors_px[~is_inlier], strict=True):
            warnings.append(
                f"control point {point.name}: its mark in {job.images[image].name} is "
                f"{error_px * job.pixel[image]:.0f} px from where the others put it, and is not used"
            )
        triangulated[index] = _triangulate_track(model, track[is_inlier])[0]
    return triangulated


def _triangulate_track(model: SparseModel, track: np.ndarray) -> np.ndarray:
    """Return the (1, 3) point of one track's observations."""
    return retriangulate(SparseModel(model.cameras, model.poses, np.zeros((1, 3)), track)).xyz


def _find_inlier_marks(job: Job, model: SparseModel, track: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the inlier mask and the errors in working pixels of one point's marks, by MSAC over pairs."""
    options = job.options.georeference
    threshold = options.max_mark_error_px

    def errors_px(rows: np.ndarray | list[int]) -> np.ndarray:
        xyz = _triangulate_track(model, track[rows])
        return reprojection_errors_px(job, SparseModel(model.cameras, model.poses, xyz, track))

    images = track["image"]
    pairs = [[a, b] for a, b in combinations(range(len(track)), 2) if images[a] != images[b]]
    trials = map(errors_px, pairs[:: len(pairs) // options.max_num_mark_pairs + 1])
    is_inlier = min(trials, key=lambda errors: np.minimum(errors, threshold).sum()) < threshold
    if is_inlier.sum() < MIN_TRACK_LENGTH:
        raise _UnusableError("its marks do not agree, so it is not used")
    refined_errors = errors_px(is_inlier)
    return is_inlier | (refined_errors < threshold), refined_errors
