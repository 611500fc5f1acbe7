"""The similarity that takes a model to surveyed positions, and the choice of the evidence that levels it.

pycolmap gives the first, robust estimate. Its closed form allows no weights, unknown heights, altitude
offsets or hint at up, so SciPy's least squares refines it with those.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pycolmap
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from anyview.errors import AnyviewError
from anyview.reconstruction.georeference.up import UpHint
from anyview.reconstruction.options import GeoreferenceOptions, UpOptions

MIN_NUM_POSITIONS = 3  # that determine a similarity
NO_FLIGHT = -1  # the flight of a control point
VERTICAL = np.array([0.0, 0, 1])
_NUM_SIMILARITY_PARAMETERS = 7
# Keeps an unknown that nothing determines, such as the height without any altitudes, where it started.
_DAMPING = 1e-4
_HELD_TILT_STD_RAD = 1e-4
# The distance of each position from its twin above it, as a share of the positions' spread.
_TWIN_DISTANCE_RATIO = 0.01


class UnusableError(AnyviewError):
    """Positions cannot georeference the model. The message becomes a warning."""


class Positions(NamedTuple):
    """Places that are known both in a model and in the east-north-up frame.

    Attributes:
        in_model: The (N, 3) projection centres or triangulated control points.
        surveyed: Their (N, 3) positions in metres. A height that is unknown is NaN.
        std: The (N, 3) standard deviations of those.
        flights: The (N,) number of each GPS fix's flight, from 0, and `NO_FLIGHT` for a control point.
    """

    in_model: np.ndarray
    surveyed: np.ndarray
    std: np.ndarray
    flights: np.ndarray

    def select(self, rows: np.ndarray) -> "Positions":
        return Positions(*(column[rows] for column in self))

    def joined(self, other: "Positions") -> "Positions":
        return Positions(*map(np.concatenate, zip(self, other, strict=True)))

    def free_offsets(self) -> np.ndarray:
        """Return the (F, 3) mask of the components in which each flight's fixes may be offset.

        Control points set the datum where there are any. Otherwise the flight with most altitudes does.
        """
        is_control, has_height = self.flights == NO_FLIGHT, np.isfinite(self.surveyed[:, 2])
        is_free = np.full((self.flights.max() + 1, 3), is_control.any())
        is_free[:, 2] = True
        if len(is_free) and not (is_control & has_height).any():
            is_free[np.bincount(self.flights[has_height], minlength=1).argmax(), 2] = False
        return is_free


class Similarity(NamedTuple):
    """A fitted similarity.

    Attributes:
        world_from_model: The transform.
        offsets: The (F, 3) metres by which each flight's fixes lie beyond its cameras.
        residuals: The (N, 3) metres from each surveyed position to the model's, less the offset.
        chi_square: The weighted sum of the squared residuals, that of a hint included.
        tilt_covariance: The 2x2 covariance in radians of a tilt about east and north, by the positions alone.
    """

    world_from_model: pycolmap.Sim3d
    offsets: np.ndarray
    residuals: np.ndarray
    chi_square: float
    tilt_covariance: np.ndarray

    @property
    def up(self) -> np.ndarray:
        """The world's up direction in the model."""
        return self.world_from_model.rotation.matrix()[2]


class Levelled(NamedTuple):
    """A similarity whose tilt comes from the strongest evidence.

    Attributes:
        similarity: The fit.
        hint: The hint that outweighed the positions, or None if they fix the tilt best themselves.
        held_axes: The (K, 3) horizontal axes about which that hint sets the tilt.
        tilt_std_deg: The standard deviation of the tilt about the worse axis.
    """

    similarity: Similarity
    hint: UpHint | None
    held_axes: np.ndarray
    tilt_std_deg: float


def spread(points: np.ndarray) -> float:
    """Return the median distance of (N, D) points from their median."""
    return float(np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1)))


def first_similarity(
    positions: Positions, up: np.ndarray, min_threshold: float, options: GeoreferenceOptions
) -> pycolmap.Sim3d:
    """Estimate the similarity by LO-RANSAC. A residual within `min_threshold` metres is no outlier."""
    heights = positions.surveyed[np.isfinite(positions.surveyed[:, 2]), 2]
    target = np.nan_to_num(positions.surveyed, nan=np.median(heights) if len(heights) else 0)
    # COLMAP refuses positions in a row, or in a plane through the origin. So each gets a twin above it, and
    # all are moved off the origin.
    twinned, shifts = [], []
    for points, direction in ((positions.in_model, up), (target, VERTICAL)):
        size = max(spread(points), float(np.linalg.norm(points.std(0))) * _TWIN_DISTANCE_RATIO, 1e-6)
        shifts.append(size * np.array([np.e, np.pi, 5]) - np.median(points, axis=0))
        twinned.append(np.vstack([points, points + _TWIN_DISTANCE_RATIO * size * direction]) + shifts[-1])
    threshold = max(min_threshold, options.wild_position_ratio * spread(target), 1e-6)
    ransac = pycolmap.RANSACOptions(max_error=threshold, min_num_trials=200, random_seed=0)
    found = pycolmap.estimate_sim3d_robust(*twinned, ransac)
    if found is None or not found["tgt_from_src"].scale > 0:
        raise UnusableError("the surveyed positions do not fit the model in any way, so they are not used")
    shifted = found["tgt_from_src"]
    return pycolmap.Sim3d(shifted.scale, shifted.rotation, shifted * shifts[0] - shifts[1])


def fit_similarity(
    positions: Positions,
    start: pycolmap.Sim3d,
    hint: UpHint | None = None,
    held_axes: np.ndarray | None = None,
    *,
    is_robust: bool = False,
) -> Similarity:
    """Refine a similarity and the flights' offsets by weighted least squares.

    Args:
        positions: What to fit.
        start: The similarity to start from.
        hint: A guess at up, which weighs by its standard deviation.
        held_axes: (K, 3) horizontal axes. If they are given, the hint is obeyed about them and ignored else.
        is_robust: Whether to use a soft L1 loss.
    """
    is_free = positions.free_offsets()
    placed = start * positions.in_model
    centroid = placed.mean(0)

    def offsets_of(update: np.ndarray) -> np.ndarray:
        offsets = np.zeros((len(is_free) + 1, 3))  # the last row is that of `NO_FLIGHT`
        offsets[:-1][is_free] = update[_NUM_SIMILARITY_PARAMETERS:]
        return offsets

    def residuals_m(update: np.ndarray) -> np.ndarray:
        """The update holds a rotation vector, a shift, the logarithm of a scale, and the free offsets."""
        moved = np.exp(update[6]) * Rotation.from_rotvec(update[:3]).apply(placed - centroid)
        return moved + centroid + update[3:6] + offsets_of(update)[positions.flights] - positions.surveyed

    def of_hint(update: np.ndarray) -> np.ndarray:
        if hint is None:
            return np.empty(0)
        up = Rotation.from_rotvec(update[:3]).apply(start.rotation * hint.direction)
        if held_axes is None:
            return (up - VERTICAL) / np.radians(hint.std_deg)
        return held_axes @ np.cross(up, VERTICAL) / _HELD_TILT_STD_RAD

    def standard_scores(update: np.ndarray) -> np.ndarray:
        of_positions = np.nan_to_num(residuals_m(update) / positions.std).ravel()
        return np.concatenate([of_positions, _DAMPING * update, of_hint(update)])

    num_unknowns = _NUM_SIMILARITY_PARAMETERS + is_free.sum()
    result = least_squares(standard_scores, np.zeros(num_unknowns), loss="soft_l1" if is_robust else "linear")
    rotation, scale = Rotation.from_rotvec(result.x[:3]), np.exp(result.x[6])
    translation = centroid + result.x[3:6] - scale * rotation.apply(centroid)
    update = pycolmap.Sim3d(scale, pycolmap.Rotation3d(rotation.as_quat()), translation)
    without_hint = np.linalg.pinv(result.jac[: placed.size + num_unknowns])
    return Similarity(
        update * start,
        offsets_of(result.x)[:-1],
        residuals_m(result.x),
        2 * result.cost,
        (without_hint @ without_hint.T)[:2, :2],
    )


def agrees_with(positions: Positions, start: pycolmap.Sim3d, hint: UpHint, options: UpOptions) -> bool:
    """Test whether the positions allow a hint's up direction, by the likelihood ratio."""
    free, hinted = fit_similarity(positions, start), fit_similarity(positions, start, hint)
    return hinted.chi_square - free.chi_square < options.max_chi_square


def level(
    positions: Positions, start: pycolmap.Sim3d, hints: Sequence[UpHint], options: UpOptions
) -> Levelled:
    """Fit the positions, and take the tilt about each horizontal axis from the strongest evidence.

    That is the positions themselves, or else the first hint that they do not contradict. Along one flight
    line, for instance, they fix the pitch and leave the roll to the hint.

    Raises:
        UnusableError: The positions leave the tilt open, and contradict every hint.
    """
    hint = next((hint for hint in hints if agrees_with(positions, start, hint, options)), None)
    start = fit_similarity(positions, start, hint).world_from_model
    # Fitted again from there, the rotation vector's first two components are tilts about east and north.
    variances, axes = np.linalg.eigh(fit_similarity(positions, start, hint).tilt_covariance)
    stds_deg = np.degrees(np.sqrt(np.abs(variances)))
    if hint is None and stds_deg.max() > options.max_unaided_tilt_std_deg:
        raise UnusableError(
            "the surveyed positions lie in a row and nothing else tells which way is up, so the model is not "
            "on the map; add a second flight line, or control points to the side"
        )
    if hint is None or stds_deg.max() <= hint.std_deg:
        return Levelled(fit_similarity(positions, start), None, np.empty((0, 3)), float(stds_deg.max()))
    held_axes = np.column_stack([axes.T, np.zeros(2)])[stds_deg > hint.std_deg]
    return Levelled(fit_similarity(positions, start, hint, held_axes), hint, held_axes, hint.std_deg)
