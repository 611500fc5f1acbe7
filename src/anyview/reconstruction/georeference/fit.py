"""Georeferencing a model: its frame on the earth, and its adjustment to GPS and ground control points."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anyview.errors import AnyviewError
from anyview.reconstruction.georeference.adjustment import Adjusted, Survey, adjust_to_survey
from anyview.reconstruction.georeference.control import ControlAdjuster, ControlFit
from anyview.reconstruction.georeference.control_points import ControlList
from anyview.reconstruction.georeference.earth import LocalFrame, to_geodetic, utm_crs_at
from anyview.reconstruction.georeference.gps import (
    GpsFit,
    fit_gps,
    geodetic_fixes,
    images_with_fixes,
    robust_stds,
)
from anyview.reconstruction.georeference.marks import MarkedPoints, triangulate_marks
from anyview.reconstruction.georeference.similarity import MIN_NUM_POSITIONS, Levelled, UnusableError
from anyview.reconstruction.georeference.up import AIMED_ASIDE, OVER_A_SLOPE
from anyview.reconstruction.job import Job
from anyview.reconstruction.result import Accuracy, ControlPoint
from anyview.reconstruction.sfm.bundle import retriangulate, subsample_points
from anyview.reconstruction.sparse import SparseModel

_ORIGIN_DECIMALS = 6  # of a degree, which is about 10 cm

_ASSUMED_OF_ONE_LINE = {
    OVER_A_SLOPE: "the ground was assumed to slope; if the camera looked to the side, the model is tilted",
    AIMED_ASIDE: "the camera was assumed to look to the side; if the ground is steep, the model is tilted",
}


class Georeferenced(NamedTuple):
    """A model after georeferencing.

    Attributes:
        model: The model in `frame`, or as it was if it could not be georeferenced.
        frame: Its east-north-up frame, or None if it could not be georeferenced.
        gps_rms: The root mean square distance in metres between the cameras and the fixes that are believed.
        accuracy: The horizontal and vertical errors apart.
        control_points: The residuals of every control point that was given.
        warnings: What was put right, and the fixes, marks and points that were not used.
    """

    model: SparseModel
    frame: LocalFrame | None
    gps_rms: float | None
    accuracy: Accuracy | None
    control_points: list[ControlPoint]
    warnings: list[str]


def georeference_model(
    job: Job, model: SparseModel, control: ControlList | None, earlier: LocalFrame | None
) -> Georeferenced:
    """Move a model into a local east-north-up frame, and adjust it to its GPS and control points.

    Args:
        job: The images' records and the options.
        model: The model, in any frame.
        control: The user's ground control points.
        earlier: The frame of a run that this one extends, whose origin is kept.

    Raises:
        AnyviewError: The control points contradict one another, the photos or their GPS.
    """
    images = images_with_fixes(job.images, model)
    points = (
        [ControlPoint(one.name, False, None, None, one.is_check) for one in control.targets]
        if control
        else []
    )
    if not len(model.xyz) or (control is None and len(images) < MIN_NUM_POSITIONS):
        return Georeferenced(model, None, None, None, points, [])
    frame = _choose_frame(job, geodetic_fixes(job.images, images), control, earlier)
    sample = subsample_points(model, job.options.georeference.num_points_per_image)
    gps, control_fit, warnings = None, None, []
    if len(images) >= MIN_NUM_POSITIONS:
        try:
            gps = fit_gps(job, model, images, frame)
            warnings += gps.warnings
        except UnusableError as error:
            warnings.append(str(error))
    if gps is not None:
        gps, adjusted = _adjust_to_gps(job, sample, gps, warnings)
        levelled = gps.levelled
    if control is not None:
        marked, mark_warnings = triangulate_marks(job, model, control.targets)
        if marked.outlier_ratio > job.options.georeference.control.max_outlier_mark_ratio:
            raise AnyviewError(
                f"{control.path}: {marked.outlier_ratio:.0%} of its marks disagree with the others; "
                "they must be x and then y, in the photos at their full size and as they are stored"
            )
        warnings += mark_warnings
        try:
            control_fit = ControlAdjuster(job, sample, control, marked, frame, gps).fit()
        except UnusableError as error:
            warnings.append(str(error))
        else:
            adjusted, levelled = control_fit.adjusted, control_fit.levelled
            points = _with_residuals(points, marked, control_fit, frame)
            warnings += control_fit.warnings
    if gps is None and control_fit is None:
        return Georeferenced(model, None, None, None, points, warnings)

    model = model.transformed(levelled.similarity.world_from_model)
    model = retriangulate(replace(model, cameras=adjusted.model.cameras, poses=adjusted.model.poses))
    gps_residuals = np.empty((0, 3)) if gps is None else _gps_residuals(gps, adjusted)
    gps_rms = _rms(gps_residuals)
    if gps is not None and any(point.used for point in points):  # the offset from the datum is of interest
        gps_rms = _rms(gps_residuals - adjusted.offsets[gps.positions.flights])
    accuracy = _accuracy(gps_residuals, control_fit, levelled, points, marked if control_fit else None)
    if accuracy.gps_vertical is None and accuracy.control_vertical is None:
        warnings.append(
            "neither GPS nor a control point gives a height, so only differences of height are true"
        )
    if assumption := _ASSUMED_OF_ONE_LINE.get(accuracy.levelled_by):
        warnings.append(
            f"there is only one flight line, so {assumption}. Add a second line, or a control point away "
            "from the line"
        )
    return Georeferenced(model, frame, gps_rms, accuracy, points, warnings)


def _choose_frame(
    job: Job, fixes: np.ndarray, control: ControlList | None, earlier: LocalFrame | None
) -> LocalFrame:
    """Put the origin at the most central position, and the map in the list's CRS or else the UTM zone."""
    geodetic = fixes
    if control is not None:
        geodetic = to_geodetic(control.crs, np.array([target.position for target in control.targets]))
    horizontal = geodetic[:, :2]
    longitude, latitude = horizontal[np.abs(horizontal - np.median(horizontal, axis=0)).sum(1).argmin()]
    heights = np.concatenate([fixes[:, 2], geodetic[:, 2]])
    heights = heights[np.abs(heights) > 0]  # neither NaN nor the 0 that some write for it
    origin = (
        round(float(longitude), _ORIGIN_DECIMALS),
        round(float(latitude), _ORIGIN_DECIMALS),
        float(round(np.median(heights))) if len(heights) else 0.0,
    )
    if earlier is not None:
        shift = np.abs(np.subtract(earlier.origin, origin)[:2]).max()
        if shift < job.options.georeference.max_origin_shift_deg:
            origin = earlier.origin
    return LocalFrame(
        origin, control.crs if control and control.crs.is_projected else utm_crs_at(*origin[:2])
    )


def _adjust_to_gps(job: Job, model: SparseModel, gps: GpsFit, warnings: list[str]) -> tuple[GpsFit, Adjusted]:
    """Adjust to the fixes alone. If they prove rougher than stated, weigh them anew and add to `warnings`."""
    adjusted = adjust_to_survey(job, model, Survey(gps.positions, gps.images), gps.levelled)
    stated = np.median(gps.positions.std, axis=0)
    if (
        robust_stds(_gps_residuals(gps, adjusted))
        <= job.options.georeference.gps.max_stated_std_ratio * stated
    ).all():
        return gps, adjusted
    found = robust_stds(gps.levelled.similarity.residuals)
    warnings.append(
        f"the GPS fixes are stated to be within {stated[0]:.2f} m, but agree with the photos only to "
        f"{found.max():.2f} m, and were weighed by that"
    )
    gps = gps._replace(positions=gps.positions._replace(std=np.maximum(gps.positions.std, found)))
    return gps, adjust_to_survey(job, model, Survey(gps.positions, gps.images), gps.levelled)


def _gps_residuals(gps: GpsFit, adjusted: Adjusted) -> np.ndarray:
    """Return the (N, 3) metres from each fix, less its flight's offset, to its camera."""
    offsets = adjusted.offsets[gps.positions.flights]
    return adjusted.model.centres(gps.images) + offsets - gps.positions.surveyed


def _rms(residuals: np.ndarray) -> float | None:
    """Return the root mean square length of (N, D) residuals, of those that are known at all."""
    residuals = residuals[np.isfinite(residuals).any(1)]
    return float(np.sqrt(np.nansum(residuals**2, axis=1).mean())) if len(residuals) else None


def _with_residuals(
    points: list[ControlPoint], marked: MarkedPoints, fit: ControlFit, frame: LocalFrame
) -> list[ControlPoint]:
    points, positions = list(points), frame.map_from_enu(marked.triangulated(fit.adjusted.model))
    for row, index in enumerate(marked.targets):
        residual = fit.residuals[row : row + 1]
        points[index] = replace(
            points[index],
            used=bool(fit.is_used[row]),
            residual=_rms(residual),
            left_out_residual=_rms(fit.left_out_residuals[row : row + 1]),
            horizontal_residual=_rms(residual[:, :2]),
            vertical_residual=float(residual[0, 2]) if np.isfinite(residual[0, 2]) else None,
            position=tuple(positions[row].tolist()),
        )
    return points


def _accuracy(
    gps_residuals: np.ndarray,
    fit: ControlFit | None,
    levelled: Levelled,
    points: list[ControlPoint],
    marked: MarkedPoints | None,
) -> Accuracy:
    residuals = {"gps": gps_residuals}
    if fit is not None and marked is not None:
        is_check = np.array([points[index].is_check for index in marked.targets])
        residuals["control"] = fit.residuals[fit.is_used]
        residuals["left_out"] = fit.left_out_residuals[fit.is_used]
        residuals["check"] = fit.residuals[is_check]
    errors = {}
    for kind, values in residuals.items():
        errors[f"{kind}_horizontal"], errors[f"{kind}_vertical"] = _rms(values[:, :2]), _rms(values[:, 2:])
    positions = "the control points" if fit is not None and fit.is_used.any() else "GPS"
    return Accuracy(levelled.hint.source if levelled.hint else positions, levelled.tilt_std_deg, **errors)
