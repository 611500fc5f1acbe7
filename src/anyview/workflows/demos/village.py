"""A made-up village, as a height map and its colours. Places are metres east and north of its middle."""

from typing import NamedTuple

import cv2
import numpy as np

TEXEL = 0.07  # metres
_SIDE = 1700  # texels
_SUN = np.array([-0.45, -0.35, 0.82])  # east, north and up
# East, north, length, width and heading in degrees.
_HOUSES = [
    (-20, 11, 13, 8, 5),
    (-1, 13, 10, 8, 100),
    (19, 16, 15, 8, 20),
    (-13, -13, 11, 7, 8),
    (11, -10, 12, 9, 12),
]
_ROOF_COLOURS = [(178, 84, 60), (112, 116, 126), (190, 112, 72), (150, 70, 58), (132, 104, 90)]
_GROUND_HEIGHT = 1.2  # metres, on average
_EAVES_HEIGHT = 3.2  # metres
_ROOF_SLOPE = 0.6
_TREE_TRIES = 60
_SHADOW_REACH = 7  # metres


class Village(NamedTuple):
    heights: np.ndarray  # (side, side) float32 metres, with north at the top
    colours: np.ndarray  # (side, side, 3) float32, from 0 to 255


def texel_of(east: np.ndarray, north: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns and rows of these places, as `cv2.remap` takes them."""
    return (east / TEXEL + _SIDE / 2).astype(np.float32), (_SIDE / 2 - north / TEXEL).astype(np.float32)


def _noise(rng: np.random.Generator, *wavelengths: float) -> np.ndarray:
    """Return smooth noise of about unit strength, with detail at each wavelength in metres."""
    cells = (round(_SIDE * TEXEL / wavelength) + 2 for wavelength in wavelengths)
    layers = [
        cv2.resize(rng.standard_normal((n, n), np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC)
        for n in cells
    ]
    return np.sum(layers, axis=0) / len(layers) ** 0.5


def _lit(heights: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Shade the slopes, and cast shadows."""
    southward, eastward = np.gradient(cv2.GaussianBlur(heights, (0, 0), 1), TEXEL)
    facing = (_SUN[2] - _SUN[0] * eastward + _SUN[1] * southward) / np.sqrt(1 + eastward**2 + southward**2)
    is_shaded = np.zeros(heights.shape, bool)
    for rise in np.arange(0.3, _SHADOW_REACH, 0.2):
        columns, rows = np.rint(rise * _SUN[:2] / _SUN[2] / TEXEL).astype(int)
        is_shaded |= np.roll(heights, (rows, -columns), (0, 1)) > heights + rise
    sunlight = facing.clip(0) * cv2.GaussianBlur((~is_shaded).astype(np.float32), (0, 0), 2)
    return (colours * (0.55 + 0.6 * sunlight[..., None])).clip(0, 255).astype(np.float32)


def make_village() -> Village:
    """Lay out meadows, a field, a road, houses and trees. The result is the same every time."""
    rng, steps = np.random.default_rng(0), (np.arange(_SIDE, dtype=np.float32) - _SIDE / 2) * TEXEL
    east, north = np.meshgrid(steps, -steps)
    heights = _GROUND_HEIGHT + 0.3 * _noise(rng, 35)
    dryness = (0.4 + 0.25 * _noise(rng, 14, 4, 1.2)).clip(0, 1)[..., None]
    colours = (1 - dryness) * np.array([84, 124, 58]) + dryness * np.array([158, 158, 88])

    from_road = north - 0.15 * east - 2 * np.sin(east / 17)
    is_field = from_road < -21
    colours[is_field] = np.outer(1 + 0.07 * np.sin(5 * from_road[is_field]), (150, 122, 88))
    colours[np.abs(from_road) < 3] = 168, 158, 134
    colours[np.abs(from_road) < 2.4] = 118, 118, 122
    colours[(np.abs(from_road) < 0.1) & (east % 5 < 2)] = 225, 225, 215

    is_taken = is_field | (np.abs(from_road) < 6)
    for (x, y, length, width, heading), colour in zip(_HOUSES, _ROOF_COLOURS, strict=True):
        local = (east - x + 1j * (north - y)) * np.exp(-1j * np.radians(heading))
        from_eaves, from_gable = width / 2 - np.abs(local.imag), length / 2 - np.abs(local.real)
        inside = np.minimum(from_eaves, from_gable)
        colours[inside > -1.2] = 186, 180, 168
        heights[inside > 0] = _GROUND_HEIGHT + _EAVES_HEIGHT + _ROOF_SLOPE * from_eaves[inside > 0]
        colours[inside > 0.15] = colour
        is_taken |= inside > -4

    leaves = _noise(rng, 0.9, 0.45)
    for row, column in rng.integers(60, _SIDE - 60, (_TREE_TRIES, 2)):
        if not is_taken[row, column]:
            near = np.s_[row - 60 : row + 60, column - 60 : column + 60]
            distance = np.hypot(east[near] - east[row, column], north[near] - north[row, column])
            crown = np.sqrt((rng.uniform(1.8, 3.2) ** 2 - (distance + 0.15 * leaves[near]) ** 2).clip(0))
            top = np.where(crown > 0, _GROUND_HEIGHT + 1.4 * crown + 0.08 * leaves[near], 0)
            heights[near] = np.maximum(heights[near], top)
            colours[near][crown > 0] = rng.normal((62, 104, 52), 6)

    colours *= 1 + 0.075 * _noise(rng, 1.1, 0.5, 0.22)[..., None]
    return Village(heights.astype(np.float32), _lit(heights, colours))
