"""Evenly timed samples from a stream of frames, in memory that does not grow with its length."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from anyview.media.video import Frame

_FINEST_GAP = 1 / 256  # seconds
_HELD = 256


class WholeClip:
    """Sees each frame once, and then gives samples spread over all of them."""

    def __init__(self, frames: Iterable[Frame] = ()) -> None:
        self._samples: list[np.ndarray] = []
        self._gap, self.seconds = _FINEST_GAP, 0.0
        for frame in frames:
            self.add(frame)

    def add(self, frame: Frame) -> None:
        while len(self._samples) * self._gap < frame.end or not self._samples:
            self._samples.append(frame.read())
            if len(self._samples) == _HELD:
                self._samples, self._gap = self._samples[::2], 2 * self._gap
        self.seconds = frame.end

    def sample(self, count: int) -> np.ndarray:
        """What is on screen in the middle of each of `count` equal parts. Short clips repeat frames."""
        index = np.rint((np.arange(count) + 0.5) / count * self.seconds / self._gap).astype(int)
        return np.stack([self._samples[min(i, len(self._samples) - 1)] for i in index])


def sliding_windows(
    frames: Iterable[Frame], seconds: float, count: int
) -> Iterator[tuple[float, np.ndarray]]:
    """The middle time and the samples of each window. They overlap by two thirds; the last meets the end."""
    gap, hop = seconds / count, max(1, count // 3)
    window: deque[np.ndarray] = deque(maxlen=count)
    taken = 0
    for frame in frames:
        while (taken + 0.5) * gap < frame.end:
            window.append(frame.read())
            taken += 1
            if taken >= count and (taken - count) % hop == 0:
                yield taken * gap - seconds / 2, np.stack(window)
    if taken > count and (taken - count) % hop:
        yield taken * gap - seconds / 2, np.stack(window)
