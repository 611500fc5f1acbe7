"""A label for a clip, and a timeline for a long video."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real

import numpy as np

from anyview.action.models.model import ActionModel
from anyview.action.people.sightings import TrackedFrame, track_people
from anyview.action.timelines import Segment, Span, Timeline
from anyview.action.tracks.results import NO_PIXELS_IN_TRACKS, PeopleSource, Tracks, saved_frames
from anyview.action.windows import frame_spans, person_spans
from anyview.errors import AnyviewError, NobodyError
from anyview.media.video import Frame, stream_frames
from anyview.notebooks import ShownInNotebooks

_MAX_CLIP_RATIO = 1.25  # times the longest training clip; anything longer is a video of several actions


@dataclass(frozen=True, kw_only=True)
class Prediction(ShownInNotebooks):
    """What `predict` says of one video.

    Attributes:
        label: The likeliest label. It is `nobody` if no one ever appears, and `unknown` if a taught action
            shows for less than half of the time that someone is there.
        probabilities: Each taught label's probability; of a long video, the mean over its windows. With
            several labels a clip, they need not sum to 1.
        timeline: The segments, in order of start. With several people or labels, they may overlap.

    Examples:
        >>> prediction = action.predict("model", "clip.mp4")
        >>> prediction.label, [segment.end for segment in prediction.timeline]
        ('wave', [2.0])
    """

    label: str
    probabilities: dict[str, float]
    timeline: list[Segment]


def spans_of(
    model: ActionModel,
    video: PeopleSource,
    fps: float,
    window: float | None,
    note_people: Callable[[np.ndarray], object] = len,
    guard: Callable[[Iterator[Frame]], Iterator[Frame]] = iter,
) -> Iterator[Span]:
    """The verdicts on a video's windows. `guard` wraps its stream of frames."""
    if window is not None and not (isinstance(window, Real) and 0.01 <= window < math.inf):
        raise AnyviewError(f"window must be at least 0.01 seconds, not {window!r}")
    card, frames = model._card, saved_frames(video)
    clip_limit = 0.0 if window else _MAX_CLIP_RATIO * card.longest_clip_seconds
    window = window or card.clip_seconds
    if frames is not None and (card.person_threshold is None or model._crop_size):
        raise AnyviewError(f"{video}: {NO_PIXELS_IN_TRACKS}")
    if frames is None:
        assert not isinstance(video, Tracks)
        if card.person_threshold is None:
            return frame_spans(model, guard(model._network.stream(video, fps)), window, clip_limit)
        frames = track_people(guard(stream_frames(video, None, fps)), card.person_threshold)

    def noted(frame: TrackedFrame) -> TrackedFrame:
        note_people(frame.people)
        return frame

    return person_spans(model, map(noted, frames), window, clip_limit)


def prediction_of(
    model: ActionModel,
    video: PeopleSource,
    fps: float,
    window: float | None,
    note_people: Callable[[np.ndarray], object] = len,
    note_time: Callable[[float], object] = float,
) -> Prediction:
    timeline, segments = Timeline(model.labels, model._card.multi_label, model.threshold), list[Segment]()
    with suppress(NobodyError):  # a file of joints that holds none
        for span in spans_of(model, video, fps, window, note_people):
            changes = timeline.extend(span)
            segments += changes.ended + changes.closed
            note_time(span.end)
    segments.sort(key=lambda one: (one.start, one.person or 0, one.label))
    label, probabilities = timeline.overall()
    return Prediction(label=label, probabilities=probabilities, timeline=segments)
