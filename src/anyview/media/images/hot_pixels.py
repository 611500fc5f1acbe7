"""Pictures of the night sky, whose sensor's hot pixels outshine the stars and do not move with them."""

import cv2
import numpy as np

_CELL = 32  # pixels, over which the sky is even
_BRIGHT = 5.0  # standard deviations
_MOST_BRIGHT, _MOST_DARK = 0.2, 0.001  # shares of a star field that lie so far above and below its sky
_SPILL = 0.12  # of a star's peak, at least, reaches the median of its neighbours
_GLANCE = 128  # pixels a side, which tell most pictures from a sky
_LEAST_STARLIGHT = 20  # pixels


def sky(pixels: np.ndarray) -> tuple[np.ndarray, float] | None:
    """The light above the sky, and its noise; None unless the picture is points on a plain, darker ground."""
    is_known = np.isfinite(pixels)
    rows, columns = np.array(pixels.shape) // _CELL
    if min(rows, columns) < 2 or not is_known.any():
        return None
    filled = pixels if is_known.all() else np.where(is_known, pixels, np.median(pixels[is_known]))
    cells = filled[: rows * _CELL : 4, : columns * _CELL : 4].reshape(rows, _CELL // 4, columns, -1)
    light = (filled - cv2.resize(np.median(cells, (1, 3)), pixels.shape[::-1])) * is_known
    sample = light[::2, ::2][is_known[::2, ::2]]
    if not len(sample):
        return None
    noise = max(1.48 * float(np.median(np.abs(sample))), 1e-3 * float(sample.max()))
    is_starry = (
        0 < (sample > _BRIGHT * noise).mean() < _MOST_BRIGHT
        and (sample < -_BRIGHT * noise).mean() < _MOST_DARK
    )
    return (light, noise) if is_starry else None


def without_hot_pixels(light: np.ndarray, noise: float) -> np.ndarray:
    """Optics spread a star over several pixels; a hot pixel stands alone."""
    around = cv2.medianBlur(light, 3)
    return np.where((light > _BRIGHT * noise) & (around < _SPILL * light), around, light)


def cleaned_sky(pixels: np.ndarray) -> np.ndarray:
    """A star field without its hot pixels. Any other picture, and one of nothing but dots, is left alone."""
    step = max(1, min(pixels.shape) // _GLANCE)
    if sky(pixels[::step, ::step].astype(np.float32)) is None or not (
        found := sky(pixels.astype(np.float32))
    ):
        return pixels
    light = without_hot_pixels(*found)
    if (light > _BRIGHT * found[1]).sum() < _LEAST_STARLIGHT:
        return pixels
    return np.where(light == found[0], pixels, cv2.medianBlur(pixels.astype(np.float32), 3)).astype(
        pixels.dtype
    )
