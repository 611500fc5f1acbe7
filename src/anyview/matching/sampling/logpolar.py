"""Log-polar patches, in which rotating and enlarging about the centre are shifts.

`anyview.nn.GIFT` samples the same patches in torch, and tests check that the two agree.
"""

import numpy as np

from anyview.matching.sampling.pyramid import Pyramid, frame_scale
from anyview.weights.patch_layout import (
    ANGLES,
    BARE_RINGS,
    BARE_SCALE,
    INNER_RADIUS,
    LEVEL_PIXEL_PER_RADIUS,
    RING_STEP,
    RINGS,
)

_RADII = (INNER_RADIUS * np.exp(RING_STEP * np.arange(BARE_RINGS))).astype(np.float32)
_BEARINGS = np.arange(ANGLES) * (2 * np.pi / ANGLES)
_CIRCLE = np.array([np.cos(_BEARINGS), -np.sin(_BEARINGS), np.ones(ANGLES)], np.float32)


def log_polar_patches(pyramid: Pyramid, points: np.ndarray, frames: np.ndarray | None) -> np.ndarray:
    """(N, 2) pixels and (N, 2, 2) matrices from patch units to pixels -> (N, rings, ANGLES).

    Angles run anticlockwise on screen from the +x axis. Points without frames get more rings.
    """
    radii = _RADII[: BARE_RINGS if frames is None else RINGS]
    if frames is None:
        frames = np.broadcast_to(BARE_SCALE * np.eye(2, dtype=np.float32), (len(points), 2, 2))
    affines = np.empty((2, 3, len(points), len(radii)), np.float32)  # each ring is read as a patch
    affines[:, :2] = frames.transpose(1, 2, 0)[..., None] * radii
    affines[:, 2] = points.T[..., None]
    levels = pyramid.at_scales((frame_scale(frames)[:, None] * radii * LEVEL_PIXEL_PER_RADIUS).ravel())
    return levels.read(affines.reshape(2, 3, -1), _CIRCLE).reshape(len(points), len(radii), ANGLES)
