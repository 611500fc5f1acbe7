"""Which way is up in a model, and the similarity that takes it to surveyed positions."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pycolmap
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from anyview.reconstruction.pixel_frames import colmap_from_shown
from anyview.reconstruction.sparse import SparseModel
from anyview.viewgraph.store.features import ImageRecord

_ROLL, _PITCH, _GIMBAL = 0.05, 0.5, 0.05  # radians by which a camera is off level, or off its gimbal's angle
_TRIALS = 200
_OUTLIER = 5.0  # times the median residual


def estimate_up_direction(model: SparseModel, entries: Sequence[ImageRecord]) -> np.ndarray:
    """People keep the horizon level, and look about level unless a gimbal says otherwise."""
    rows, wanted = [], []
    for photo, pose in model.poses.items():
        axes, exif = pose.rotation.matrix(), entries[photo].exif
        right, down = colmap_from_shown(entries[photo])[:2, :2].T @ axes[:2]
        pitch, spread = (0, _PITCH) if np.isnan(exif.pitch) else (np.radians(exif.pitch), _GIMBAL)
        rows += [right / _ROLL, down / spread, axes[2] / spread]
        wanted += [0, -np.cos(pitch) / spread, np.sin(pitch) / spread]
    system = np.array(rows)
    up = np.linalg.lstsq(system, np.array(wanted), rcond=None)[0]
    # Cameras at every heading that look one way look at the ground.
    level, ways = np.linalg.eigh(system[::3].T @ system[::3] * _ROLL**2 / len(model.poses))
    forward = np.mean([pose.rotation.matrix()[2] for pose in model.poses.values()], axis=0)
    if abs(forward @ ways[:, 0]) > 0.9 and (level[1] > 0.05 or np.linalg.norm(up) < 0.3):
        up = -np.sign(forward @ ways[:, 0]) * ways[:, 0]
    return up / np.linalg.norm(up)


class Fitted(NamedTuple):
    world_from_model: pycolmap.Sim3d
    residuals: np.ndarray  # (N,) metres
    is_used: np.ndarray


def residuals_of(fit: pycolmap.Sim3d, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.nan_to_num(fit * source - target), axis=1)


def fit_similarity(
    source: np.ndarray, target: np.ndarray, up: np.ndarray, up_weight: float
) -> pycolmap.Sim3d:
    """Least squares. A target's height may be NaN. A tilt of one radian from `up` costs `up_weight` metres,
    which settles the roll about points in a row."""
    heights = target[:, 2][np.isfinite(target[:, 2])]
    filled = np.nan_to_num(target, nan=heights.mean() if len(heights) else 0)
    here, there = source - source.mean(0), filled - filled.mean(0)
    scale = np.linalg.norm(there).clip(1e-9) / np.linalg.norm(here).clip(1e-9)
    start = Rotation.align_vectors(
        np.vstack([there, [0, 0, up_weight]]), np.vstack([scale * here, up_weight * up])
    )[0]

    def parts(values: np.ndarray) -> tuple[float, Rotation, np.ndarray]:
        return (
            scale * np.exp(values[6]),
            Rotation.from_rotvec(values[:3]) * start,
            filled.mean(0) + values[3:6],
        )

    def misses(values: np.ndarray) -> np.ndarray:
        size, rotation, middle = parts(values)
        off = np.nan_to_num(size * rotation.apply(here) + middle - target).ravel()
        return np.concatenate([off, up_weight * (rotation.apply(up) - (0, 0, 1))])

    size, rotation, middle = parts(least_squares(misses, np.zeros(7), max_nfev=30).x)
    return pycolmap.Sim3d(
        size, pycolmap.Rotation3d(rotation.as_quat()), middle - size * rotation.apply(source.mean(0))
    )


def fit_robustly(
    source: np.ndarray, target: np.ndarray, up: np.ndarray, up_weight: float, noise: float
) -> Fitted:
    """By the least median of residuals, and then on all that agree. Those within `noise` metres always do."""
    count = len(source)
    is_used = np.ones(count, bool)
    if count > 3:
        rng, majority = np.random.default_rng(0), max(4 if count > 4 else 3, count // 2 + 1)
        triples = (
            combinations(range(count), 3)
            if count < 12
            else (rng.choice(count, 3, replace=False) for _ in range(_TRIALS))
        )
        fits = (fit_similarity(source[list(three)], target[list(three)], up, up_weight) for three in triples)
        best = min(
            (residuals_of(fit, source, target) for fit in fits),
            key=lambda misses: np.sort(misses)[majority - 1],
        )
        is_used = best <= max(noise, _OUTLIER * np.sort(best)[majority - 1])
    for _ in range(2):
        misses = residuals_of(fit_similarity(source[is_used], target[is_used], up, up_weight), source, target)
        is_used = misses <= max(noise, _OUTLIER * np.median(misses[is_used]))
    fit = fit_similarity(source[is_used], target[is_used], up, up_weight)
    return Fitted(fit, residuals_of(fit, source, target), is_used)
