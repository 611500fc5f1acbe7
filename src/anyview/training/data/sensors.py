"""A photo as another sensor, or another hour, might show it. Shapes stay in place; brightness does not."""

import cv2
import numpy as np

_COLOUR_LEVELS = 32  # a channel, in the table from colour to material


def at_night(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What was brightest, as the sky is, goes dark; some dark spots, as windows are, light up and glow."""
    height, width = photo.shape[:2]
    day = _grey(photo)
    sky_level, window_level = np.quantile(day[::8, ::8], [rng.uniform(0.6, 1), rng.uniform(0, 0.2)]).tolist()
    sky = np.clip((cv2.blur(day, (3, 3)) - sky_level) * 12, 0, 1)
    is_lit = cv2.resize(rng.standard_normal((24, 24), np.float32), (width, height)) > rng.uniform(0, 1)
    lamps = np.clip((window_level - day) * 15, 0, 1) * is_lit
    night = day * (1 - rng.uniform(0.5, 1) * sky) * rng.uniform(0.4, 0.9)
    night += rng.uniform(0.2, 0.8) * lamps + rng.uniform(0, 0.5) * cv2.blur(lamps, (15, 15))
    return cv2.cvtColor(cv2.convertScaleAbs(night, alpha=255), cv2.COLOR_GRAY2RGB)


def other_sensor(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 3) uint8 -> the same, grey: thermal, MRI, a map, a relief or radar, roughly."""
    kinds = (_by_material, _tone_mapped, _negative, _edges, _relief)
    grey = kinds[rng.choice(len(kinds), p=[0.55, 0.17, 0.14, 0.07, 0.07])](photo, rng)
    low, high = np.quantile(grey[::4, ::4], [0.01, 0.99]).tolist()
    grey = np.clip(0.1 + 0.8 * (grey - low) / (high - low + 1e-6), 0, 1)
    if rng.random() < 0.2:  # radar's speckle
        grey *= np.exp(rng.uniform(0.1, 0.4) * cv2.blur(rng.standard_normal(grey.shape, np.float32), (2, 2)))
    if rng.random() < 0.4:
        grey = cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.5, 1.5))
    return cv2.cvtColor(cv2.convertScaleAbs(grey, alpha=255), cv2.COLOR_GRAY2RGB)


def _grey(photo: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) / np.float32(255)


def _negative(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return 1 - _grey(photo) ** np.float32(np.exp(rng.normal(0, 0.4)))


def _tone_mapped(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A tone curve that rises and falls."""
    knots = rng.integers(3, 6)
    curve = np.interp(np.arange(256), np.linspace(0, 255, knots), rng.permutation(knots) + rng.random(knots))
    return cv2.LUT(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), curve.astype(np.float32))


def _by_material(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Regions of one colour stand for one material, with its own level, and its texture's gain and sign."""
    smooth = cv2.medianBlur(photo, int(rng.choice([3, 5])))
    count, step = rng.integers(3, 9), 256 // _COLOUR_LEVELS
    materials = cv2.cvtColor(rng.choice(smooth.reshape(-1, 3), count)[None], cv2.COLOR_RGB2LAB)[0]
    colours = np.indices([_COLOUR_LEVELS] * 3, np.uint8).reshape(3, 1, -1).transpose(1, 2, 0) * step
    gaps = cv2.cvtColor(colours + step // 2, cv2.COLOR_RGB2LAB)[0, :, None] - materials.astype(np.float32)
    shares = (gaps**2 @ np.array([rng.uniform(0.1, 1), 3, 3], np.float32) + 30) ** -rng.uniform(1.5, 3)
    looks = np.column_stack([rng.random(count), rng.normal(rng.uniform(-1, 1), 0.6, count)])
    table = (shares @ looks / shares.sum(1, keepdims=True)).astype(np.float32)
    red, green, blue = cv2.split((smooth // step).astype(np.int16))
    cells = (red * _COLOUR_LEVELS + green) * _COLOUR_LEVELS + blue
    level, gain = cv2.split(cv2.GaussianBlur(table.take(cells, axis=0), (3, 3), 0))
    grey = _grey(photo)
    return level + gain * (grey - cv2.blur(grey, (15, 15)))


def _gradients(photo: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    grey = cv2.GaussianBlur(_grey(photo), (0, 0), rng.uniform(0.7, 1.5))
    return cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)


def _edges(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.choice([-1, 1]).item() * np.sqrt(cv2.magnitude(*_gradients(photo, rng))) + _grey(photo) / 2


def _relief(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Brightness as height, lit from one side."""
    (across, down), (x, y, z) = _gradients(photo, rng), rng.normal(size=3).tolist()
    return x * across + y * down + 0.5 * z * _grey(photo)
