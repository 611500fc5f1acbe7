"""Estimating a model's up direction, and the similarity that takes the model to surveyed positions."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pycolmap
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from anyview.reconstruction.options import SimilarityOptions, UpDirectionOptions
from anyview.reconstruction.pixel_frames import colmap_from_shown
from anyview.reconstruction.sparse import SparseModel
from anyview.viewgraph.store.features import ImageRecord

MIN_NUM_POSITIONS = 3  # that determine a similarity


class UpPrior(NamedTuple):
    """A model's estimated up direction, which settles the roll about positions that are collinear.

    Attributes:
        direction: The (3,) unit vector in the model.
        weight: The residual in metres that costs as much as a tilt of one radian.
    """

    direction: np.ndarray
    weight: float


class RobustSimilarity(NamedTuple):
    """A similarity, with each position's (N,) residual in metres and whether the fit used it."""

    world_from_model: pycolmap.Sim3d
    residuals: np.ndarray
    is_inlier: np.ndarray


def estimate_up_direction(
    model: SparseModel,
    records: Sequence[ImageRecord],
    options: UpDirectionOptions = UpDirectionOptions(),  # noqa: B008 (frozen)
) -> np.ndarray:
    """Estimate the (3,) unit vector that points up in a model, by weighted linear least squares.

    People keep the horizon level, and look about level unless a gimbal's recorded pitch says otherwise. Each
    image therefore says what the up vector's component along each of its three axes should be.
    """
    weighted_axes, weighted_components = [], []
    for image, pose in model.poses.items():
        axes, record = pose.rotation.matrix(), records[image]
        right, down = colmap_from_shown(record)[:2, :2].T @ axes[:2]  # of the image as it is shown
        if np.isnan(record.exif.pitch):
            pitch, pitch_std = 0.0, options.pitch_std_rad
        else:
            pitch, pitch_std = np.radians(record.exif.pitch), options.gimbal_pitch_std_rad
        weighted_axes += [right / options.roll_std_rad, down / pitch_std, axes[2] / pitch_std]
        weighted_components += [0, -np.cos(pitch) / pitch_std, np.sin(pitch) / pitch_std]
    system = np.array(weighted_axes)
    up = np.linalg.lstsq(system, np.array(weighted_components), rcond=None)[0]

    # Cameras that all look one way, whatever their heading, look at the ground.
    right_axes = system[::3]
    spreads, directions = np.linalg.eigh(
        right_axes.T @ right_axes * options.roll_std_rad**2 / len(model.poses)
    )
    normal = directions[:, 0]
    mean_forward = np.mean([pose.rotation.matrix()[2] for pose in model.poses.values()], axis=0)
    if abs(mean_forward @ normal) > options.nadir_min_cosine and (
        spreads[1] > options.nadir_min_heading_spread or np.linalg.norm(up) < options.nadir_max_up_length
    ):
        up = -np.sign(mean_forward @ normal) * normal
    return up / np.linalg.norm(up)


def similarity_residuals(similarity: pycolmap.Sim3d, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the (N,) distances from the transformed source to the target, ignoring unknown heights."""
    return np.linalg.norm(np.nan_to_num(similarity * source - target), axis=1)


def fit_similarity(
    source: np.ndarray, target: np.ndarray, up: UpPrior, options: SimilarityOptions
) -> pycolmap.Sim3d:
    """Fit a similarity from (N, 3) model points to (N, 3) east-north-up positions, by least squares.

    Umeyama's closed form allows neither a height that is NaN nor a prior. So Kabsch's rotation and the ratio
    of the spreads only start a nonlinear fit.
    """
    heights = target[:, 2][np.isfinite(target[:, 2])]
    filled_target = np.nan_to_num(target, nan=heights.mean() if len(heights) else 0)
    source_centroid, target_centroid = source.mean(0), filled_target.mean(0)
    centred_source, centred_target = source - source_centroid, filled_target - target_centroid
    initial_scale = np.linalg.norm(centred_target).clip(1e-9) / np.linalg.norm(centred_source).clip(1e-9)
    initial_rotation = Rotation.align_vectors(
        np.vstack([centred_target, [0, 0, up.weight]]),
        np.vstack([initial_scale * centred_source, up.weight * up.direction]),
    )[0]

    def apply_update(update: np.ndarray) -> tuple[float, Rotation, np.ndarray]:
        """The update holds a rotation vector, a shift of the centroid, and the logarithm of a scale."""
        rotation = Rotation.from_rotvec(update[:3]) * initial_rotation
        return initial_scale * np.exp(update[6]), rotation, target_centroid + update[3:6]

    def residuals(update: np.ndarray) -> np.ndarray:
        scale, rotation, centroid = apply_update(update)
        of_positions = np.nan_to_num(scale * rotation.apply(centred_source) + centroid - target)
        of_tilt = up.weight * (rotation.apply(up.direction) - (0, 0, 1))
        return np.concatenate([of_positions.ravel(), of_tilt])

    result = least_squares(residuals, np.zeros(7), max_nfev=options.max_num_evaluations)
    scale, rotation, centroid = apply_update(result.x)
    translation = centroid - scale * rotation.apply(source_centroid)
    return pycolmap.Sim3d(scale, pycolmap.Rotation3d(rotation.as_quat()), translation)


def fit_similarity_robustly(
    source: np.ndarray, target: np.ndarray, up: UpPrior, min_threshold: float, options: SimilarityOptions
) -> RobustSimilarity:
    """Fit a similarity by least median of squares (LMedS), and then by least squares on its inliers.

    A position whose residual is within `min_threshold` metres is always an inlier.
    """

    def fit(rows: np.ndarray | list[int]) -> tuple[pycolmap.Sim3d, np.ndarray]:
        similarity = fit_similarity(source[rows], target[rows], up, options)
        return similarity, similarity_residuals(similarity, source, target)

    def threshold(median_residual: float) -> float:
        return max(min_threshold, options.max_median_residual_ratio * median_residual)

    count = len(source)
    is_inlier = np.ones(count, bool)
    if count > MIN_NUM_POSITIONS:
        # A sample fits itself, so the median is taken beyond it, if that leaves room for an outlier.
        median_rank = max(min(MIN_NUM_POSITIONS, count - 2), count // 2)
        trials = (fit(sample)[1] for sample in _minimal_samples(count, options))
        residuals = min(trials, key=lambda trial: np.sort(trial)[median_rank])
        is_inlier = residuals <= threshold(np.sort(residuals)[median_rank])
    for _ in range(options.num_refinements):
        _, residuals = fit(is_inlier)
        is_inlier = residuals <= threshold(float(np.median(residuals[is_inlier])))
    return RobustSimilarity(*fit(is_inlier), is_inlier)


def _minimal_samples(count: int, options: SimilarityOptions) -> Iterable[list[int]]:
    if count < options.min_num_positions_for_sampling:
        return map(list, combinations(range(count), MIN_NUM_POSITIONS))
    rng = np.random.default_rng(0)
    return (rng.choice(count, MIN_NUM_POSITIONS, replace=False).tolist() for _ in range(options.num_trials))
