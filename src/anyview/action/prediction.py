"""A label for a clip, and a timeline for a long video."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from anyview.action.data.sampling import WholeClip, sliding_windows
from anyview.action.models.model import ActionModel, load_model
from anyview.errors import AnyviewError
from anyview.media.video import DEFAULT_FPS, Frame, VideoSource

_CLIP_UP_TO = 1.25  # times the longest training clip; anything longer is a video of several actions
_PRESENT = 0.5


@dataclass(frozen=True, kw_only=True)
class Segment:
    start: float  # seconds
    end: float
    label: str
    probability: float


@dataclass(frozen=True, kw_only=True)
class Prediction:
    label: str
    """The likeliest."""
    probabilities: dict[str, float]
    """Of a long video, the mean over its windows. With several labels a clip, they need not sum to 1."""
    timeline: list[Segment]
    """In order of start. With several labels a clip, segments may overlap and leave gaps."""


class _Timeline:
    """Joins windows that carry the same label. Each speaks for the time nearest its middle."""

    def __init__(self, labels: list[str], multi_label: bool) -> None:
        self.labels, self.multi_label = labels, multi_label
        self.segments: list[Segment] = []
        self._latest: dict[int, int] = {}
        self._weighted_sum, self._now = np.zeros(len(labels)), 0.0

    def extend(self, end: float, probabilities: np.ndarray) -> None:
        start, self._now = self._now, round(end, 6)
        self._weighted_sum += probabilities * (self._now - start)
        present = np.flatnonzero(probabilities >= _PRESENT) if self.multi_label else [probabilities.argmax()]
        for label in map(int, present):
            probability, index = float(probabilities[label]), self._latest.get(label)
            if index is None or (earlier := self.segments[index]).end != start:
                self._latest[label] = len(self.segments)
                self.segments.append(
                    Segment(start=start, end=self._now, label=self.labels[label], probability=probability)
                )
            else:
                share = (self._now - start) / (self._now - earlier.start)
                mean = earlier.probability + share * (probability - earlier.probability)
                self.segments[index] = replace(earlier, end=self._now, probability=mean)

    def prediction(self) -> Prediction:
        mean = self._weighted_sum / self._now
        probabilities = dict(zip(self.labels, mean.tolist(), strict=True))
        return Prediction(
            label=self.labels[mean.argmax()], probabilities=probabilities, timeline=self.segments
        )


def predict(
    model: ActionModel | str | os.PathLike[str],
    video: VideoSource,
    *,
    fps: float = DEFAULT_FPS,
    window: float | None = None,
) -> Prediction:
    """Label a video file, a folder of frames, or an array or tensor (T, H, W, C). Files are streamed.

    `fps` times the frames that carry no times. `window` is the timeline's window in seconds; by default,
    the median length of the training clips. A skeleton model takes (T, joints, 3), or a .npy file of it.
    """
    if window is not None and not 0.01 <= window < np.inf:
        raise AnyviewError(f"window must be at least 0.01 seconds, not {window}")
    model = model if isinstance(model, ActionModel) else load_model(model)
    card, count = model._card, model._network.architecture.frames
    whole, timeline = WholeClip(), _Timeline(card.labels, card.multi_label)

    def frames() -> Iterator[Frame]:
        for frame in model._network.stream(video, fps):
            whole.add(frame)
            yield frame

    last_middle, last = 0.0, None
    for middle, samples in sliding_windows(frames(), window or card.clip_seconds, count):
        if last is not None:
            timeline.extend((last_middle + middle) / 2, last)
        last_middle, last = middle, model._probabilities(samples)
    if last is None or (window is None and whole.seconds <= _CLIP_UP_TO * card.longest_clip_seconds):
        timeline = _Timeline(card.labels, card.multi_label)
        last = model._probabilities(whole.sample(2 * count)[1::2])
    timeline.extend(whole.seconds, last)
    return timeline.prediction()
