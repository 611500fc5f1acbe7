"""Drawing Kinect's 20 joints as a shaded figure, with its depth, from any camera.

The world has y up, and the figure starts out facing +z. A camera is orthographic: x runs right, y down and
z away from it. Its unit is half the frame's side.
"""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

SIZE = 48  # pixels
FRAMES = 16
HALF_SIDE = 1.1  # metres
_FINE_SIZE = 2 * SIZE
_SKIN, _SHIRT, _TROUSERS, _HAIR = range(4)
_HEAD, _LEFT_SHOULDER, _RIGHT_SHOULDER, _BACK_OF_HEAD = 3, 4, 8, 20
_HAIR_OFFSET = 0.04  # metres behind the head's centre
# Each bone's two joints, its radius in metres, and its material.
_BONES = [
    (0, 1, 0.13, _TROUSERS),
    (1, 2, 0.13, _SHIRT),
    (_HEAD, _HEAD, 0.11, _SKIN),
    (_BACK_OF_HEAD, _BACK_OF_HEAD, 0.11, _HAIR),
    (4, 8, 0.07, _SHIRT),
    *((arm + 0, arm + 1, 0.055, _SHIRT) for arm in (4, 8)),
    *((arm + 1, arm + 3, 0.048, _SKIN) for arm in (4, 8)),
    *((leg + 0, leg + 1, 0.08, _TROUSERS) for leg in (12, 16)),
    *((leg + 1, leg + 2, 0.06, _TROUSERS) for leg in (12, 16)),
    *((leg + 2, leg + 3, 0.045, _SKIN) for leg in (12, 16)),
]
_USUAL_BONE_LENGTH = 0.5  # metres, which spheres a radius apart must fill
_MAX_TRAVEL = 0.4  # metres from the middle of the frame


def camera_to_world(azimuth: float, elevation: float) -> np.ndarray:
    """Return the rotation of a camera that stands so many degrees round from the front, and above."""
    return Rotation.from_euler("xy", [180 - elevation, azimuth], degrees=True).as_matrix()


def draw(joints: np.ndarray, rotation: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Film joints (T, 20, 3), in metres, under a random light and in random clothes.

    Returns (FRAMES, SIZE, SIZE, 3) uint8. Its channels are the grey image, the share of each pixel that the
    figure covers, and that share times (depth + 1) / 2.
    """
    joints = joints[np.linspace(0, len(joints) - 1, FRAMES).round().astype(int)]
    # Without hair, a figure would look the same from behind as from the front.
    backwards = np.cross([0, 1, 0], joints[:, _LEFT_SHOULDER] - joints[:, _RIGHT_SHOULDER])
    backwards /= np.linalg.norm(backwards, axis=1, keepdims=True) + 1e-9
    joints = np.concatenate([joints, (joints[:, _HEAD] + _HAIR_OFFSET * backwards)[:, None]], 1)
    # As a crop of a tracked person would, the frame follows a figure that travels far.
    path = (joints[:, :1] - joints[:, :1].mean(0)) * [1, 0, 1]
    joints = joints - path * (1 - _MAX_TRAVEL / max(_MAX_TRAVEL, np.linalg.norm(path, axis=2).max()))
    middle = (joints.min((0, 1)) + joints.max((0, 1))) / 2
    joints = (joints - middle) @ rotation * (_FINE_SIZE / 2 / HALF_SIDE)
    albedos = rng.uniform([0.85, 0.55, 0.55, 0.35], [1, 1, 1, 0.5])
    light = np.array([*rng.uniform(-0.7, 0.7, 2), -1])
    light /= np.linalg.norm(light)

    # A bone is a row of spheres. The z-buffer holds depth in its high byte, and shade in its low one.
    nothing = 1 << 16
    nearest = np.full(FRAMES * _FINE_SIZE**2, nothing)
    for start, end, metres, material in _BONES:
        radius = metres * _FINE_SIZE / 2 / HALF_SIDE
        reach = np.arange(-int(radius), int(radius) + 1)
        offsets = np.array([(x, y) for x in reach for y in reach if x * x + y * y <= radius**2])
        normals = np.column_stack([offsets, -np.sqrt(radius**2 - (offsets**2).sum(1))]) / radius
        shades = (255 * albedos[material] * (0.45 + 0.55 * np.maximum(normals @ light, 0))).astype(int)
        shares = np.linspace(0, 1, 1 if start == end else round(_USUAL_BONE_LENGTH / metres) + 1)[:, None]
        centres = joints[:, start, None] * (1 - shares) + joints[:, end, None] * shares
        x, y = (
            np.floor(centres[..., axis, None] + _FINE_SIZE / 2).astype(int) + offsets[:, axis]
            for axis in (0, 1)
        )
        depths = (
            (255 * ((centres[..., 2:] + radius * normals[:, 2]) / _FINE_SIZE + 0.5)).clip(0, 255).astype(int)
        )
        is_inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < _FINE_SIZE)
        pixels = (np.arange(FRAMES)[:, None, None] * _FINE_SIZE + y) * _FINE_SIZE + x
        np.minimum.at(nearest, pixels[is_inside], (depths << 8 | shades)[is_inside])

    nearest = nearest.reshape(FRAMES, _FINE_SIZE, _FINE_SIZE)
    is_figure = nearest < nothing
    room = cv2.resize(rng.uniform(0, 70, (5, 5)), (_FINE_SIZE, _FINE_SIZE)).astype(np.uint8)
    channels = np.where(is_figure, nearest & 255, room), 255 * is_figure, is_figure * (nearest >> 8)
    fine = np.stack([channel.astype(np.uint8) for channel in channels], 3).reshape(-1, _FINE_SIZE, 3)
    return cv2.resize(fine, (SIZE, FRAMES * SIZE), interpolation=cv2.INTER_AREA).reshape(
        FRAMES, SIZE, SIZE, 3
    )
