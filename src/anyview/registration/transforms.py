"""The global transforms, and their robust fit to matched points."""

from typing import Literal, get_args

import numpy as np

Transform = Literal["auto", "translation", "rigid", "similarity", "affine", "homography", "elastic"]
GLOBAL = get_args(Transform)[1:-1]  # simplest first
_UNIT = np.eye(9).reshape(9, 3, 3)
_TURN, _ZOOM = _UNIT[3] - _UNIT[1], _UNIT[0] + _UNIT[4]
# Each kind's small changes: exp of any sum of its generators is of that kind.
GENERATORS = {
    "translation": _UNIT[[2, 5]],
    "rigid": np.array([_UNIT[2], _UNIT[5], _TURN]),
    "similarity": np.array([_UNIT[2], _UNIT[5], _TURN, _ZOOM]),
    "affine": _UNIT[:6],
    "homography": _UNIT[:8],
}
_MIRROR = np.diag([-1.0, 1, 1])
_CAUCHY = 2.5  # times the median miss


def apply(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(..., 2). NaN past the plane's horizon, where a homography would give a mirrored ghost."""
    there = points @ matrix[:, :2].T + matrix[:, 2]
    return there[..., :2] / np.where(there[..., 2:] > 0, there[..., 2:], np.nan)


def scaling(step: float, left: float = 0, top: float = 0) -> np.ndarray:
    """From the pixels of a window that was shrunk by `step` to those of the whole picture."""
    return np.array([[step, 0, left + (step - 1) / 2], [0, step, top + (step - 1) / 2], [0, 0, 1]])


def corners(size: tuple[int, ...]) -> np.ndarray:
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size - 0.5


def zoom_at(matrix: np.ndarray, point: np.ndarray) -> float:
    return float(np.sqrt(abs(np.linalg.det(matrix) / (matrix[2] @ (*point, 1)) ** 3)))


def _least_squares(kind: str, source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    middle0, middle1 = np.average(source, 0, weights), np.average(target, 0, weights)
    unit = max(float(source.std(0).sum()), 1e-9)
    here, there, matrix, roots = (source - middle0) / unit, (target - middle1) / unit, np.eye(3), weights**0.5
    if kind in ("rigid", "similarity"):
        z0, z1 = here @ (1, 1j), there @ (1, 1j)
        factor = (weights * z1 * z0.conj()).sum() / max((weights * abs(z0) ** 2).sum(), 1e-12) or 1
        factor = factor / abs(factor) if kind == "rigid" else factor
        matrix[:2, :2] = [[factor.real, -factor.imag], [factor.imag, factor.real]]
    elif kind == "affine":
        matrix[:2, :2] = np.linalg.lstsq(here * roots[:, None], there * roots[:, None])[0].T
    elif kind == "homography":
        rows = np.zeros((len(here), 2, 8))
        rows[:, 0, :3] = rows[:, 1, 3:6] = np.c_[here, np.ones(len(here))]
        rows[..., 6:] = -there[..., None] * here[:, None]
        system, wanted = (rows * roots[:, None, None]).reshape(-1, 8), (there * roots[:, None]).ravel()
        matrix = np.append(np.linalg.lstsq(system, wanted)[0], 1).reshape(3, 3)
    out, into = (np.array([[unit, 0, x], [0, unit, y], [0, 0, 1]]) for x, y in (middle1, middle0))
    return out @ matrix @ np.linalg.inv(into)


def misses(matrix: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.linalg.norm(apply(matrix, source) - target, axis=1), nan=1e9)


def fit(kind: str, source: np.ndarray, target: np.ndarray, mirrored: bool) -> np.ndarray:
    """For points that have been verified, so that most are right. All but a translation may hold a mirror."""
    flip = _MIRROR if mirrored and kind != "translation" else np.eye(3)
    weights, flipped = np.ones(len(source)), apply(flip, source)
    for _ in range(6):
        matrix = _least_squares(kind, flipped, target, weights)
        off = misses(matrix, flipped, target)
        weights = 1 / (1 + (off / (_CAUCHY * np.median(off) + 1e-6)) ** 2)
    return matrix @ flip
