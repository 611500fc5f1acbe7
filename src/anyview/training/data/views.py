"""Random views of a photo, with the map from each view's pixels back to the photo."""

from typing import NamedTuple

import cv2
import numpy as np

from anyview.training.data.sensors import at_night, other_sensor

SIDE = 416
_NIGHT_SHARE = 0.12
_SENSOR_SHARE = 0.33
_PLAIN_SHARE = 0.15
_MAX_TILT = 3.8  # ratio of the greatest to the least stretch


class TrainingView(NamedTuple):
    grey: np.ndarray  # (SIDE, SIDE) float32
    source: np.ndarray  # (SIDE, SIDE, 2): where in the photo each pixel came from
    visible: np.ndarray  # (SIDE, SIDE) bool: pixels that show the photo


def view_pair(photo: np.ndarray, rng: np.random.Generator) -> tuple[TrainingView, TrainingView]:
    """Two views of one part of an (H, W, 3) uint8 photo, differing in viewpoint and in light."""
    height, width = photo.shape[:2]
    centre = rng.uniform(0.35, 0.65, 2) * (width, height)
    zoom = rng.uniform(0.75, 1.15)
    log_tilt, axis, share = rng.uniform(0, np.log(_MAX_TILT)), rng.uniform(0, np.pi), rng.uniform(0, 0.4)
    harshness, depth_share, kind = rng.choice([0.3, 0.6, 1.0], p=[0.45, 0.35, 0.2]), 0.7, rng.random()
    later = photo
    if kind < _SENSOR_SHARE:  # two sensors mostly look from one place
        later, log_tilt, harshness, depth_share = other_sensor(photo, rng), 0.35 * log_tilt, 0.4, 0.15
    elif kind < _SENSOR_SHARE + _NIGHT_SHARE:
        later = at_night(photo, rng)
    elif kind > 1 - _PLAIN_SHARE:
        photo = later = _plain(photo, rng)
    near = _linear_map(rng, zoom, share * log_tilt, axis + np.pi / 2)
    far = _linear_map(rng, zoom * np.exp(rng.uniform(-0.6, 0.2)), (1 - share) * log_tilt, axis)
    return (
        _render(photo, centre, near, harshness / 2, rng, with_depth=False),
        _render(later, centre, far, harshness, rng, with_depth=rng.random() < depth_share),
    )


def _plain(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Like a room: strong edges stay, and the texture between them fades towards the noise."""
    flat = cv2.medianBlur(cv2.medianBlur(photo, 5), 5)
    texture, contrast = rng.uniform(0.1, 0.5), rng.uniform(0.3, 0.9)
    return cv2.addWeighted(photo, contrast * texture, flat, contrast * (1 - texture), 128 * (1 - contrast))


def rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def _linear_map(rng: np.random.Generator, zoom: float, log_tilt: float, axis: float) -> np.ndarray:
    """From view to photo: a foreshortening along `axis`, then any rotation."""
    stretch = np.diag([np.exp(0.75 * log_tilt), np.exp(-0.25 * log_tilt)]) / zoom
    return rotation(axis) @ stretch @ rotation(rng.uniform(0, 2 * np.pi))


def _smooth_noise(rng: np.random.Generator, cells: int, side: int = SIDE) -> np.ndarray:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def _depth(rng: np.random.Generator) -> np.ndarray:
    """Parallax in pixels: rolling ground, creases, and slabs that stand out and hide what is behind."""
    parallax = rng.uniform(0, 9) * np.abs(_smooth_noise(rng, 7)) + rng.uniform(0, 2) * _smooth_noise(rng, 20)
    slabs = np.zeros((SIDE, SIDE), np.float32)
    for _ in range(rng.integers(2, 12)):
        box = cv2.boxPoints(
            (tuple(rng.uniform(0, SIDE, 2)), tuple(rng.uniform(15, 200, 2)), rng.uniform(0, 90))
        )
        cv2.fillConvexPoly(slabs, box.astype(np.int32), rng.normal(0, 14))
    return parallax + slabs


def _render(
    photo: np.ndarray,
    centre: np.ndarray,
    linear: np.ndarray,
    harshness: float,
    rng: np.random.Generator,
    *,
    with_depth: bool,
) -> TrainingView:
    axis = np.arange(SIDE, dtype=np.float32) - SIDE / 2
    x, y = axis[None, :], axis[:, None]
    perspective_x, perspective_y = (rng.uniform(-0.35, 0.35, 2) / SIDE).tolist()
    distance = 1 + perspective_x * x + perspective_y * y
    x, y = x / distance, y / distance
    if with_depth:
        x = x + _depth(rng)
    rows = np.column_stack([linear, centre]).tolist()
    source = cv2.merge([a * x + b * y + c for a, b, c in rows])

    mix = rng.dirichlet(np.array([3.0, 6.0, 1.5]) / (3 * harshness))
    grey: np.ndarray = cv2.transform(photo, mix[None]).astype(np.float32) / 255
    grey = cv2.remap(antialias(grey, linear), source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    visible = cv2.inRange(source, (2, 2), (photo.shape[1] - 3, photo.shape[0] - 3)) > 0
    if rng.random() < 0.5:
        # Other content in place of the streaks that a picture's border leaves.
        grey = np.where(visible, grey, cv2.resize(photo[::-1, :, 1], (SIDE, SIDE)) / np.float32(255))
    return TrainingView(relight(grey, harshness, rng), source, visible)


def antialias(grey: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """Blur along the directions that the view will squeeze, as a lens would."""
    directions, stretch, _ = np.linalg.svd(linear)
    variance = np.maximum(0.2 * (stretch**2 - 1), 0.08)
    reach = min(int(2 * variance.max() ** 0.5 + 1), 4)
    offsets = np.stack(np.meshgrid(*[np.arange(-reach, reach + 1)] * 2), axis=-1) @ directions
    kernel = np.exp(-0.5 * (offsets**2 / variance).sum(-1))
    return cv2.filter2D(grey, -1, (kernel / kernel.sum()).astype(np.float32))


def relight(grey: np.ndarray, harshness: float, rng: np.random.Generator) -> np.ndarray:
    """Another tone curve, uneven light, cast shadows, defocus, noise and compression."""
    knots = np.linspace(0, 1, 7)
    tones = knots ** np.exp(rng.normal(0, 0.6 * harshness)) + rng.normal(0, 0.12 * harshness**2, 7)
    curve = np.interp(np.linspace(0, 1, 256), knots, np.abs(tones)).astype(np.float32)
    grey = cv2.LUT(cv2.convertScaleAbs(grey, alpha=255), curve)
    light = 0.4 * harshness * _smooth_noise(rng, int(rng.integers(3, 14)), len(grey))
    if rng.random() < 0.5 * harshness:
        edge = _smooth_noise(rng, int(rng.integers(4, 16)), len(grey)) * rng.uniform(2, 15)
        light -= rng.uniform(0.2, 1.0) * np.clip(edge, 0, 1)
    grey = grey * np.exp(light)
    if rng.random() < 0.3:
        grey = cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.4, 0.8 + 1.2 * harshness))
    grey += rng.uniform(0, 0.06 * harshness) * (rng.random(grey.shape, np.float32) - 0.5)
    eight_bit = cv2.convertScaleAbs(np.maximum(grey, 0), alpha=255)
    if rng.random() < 0.5:
        _, jpeg = cv2.imencode(".jpg", eight_bit, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 95))])
        eight_bit = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    return eight_bit.astype(np.float32) / 255
