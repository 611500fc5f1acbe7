"""Lists of control points that cannot be meant as they are written: put right, or refused by their cause.

A list is put right only where the photos' GPS or the model leaves no doubt, and a warning then says so.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyproj

from anyview.errors import AnyviewError
from anyview.reconstruction.georeference.control_points import ControlList
from anyview.reconstruction.georeference.earth import (
    LocalFrame,
    metres_per_height_unit,
    to_geodetic,
    utm_crs_at,
)
from anyview.reconstruction.georeference.gps import GpsFit, robust_stds
from anyview.reconstruction.georeference.similarity import (
    MIN_NUM_POSITIONS,
    Levelled,
    Positions,
    Similarity,
    first_similarity,
    fit_similarity,
    spread,
)
from anyview.reconstruction.georeference.up import UpHint, angle_deg
from anyview.reconstruction.options import MappingOptions

_METRES_PER_FOOT = 0.3048
_SWAPPED = [1, 0, 2]
_TIE_BREAKING_STD_DEG = 30  # of a hint that only decides the roll about points in a row
_UPSIDE_DOWN_DEG = 110
_MAX_STDS = 5
_IF_GPS_IS_WRONG = "if it is the GPS that is wrong, say by how much with --gps-accuracy"


def check_against_fixes(
    control: ControlList, fixes: Mapping[str, tuple[float, float]], options: MappingOptions
) -> ControlList:
    """Compare a list with the longitude and latitude of the photos that it marks, before any are matched.

    Returns:
        The list, with east and north exchanged if only that brings it to the photos.

    Raises:
        AnyviewError: The points lie elsewhere, or are too few to do without GPS.
    """
    marked = [
        (target.position, fixes[mark.image_name])
        for target in control.targets
        for mark in target.marks
        if mark.image_name in fixes
    ]
    num_fitted = sum(not target.is_check for target in control.targets)
    if len(fixes) < MIN_NUM_POSITIONS and num_fitted < MIN_NUM_POSITIONS:
        raise AnyviewError(
            f"{control.path}: photos without GPS need {MIN_NUM_POSITIONS} marked points that are no check "
            f"points, and it has {num_fitted}"
        )
    if not marked:
        return control
    positions, photos = (np.array(column) for column in zip(*marked, strict=True))
    limit = options.georeference.control.max_distance_to_photos_m + _MAX_STDS * (options.gps_accuracy_m or 0)

    def distance(crs: pyproj.CRS, read_as: np.ndarray) -> float:
        distances = pyproj.Geod(ellps="WGS84").inv(*to_geodetic(crs, read_as)[:, :2].T, *photos.T)[2]
        return float(np.median(np.nan_to_num(distances, nan=np.inf)))

    as_written = distance(control.crs, positions)
    if as_written < limit:
        return control
    if distance(control.crs, positions[:, _SWAPPED]) < limit:
        swapped = [one._replace(position=tuple(np.take(one.position, _SWAPPED))) for one in control.targets]
        warning = f"{control.path}: gives north before east, as the photos' GPS shows, and was read that way"
        return control._replace(targets=swapped, warnings=[*control.warnings, warning])
    zone = utm_crs_at(*np.median(photos, axis=0))
    cause = "check its first line, and the order and the unit of its coordinates"
    if distance(control.crs, positions * _METRES_PER_FOOT) < limit:
        cause = "they are in feet, and its first line names a map in metres"
    elif distance(control.crs, positions / _METRES_PER_FOOT) < limit:
        cause = "they are in metres, and its first line names a map in feet"
    elif min(distance(zone, positions), distance(zone, positions[:, _SWAPPED])) < limit:
        cause = f"its first line names the wrong zone, since they would fit in {zone.name} ({zone})"
    raise AnyviewError(
        f"{control.path}: its points lie {as_written / 1000:,.0f} km from the photos' GPS; {cause}"
    )


def extent(positions: Positions) -> float:
    """Return the greatest horizontal distance in metres of a position from the middle, wild ones apart."""
    horizontal = positions.surveyed[:, :2]
    greatest = np.linalg.norm(horizontal - np.median(horizontal, axis=0), axis=1).max()
    return float(min(greatest, 3 * spread(horizontal)))


class ListChecker(NamedTuple):
    """Compares the triangulated points of a list with their surveyed positions, and with the GPS.

    Attributes:
        control: The list.
        frame: The model's east-north-up frame.
        gps: Where the GPS alone puts the model, if it does.
        up: The best guess at up that does not rest on the list.
        options: The thresholds.
    """

    control: ControlList
    frame: LocalFrame
    gps: GpsFit | None
    up: UpHint
    options: MappingOptions

    def fit(self, positions: Positions) -> Similarity:
        """Fit three or more control points by themselves."""
        start = first_similarity(positions, self.up.direction, 0, self.options.georeference)
        return fit_similarity(positions, start, self.up._replace(std_deg=_TIE_BREAKING_STD_DEG))

    def _rms(self, positions: Positions) -> float:
        return float(np.sqrt(np.nansum(self.fit(positions).residuals ** 2, axis=1).mean()))

    def _fits_much_better(self, other: Positions, positions: Positions) -> bool:
        options, rms = self.options.georeference.control, self._rms(positions)
        is_bad = rms > max(options.max_horizontal_bend_ratio * extent(positions), 3 * positions.std.max())
        return is_bad and self._rms(other) < options.other_reading_max_ratio * rms

    def refuse_mirrored(self, positions: Positions) -> None:
        """Refuse points that fit only as a mirror image. Those in one plane fit it upside down."""
        mirrored = positions._replace(surveyed=positions.surveyed[:, _SWAPPED])
        is_upside_down = angle_deg(self.fit(positions).up, self.up.direction) > _UPSIDE_DOWN_DEG
        if self._fits_much_better(mirrored, positions) or (
            is_upside_down and not self._fits_much_better(positions, mirrored)
        ):
            raise AnyviewError(
                f"{self.control.path}: its points fit the photos only mirrored or upside down, so their "
                "order is swapped; each line must give east or longitude first, and north or latitude second"
            )

    def unknown_zeros(self, without_zeros: Levelled, in_model: np.ndarray, size: float) -> np.ndarray:
        """Tell which (N, 3) points with a height of 0 lie elsewhere, by a fit that did without those heights.

        OpenDroneMap's manual asks for 0 where a height is unknown. `size` is the extent of the list.
        """
        heights = self.frame.geodetic_from_enu(without_zeros.similarity.world_from_model * in_model)[:, 2]
        ratio = self.options.georeference.control.max_horizontal_bend_ratio
        return np.abs(heights) > max(0.5, (3 * np.radians(without_zeros.tilt_std_deg) + ratio) * size)

    def height_factor(self, positions: Positions) -> float:
        """Return 1, or the factor that puts right heights which are in metres on a map in feet.

        Raises:
            AnyviewError: The heights seem to be in another unit than the map's, but that is not certain.
        """
        options, crs = self.options.georeference.control, self.control.crs
        positions = positions.select(np.isfinite(positions.surveyed[:, 2]))
        if not len(positions.surveyed):
            return 1
        is_in_feet = metres_per_height_unit(crs) != 1
        factor = 1 / metres_per_height_unit(crs) if is_in_feet else _METRES_PER_FOOT
        geodetic = self.frame.geodetic_from_enu(positions.surveyed)
        other = positions._replace(surveyed=self.frame.enu_from_geodetic(geodetic * (1, 1, factor)))
        is_doubtful = len(geodetic) > MIN_NUM_POSITIONS and self._fits_much_better(other, positions)

        states_unit = len(crs.axis_info) > 2
        if self.gps and not states_unit and np.isfinite(self.gps.positions.surveyed[:, 2]).any():
            by_gps = (self.gps.levelled.similarity.world_from_model * positions.in_model)[:, 2]
            offset, other_offset = (abs(np.median(one.surveyed[:, 2] - by_gps)) for one in (positions, other))
            if other_offset < options.other_reading_max_ratio * offset:
                if is_in_feet and (is_doubtful or offset > options.max_altitude_offset_m):
                    return factor
                limit = (
                    options.doubtful_offset_in_feet_map_m
                    if is_in_feet
                    else options.doubtful_offset_in_metre_map_m
                )
                is_doubtful |= offset > limit
        if is_doubtful:
            stated, seen = ("feet", "metres") if is_in_feet else ("metres", "feet")
            raise AnyviewError(
                f"{self.control.path}: its heights seem to be in {seen}, and its map is in {stated}; convert "
                "them, or state their unit in the first line, by +vunits= or a vertical system's EPSG code"
            )
        return 1

    def refuse_if_against_gps(self, by_control: Levelled) -> None:
        """Refuse points that shift, tilt, scale or turn the cameras further than their GPS allows."""
        if self.gps is None:
            return
        options, path = self.options.georeference.control, self.control.path
        by_gps, centres = self.gps.levelled, self.gps.positions.in_model
        moves = (by_control.similarity.world_from_model * centres - self.gps.positions.surveyed)[:, :2]
        shift = np.median(moves, axis=0)
        noise = _MAX_STDS * max(
            robust_stds(by_gps.similarity.residuals)[0], self.gps.positions.std[:, 0].max()
        )
        if np.linalg.norm(shift) > options.max_gps_shift_m + noise:
            raise AnyviewError(
                f"{path}: its points put the cameras {np.linalg.norm(shift):.0f} m from their GPS; check the "
                f"datum in its first line, and the order of east and north; {_IF_GPS_IS_WRONG}"
            )
        tilt = angle_deg(by_control.similarity.up, by_gps.similarity.up)
        tilt_std = np.hypot(by_gps.tilt_std_deg, by_control.tilt_std_deg)
        if tilt > max(options.max_gps_tilt_deg, _MAX_STDS * tilt_std):
            raise AnyviewError(
                f"{path}: its heights tilt the ground by {tilt:.0f}° against the photos' GPS; check them and "
                f"their unit, and write NaN for one that is unknown; {_IF_GPS_IS_WRONG}"
            )
        distortion = np.median(np.linalg.norm(moves - shift, axis=1))
        if distortion > noise + options.max_gps_distortion_ratio * spread(self.gps.positions.surveyed[:, :2]):
            raise AnyviewError(
                f"{path}: its points scale or turn the model so that the cameras lie {distortion:.0f} m from "
                f"their GPS; check the points' unit and that no two are confused; {_IF_GPS_IS_WRONG}"
            )
