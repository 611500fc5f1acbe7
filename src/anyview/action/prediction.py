"""A label for a clip, and a timeline for a long video."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real

import numpy as np

from anyview.action.models.model import ActionModel, load_model
from anyview.action.people.tracks import Moment, track_people
from anyview.action.timelines import Segment, Span, Timeline
from anyview.action.windows import frame_spans, person_spans
from anyview.errors import AnyviewError, NobodyError
from anyview.media.video import DEFAULT_FPS, VideoSource, stream_frames

_CLIP_UP_TO = 1.25  # times the longest training clip; anything longer is a video of several actions


@dataclass(frozen=True, kw_only=True)
class Prediction:
    label: str
    """The likeliest; or `nobody` if no one ever appears, or `unknown` if most of it was not taught."""
    probabilities: dict[str, float]
    """Of a long video, the mean over its windows. With several labels a clip, they need not sum to 1."""
    timeline: list[Segment]
    """In order of start. With several people or several labels a clip, segments may overlap."""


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
    lengths = (window, 0.0) if window else (card.clip_seconds, _CLIP_UP_TO * card.longest_clip_seconds)
    if (bar := card.person_bar) is None:
        return frame_spans(model, model._network.stream(video, fps), *lengths)

    def moments() -> Iterator[Moment]:
        for moment in track_people(stream_frames(video, None, fps), bar):
            note_people(moment.people)
            yield moment

    return person_spans(model, moments(), *lengths)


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
) -> Prediction:
    """Label a video file, a folder of frames, or an array or tensor (T, H, W, C). Files are streamed.

    `fps` times the frames that carry no times. `window` is the timeline's window in seconds; by default,
    the median length of the training clips. A skeleton model takes (T, joints, 3), or a file of it.
    """
    return prediction_of(model if isinstance(model, ActionModel) else load_model(model), video, fps, window)
