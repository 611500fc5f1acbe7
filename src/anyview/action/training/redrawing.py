"""A clip's tracked joints, drawn as a plain figure before a virtual camera.

A warp of the image cannot show a pixel model the action from the side or from above, and this can. Its motion
cues are outlines, which a plain figure shares with a real person.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

_SUPERSAMPLING = 2
_DEPTH_SMOOTHING = 2.0  # frames; the pose network's depth jitters
_BACKGROUND_CELLS = 5
# Each of these is drawn evenly from its range.
_ELEVATION = (0, 70)  # degrees
_DISTANCE = (2, 5)  # metres
_IMAGE_SHARE_A_METRE = (0.36, 0.48)
_DEPTH_SCALE = (0.8, 1.2)
_GIRTH = (0.8, 1.3)
_MIN_DISTANCE_SHARE = 0.3  # so that no joint reaches the camera
_SHIRT, _TROUSERS, _SKIN = range(3)


class _Limb(NamedTuple):
    start: int  # a joint of `nn.action.landmarks`
    end: int
    colour: int
    radius: float  # metres


_LEFT_LIMBS = [
    _Limb(3, 11, _SHIRT, 0.08),
    _Limb(3, 5, _SHIRT, 0.05),
    _Limb(5, 7, _SKIN, 0.04),
    _Limb(7, 9, _SKIN, 0.035),
    _Limb(11, 13, _TROUSERS, 0.07),
    _Limb(13, 15, _TROUSERS, 0.05),
    _Limb(15, 17, _TROUSERS, 0.04),
]
_LIMBS = [
    *_LEFT_LIMBS,
    *(limb._replace(start=limb.start + 1, end=limb.end + 1) for limb in _LEFT_LIMBS),
    _Limb(1, 2, _SKIN, 0.08),
    _Limb(3, 4, _SHIRT, 0.06),
    _Limb(11, 12, _TROUSERS, 0.08),
]


def redrawn(joints: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Draw joints (T, 19, 3) as frames (T, size, size, 3), from a random camera and in random colours."""
    depth = gaussian_filter1d(joints[..., 2:], _DEPTH_SMOOTHING, axis=0) * rng.uniform(*_DEPTH_SCALE)
    joints = np.concatenate([joints[..., :2], depth], 2)
    camera = Rotation.from_euler("yx", [rng.uniform(0, 360), rng.uniform(*_ELEVATION)], degrees=True)
    seen, side = (joints - joints.mean((0, 1))) @ camera.as_matrix().T, _SUPERSAMPLING * size
    distances = (1 - seen[..., 2] / rng.uniform(*_DISTANCE)).clip(_MIN_DISTANCE_SHARE)
    scales = side * rng.uniform(*_IMAGE_SHARE_A_METRE) / distances  # pixels a metre, at each joint
    places = (seen[..., :2] * scales[..., None] * (1, -1) + side / 2).astype(int).tolist()
    cells = rng.integers(0, 128, (_BACKGROUND_CELLS, _BACKGROUND_CELLS, 3)) + rng.integers(0, 128)
    background = cv2.resize(cells.astype(np.uint8), (side, side), interpolation=cv2.INTER_CUBIC)
    colours, girth, frames = rng.integers(0, 256, (3, 3)).tolist(), rng.uniform(*_GIRTH), []
    for place, scale in zip(places, scales, strict=True):
        frame = background.copy()
        far_to_near = np.argsort([scale[limb.start] + scale[limb.end] for limb in _LIMBS])
        for start, end, colour, radius in (_LIMBS[index] for index in far_to_near):
            cv2.line(
                frame,
                place[start],
                place[end],
                colours[colour],
                max(1, int(2 * radius * girth * scale[start])),
            )
        frames.append(cv2.resize(frame, (size, size), interpolation=cv2.INTER_AREA))
    return np.stack(frames)
