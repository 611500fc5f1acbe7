"""Bringing dark and flat video up to what the networks were trained on."""

import cv2
import numpy as np

_SAMPLES = 80  # along the longer side
_PERCENTILES = (1, 50, 99)  # black, the median and white
_SMOOTHING = 0.3  # the new frame's weight in the moving average of those levels
_USUAL_RANGE = 200  # grey levels from black to white; a narrower range is stretched to this
_MIN_RANGE = 6  # with less, there is only noise to stretch
_USUAL_MEDIAN = 0.3  # of full scale; a darker one is raised towards this
_MIN_GAMMA = 0.5
_NOISY_GAIN = 4.0  # at the median; from here on the frame is smoothed, and at twice this it is grey


class Exposure:
    """Stretches the levels and applies a gamma, steadily over time. A well-exposed frame is left as it is."""

    def __init__(self) -> None:
        self._levels: np.ndarray | None = None

    def corrected(self, pixels: np.ndarray) -> np.ndarray:
        step = max(1, max(pixels.shape) // _SAMPLES)
        levels = np.percentile(pixels[::step, ::step].mean(2), _PERCENTILES)
        if self._levels is not None and levels[2] < 2 * self._levels[2]:  # else a light has come on
            levels = self._levels + _SMOOTHING * (levels - self._levels)
        self._levels = black, median, white = levels
        gain = max(1.0, _USUAL_RANGE / max(white - black, _MIN_RANGE))
        black *= min(1.0, gain - 1)
        middle = np.clip(gain * (median - black) / 255, 0.01, _USUAL_MEDIAN)
        gamma = max(_MIN_GAMMA, np.log(_USUAL_MEDIAN) / np.log(middle))
        if gain == gamma == 1:
            return pixels
        curve = (gain * (np.arange(256) - black) / 255).clip(0, 1) ** gamma
        pixels = cv2.LUT(pixels, np.rint(255 * curve).astype(np.uint8))
        noise = gain * middle ** (gamma - 1) / _NOISY_GAIN
        if noise < 1:
            return pixels
        # Compression leaves blotches of false colour in the dark.
        grey = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        fading = min(1.0, noise - 1)
        return cv2.GaussianBlur(cv2.addWeighted(pixels, 1 - fading, grey, fading, 0), (3, 3), 0)
