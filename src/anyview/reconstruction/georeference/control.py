"""Adjusting a model to ground control points: their blunders, and the residuals that measure the result."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anyview.errors import AnyviewError
from anyview.reconstruction.georeference.adjustment import Adjusted, Survey, adjust_to_survey, with_free_lens
from anyview.reconstruction.georeference.contradictions import ListChecker, extent
from anyview.reconstruction.georeference.control_points import ControlList
from anyview.reconstruction.georeference.earth import LocalFrame, to_geodetic
from anyview.reconstruction.georeference.gps import GpsFit
from anyview.reconstruction.georeference.marks import MarkedPoints
from anyview.reconstruction.georeference.similarity import (
    MIN_NUM_POSITIONS,
    NO_FLIGHT,
    Levelled,
    Positions,
    UnusableError,
    level,
)
from anyview.reconstruction.georeference.up import UpHint, angle_deg, up_hints
from anyview.reconstruction.job import Job
from anyview.reconstruction.sparse import SparseModel

_MAX_BLUNDER_SHARE = 1 / 3  # of the points. With more, it is the list as a whole that is wrong.
_VERTICAL_NOISE_RATIO = 2  # a triangulated height is this much less precise than a position


class ControlFit(NamedTuple):
    """A model that was adjusted to control points. Rows are those of the `MarkedPoints`.

    Attributes:
        adjusted: The model in the east-north-up frame.
        levelled: The similarity that the adjustment started from.
        is_used: The (P,) mask of the points in the adjustment, which leaves out blunders and check points.
        residuals: The (P, 3) metres from each surveyed position to where its marks put it.
        left_out_residuals: The same, from adjustments without the point. NaN where there can be none.
        warnings: What was put right or left out.
    """

    adjusted: Adjusted
    levelled: Levelled
    is_used: np.ndarray
    residuals: np.ndarray
    left_out_residuals: np.ndarray
    warnings: list[str]


class _Trial(NamedTuple):
    """The fit without one point."""

    chi_square: float
    name: str
    is_used: np.ndarray
    misfits: np.ndarray


class ControlAdjuster:
    """Adjusts a model to a list's marked points, and to the GPS if there is any.

    Raises:
        UnusableError: Too few of the points are marked in this model.
    """

    def __init__(
        self,
        job: Job,
        model: SparseModel,
        control: ControlList,
        marked: MarkedPoints,
        frame: LocalFrame,
        gps: GpsFit | None,
    ) -> None:
        self._job, self._model, self._marked, self._gps = job, model, marked, gps
        self._targets = [control.targets[index] for index in marked.targets]
        self._is_used = np.array([not target.is_check for target in self._targets], bool)
        if not self._targets or not self._suffice(self._is_used):
            raise UnusableError(
                f"{self._is_used.sum()} control points are marked in two of the model's photos, "
                f"and it takes {1 if gps else MIN_NUM_POSITIONS}"
            )
        self._warnings: list[str] = []
        self._geodetic = to_geodetic(control.crs, np.array([target.position for target in self._targets]))
        self._accuracy = job.options.control_accuracy_m
        self._pixel_sizes = np.zeros(len(self._targets))  # in metres, once the scale is known
        up_options = job.options.georeference.up
        if gps is None:
            up = up_hints(model, job.images, up_options)[0]
        else:
            up = UpHint(gps.levelled.similarity.up, gps.levelled.tilt_std_deg, "GPS")
        self._checker = ListChecker(control, frame, gps, up, job.options)
        horizontal = self._positions()._replace(surveyed=self._positions().surveyed * (1, 1, np.nan))
        rough = gps.levelled.similarity if gps else self._checker.fit(horizontal.select(self._is_used))
        self._hints = up_hints(model, job.images, up_options, rough.world_from_model.scale)
        self._pixel_sizes = rough.world_from_model.scale * marked.pixel_sizes(job, model)

    def fit(self) -> ControlFit:
        """Put the list right, drop its blunders, adjust the model, and measure the result.

        Raises:
            AnyviewError: The list contradicts itself, the photos or their GPS.
        """
        self._correct_heights()
        if self._is_used.sum() >= MIN_NUM_POSITIONS:
            self._checker.refuse_mirrored(self._positions().select(self._is_used))
            self._drop_gross_blunders()
        self._checker.refuse_if_against_gps(
            self._level(self._is_used, self._is_used.sum() < MIN_NUM_POSITIONS)
        )
        adjusted = self._adjust_until_consistent()
        residuals = self._residuals(adjusted)
        for row, target in enumerate(self._targets):
            if not (self._is_used[row] or target.is_check):
                self._warnings.append(
                    f"control point {target.name}: lies {np.sqrt(np.nansum(residuals[row] ** 2)):.2f} m from "
                    "where the others put it, and is not used"
                )
        left_out = self._cross_validate(residuals)
        self._warn_if_unconfirmed(left_out)
        return ControlFit(
            adjusted, self._level(self._is_used), self._is_used, residuals, left_out, self._warnings
        )

    def _warn_if_unconfirmed(self, left_out: np.ndarray) -> None:
        """A block that bends easily takes up a wrong height, and then only the left-out residuals show it."""
        misfits = self._misfits(np.nan_to_num(left_out), self._positions().std)
        rows = np.flatnonzero(
            self._is_used & (misfits > self._job.options.georeference.control.max_left_out_misfit)
        )
        if len(rows):
            self._warnings.append(
                f"the model bends by up to {np.nanmax(np.abs(left_out[rows])):.2f} m to fit "
                f"{', '.join(self._targets[row].name for row in rows)}; the photos cannot tell whether that "
                "corrects it or one of these is wrong, so check them, or add a point"
            )

    def _suffice(self, is_used: np.ndarray) -> bool:
        return self._gps is not None or is_used.sum() >= MIN_NUM_POSITIONS

    def _positions(self) -> Positions:
        """Every marked point. Its standard deviation is the survey's and that of its marks together."""
        of_marks = self._job.options.georeference.control.mark_std_px * self._pixel_sizes
        std = np.hypot(self._accuracy, np.outer(of_marks, (1, 1, _VERTICAL_NOISE_RATIO)))
        surveyed = self._checker.frame.enu_from_geodetic(self._geodetic)
        return Positions(self._marked.xyz, surveyed, std, np.full(len(std), NO_FLIGHT))

    def _level(self, is_used: np.ndarray, with_gps: bool = True) -> Levelled:
        positions = self._positions().select(is_used)
        start = (
            self._gps.levelled.similarity if self._gps else self._checker.fit(positions)
        ).world_from_model
        if self._gps and with_gps:
            positions = positions.joined(self._gps.correlated)
        return level(positions, start, self._hints, self._job.options.georeference.up)

    def _adjust(self, is_used: np.ndarray) -> Adjusted:
        positions = self._positions().select(is_used)
        positions = positions._replace(std=np.full(positions.std.shape, self._accuracy))
        marks = self._marked.marks[is_used[self._marked.marks["point"]]]
        marks["point"] = (is_used.cumsum() - 1)[marks["point"]]
        survey = Survey(positions, np.empty(0, int), marks)
        if self._gps:
            survey = Survey(positions.joined(self._gps.positions), self._gps.images, marks)
        return adjust_to_survey(self._job, self._model, survey, self._level(is_used))

    def _residuals(self, adjusted: Adjusted) -> np.ndarray:
        return self._marked.triangulated(adjusted.model) - self._positions().surveyed

    def _correct_heights(self) -> None:
        path, is_zero = self._checker.control.path, self._geodetic[:, 2] == 0
        has_altitudes = self._gps is not None and np.isfinite(self._gps.positions.surveyed[:, 2]).any()
        if is_zero.any() and (has_altitudes or (np.abs(self._geodetic[self._is_used, 2]) > 0).any()):
            self._geodetic[is_zero, 2] = np.nan
            levelled, size = self._level(self._is_used), extent(self._positions())
            is_unknown = is_zero & self._checker.unknown_zeros(levelled, self._marked.xyz, size)
            self._geodetic[is_zero & ~is_unknown, 2] = 0
            if is_unknown.any():
                names = ", ".join(self._targets[row].name for row in np.flatnonzero(is_unknown))
                self._warnings.append(
                    f"{path}: the height of 0 of {names} cannot be true, and counts as unknown"
                )
        factor = self._checker.height_factor(self._positions().select(self._is_used))
        if factor != 1:
            self._geodetic[:, 2] *= factor
            self._warnings.append(
                f"{path}: gives heights in metres on a map in feet, as the photos' GPS shows, and was read "
                "that way; the results' heights are in feet"
            )

    def _drop_blunders(self, misfits_of: Callable[[np.ndarray], np.ndarray]) -> bool:
        """Leave out points one by one while that lets the others fit, and return whether they then do.

        `misfits_of` fits the points of a mask, and gives each one's residual as a share of what is allowed.

        Raises:
            AnyviewError: The others fit about as well without either of two points.
        """
        options = self._job.options.georeference.control
        min_num_used = max(MIN_NUM_POSITIONS, (1 - _MAX_BLUNDER_SHARE) * self._is_used.sum())
        is_used, misfits = self._is_used, misfits_of(self._is_used)
        while misfits.max() > 1 and is_used.sum() - 1 >= min_num_used:
            trials = []
            for row in np.flatnonzero(is_used)[np.argsort(-misfits)[: options.num_suspects]]:
                others = is_used & (np.arange(len(is_used)) != row)
                left = misfits_of(others)
                chi_square = ((options.max_residual_stds * left) ** 2).sum() + self._tilt_score(others) ** 2
                trials.append(_Trial(chi_square, self._targets[row].name, others, left))
            best, second, *_ = sorted(trials, key=lambda trial: trial.chi_square)
            if (
                second.misfits.max() <= 1
                and second.chi_square < best.chi_square + options.blunder_min_chi_square_gap
            ):
                raise AnyviewError(
                    f"{self._checker.control.path}: one of its points is wrong, but the photos cannot tell "
                    f"whether it is {best.name} or {second.name}; check their heights, or add a point"
                )
            is_used, misfits = best.is_used, best.misfits
        if misfits.max() <= 1:
            self._is_used = is_used
        return bool(misfits.max() <= 1)

    def _tilt_score(self, is_used: np.ndarray) -> float:
        """Return the standard deviations by which these points tilt the model against the other evidence.

        A wrong height at one corner fits as well as one at the opposite corner, but for this tilt.
        """
        up, other = self._checker.fit(self._positions().select(is_used)).up, self._checker.up
        return float(angle_deg(up, other.direction) / other.std_deg)

    def _misfits(self, residuals: np.ndarray, std: np.ndarray, floor: np.ndarray | float = 0) -> np.ndarray:
        allowed = np.maximum(self._job.options.georeference.control.max_residual_stds * std, floor)
        return np.nanmax(np.abs(residuals) / allowed, axis=1)

    def _drop_gross_blunders(self) -> None:
        """Drop what no bend of the model explains, since the adjustment would tear the model to fit it."""
        options, positions = self._job.options.georeference.control, self._positions()
        ratios = (
            options.max_horizontal_bend_ratio,
            options.max_horizontal_bend_ratio,
            options.max_vertical_bend_ratio,
        )
        bend = extent(positions.select(self._is_used)) * np.array(ratios)

        def misfits_of(is_used: np.ndarray) -> np.ndarray:
            return self._misfits(
                self._checker.fit(positions.select(is_used)).residuals, positions.std[is_used], bend
            )

        if not self._drop_blunders(misfits_of):
            raise self._disagreement(self._checker.fit(positions.select(self._is_used)).residuals)

    def _disagreement(self, residuals: np.ndarray) -> AnyviewError:
        return AnyviewError(
            f"{self._checker.control.path}: its points disagree with the photos by up to "
            f"{np.nanmax(np.abs(residuals)):.2f} m, and leaving out a third of them does not help; "
            "check their coordinates, units and marks, or say with --gcp-accuracy how rough they are"
        )

    def _adjust_until_consistent(self) -> Adjusted:
        """Adjust. If the points disagree, blame a calibration, then single points, then their accuracy."""
        adjustments: dict[tuple[bytes, bool], Adjusted] = {}

        def adjusted(is_used: np.ndarray) -> Adjusted:
            key = is_used.tobytes(), self._job.options.intrinsics is None
            if key not in adjustments:
                adjustments[key] = self._adjust(is_used)
            return adjustments[key]

        def misfits_of(is_used: np.ndarray) -> np.ndarray:
            return self._misfits(self._residuals(adjusted(is_used)), self._positions().std)[is_used]

        if not self._is_used.any() or misfits_of(self._is_used).max() <= 1:
            return adjusted(self._is_used)
        if self._job.options.intrinsics is not None:
            calibrated = self._job, self._model
            self._job, self._model = with_free_lens(*calibrated)
            if misfits_of(self._is_used).max() <= 1:
                self._warnings.append("the control points contradict --intrinsics, so the lens was refined")
                return adjusted(self._is_used)
            self._job, self._model = calibrated
        if self._drop_blunders(misfits_of):
            return adjusted(self._is_used)
        residuals = self._level(self._is_used).similarity.residuals[: self._is_used.sum()]
        if misfits_of(self._is_used).max() > self._job.options.georeference.control.max_reweighted_misfit:
            raise self._disagreement(residuals)
        self._accuracy = max(self._accuracy, float(np.sqrt(np.nanmean(residuals**2))))
        self._warnings.append(
            f"the control points agree with the photos only to {self._accuracy:.2f} m, "
            "and were weighed by that"
        )
        return self._adjust(self._is_used)

    def _cross_validate(self, residuals: np.ndarray) -> np.ndarray:
        """Adjust again without each point or, if there are many, without each of a few groups of them."""
        left_out = np.where(self._is_used[:, None], np.nan, residuals)
        rows, num_folds = np.flatnonzero(self._is_used), self._job.options.georeference.control.max_num_folds
        for fold in (rows[first::num_folds] for first in range(min(num_folds, len(rows)))):
            others = self._is_used.copy()
            others[fold] = False
            # Without any control point, the GPS alone would set the datum.
            if others.any() and self._suffice(others):
                try:
                    left_out[fold] = self._residuals(self._adjust(others))[fold]
                except UnusableError:
                    continue
        return left_out
