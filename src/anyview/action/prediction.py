"""A label for a clip, and a timeline for a long video."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real

import numpy as np

from anyview.action.models.model import ActionModel, load_model
from anyview.action.people.tracks import TrackedFrame, track_people
from anyview.action.timelines import Segment, Span, Timeline
from anyview.action.windows import frame_spans, person_spans
from anyview.errors import AnyviewError, NobodyError
from anyview.media.video import DEFAULT_FPS, VideoSource, stream_frames
from anyview.progress import Listener, counting_seconds

_MAX_CLIP_RATIO = 1.25  # times the longest training clip; anything longer is a video of several actions


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """What `predict` says of one video.

    Attributes:
        label: The likeliest label. It is `nobody` if no one ever appears, and `unknown` if most of the video
            shows an action that was not taught.
        probabilities: Each taught label's probability; of a long video, the mean over its windows. With
            several labels a clip, they need not sum to 1.
        timeline: The segments, in order of start. With several people or labels, they may overlap.

    Example:
        >>> prediction = action.predict("model", "clip.mp4")
        >>> prediction.label, [segment.end for segment in prediction.timeline]
        ('wave', [2.0])
    """

    label: str
    probabilities: dict[str, float]
    timeline: list[Segment]


def spans_of(
    model: ActionModel,
    video: VideoSource,
    fps: float,
    window: float | None,
    note_people: Callable[[np.ndarray], object] = len,
) -> Iterator[Span]:
    if window is not None and not (isinstance(window, Real) and 0.01 <= window < math.inf):
        raise AnyviewError(f"window must be at least 0.01 seconds, not {window!r}")
    card = model._card
    lengths = (window, 0.0) if window else (card.clip_seconds, _MAX_CLIP_RATIO * card.longest_clip_seconds)
    if (threshold := card.person_threshold) is None:
        return frame_spans(model, model._network.stream(video, fps), *lengths)

    def tracked_frames() -> Iterator[TrackedFrame]:
        for frame in track_people(stream_frames(video, None, fps), threshold):
            note_people(frame.people)
            yield frame

    return person_spans(model, tracked_frames(), *lengths)


def prediction_of(
    model: ActionModel,
    video: VideoSource,
    fps: float,
    window: float | None,
    note_people: Callable[[np.ndarray], object] = len,
    note_time: Callable[[float], object] = float,
) -> Prediction:
    timeline, segments = Timeline(model.labels, model._card.multi_label), list[Segment]()
    with suppress(NobodyError):  # a file of joints that holds none
        for span in spans_of(model, video, fps, window, note_people):
            segments += timeline.extend(span)
            note_time(span.end)
    segments.sort(key=lambda one: (one.start, one.person or 0, one.label))
    label, probabilities = timeline.overall()
    return Prediction(label=label, probabilities=probabilities, timeline=segments)


def predict(
    model: ActionModel | str | os.PathLike[str],
    video: VideoSource,
    *,
    fps: float = DEFAULT_FPS,
    window: float | None = None,
    progress: Listener | None = None,
) -> Prediction:
    """Label a clip, or give each person's timeline in a long video. Files are streamed.

    Args:
        model: A model from `load_model`, or its folder.
        video: A video file, a folder of frames, or an array or tensor (T, H, W, C). A skeleton model takes
            (T, joints, 3), or a file of it.
        fps: The rate of frames that carry no times, in frames a second.
        window: The timeline's window in seconds. By default, the median length of the training clips.
        progress: Is called with a `Progress` as the seconds of video go by. Its `total` is None.

    Returns:
        The label, the probabilities and the timeline.

    Raises:
        AnyviewError: The model or the video cannot be read, or an argument is not valid.

    Example:
        >>> prediction = action.predict("model", "clip.mp4")
        >>> prediction.label
        'wave'
    """
    loaded = model if isinstance(model, ActionModel) else load_model(model)
    return prediction_of(loaded, video, fps, window, note_time=counting_seconds(progress, "seconds watched"))
