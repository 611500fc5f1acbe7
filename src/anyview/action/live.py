"""The events of a stream, each given as it starts and again as it ends."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from anyview.action.models.model import ActionModel, ModelSource, as_model
from anyview.action.prediction import spans_of
from anyview.action.timelines import Segment, Span, Timeline
from anyview.action.tracks.results import PeopleSource, Tracks
from anyview.media.video import DEFAULT_FPS, Frame, Live, is_live_address


@dataclass(frozen=True, kw_only=True)
class Event(Segment):
    """The start or the end of a `Segment`. At its start, `end` and `probability` are those so far.

    Attributes:
        kind: "start" or "end". Every start is followed by its end.
        box: (4,) The person's latest left, top, right and bottom, in pixels. This and the next two are None
            for `nobody`, and from a model that follows no people.
        pixels: (33, 2) Their joints in the frame, or NaN if their pose is unsure.
        joints: (33, 3) The same in metres from the hips.

    Examples:
        >>> [(event.kind, event.label) for event in action.follow("model", "clip.mp4")]
        [('start', 'wave'), ('end', 'wave')]
    """

    kind: Literal["start", "end"]
    box: np.ndarray | None = field(default=None, compare=False, repr=False)
    pixels: np.ndarray | None = field(default=None, compare=False, repr=False)
    joints: np.ndarray | None = field(default=None, compare=False, repr=False)


def _event(kind: Literal["start", "end"], segment: Segment, sighting: np.ndarray | None) -> Event:
    places: dict[str, Any] = (
        {} if sighting is None else {name: sighting[name].copy() for name in ("box", "pixels", "joints")}
    )
    return Event(kind=kind, **asdict(segment), **places)


class _Guard:
    """Ends a stream in good order when it breaks, so that the frames which wait in the tracker are judged."""

    error: BaseException | None = None

    def __call__(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        yield next(frames)  # a stream that never begins has nothing to end
        try:
            yield from frames
        except (Exception, KeyboardInterrupt) as error:
            self.error = error


def _events(model: ActionModel, spans: Iterator[Span], guard: _Guard) -> Iterator[Event]:
    timeline = Timeline(model.labels, model._card.multi_label, model.threshold)
    latest: dict[int | None, np.ndarray | None] = {}
    try:
        for span in spans:
            changes, latest[span.person] = timeline.extend(span), span.sighting
            yield from (_event("end", segment, span.sighting) for segment in changes.ended)
            yield from (_event("start", segment, span.sighting) for segment in changes.begun)
            if span.is_last:
                del latest[span.person]
                yield from (_event("end", segment, span.sighting) for segment in changes.closed)
    except (Exception, KeyboardInterrupt):
        yield from (_event("end", segment, latest[segment.person]) for segment in timeline.unfinished())
        raise
    if guard.error:
        raise guard.error


def follow(
    model: ModelSource,
    frames: PeopleSource | int,
    *,
    fps: float = DEFAULT_FPS,
    window: float | None = None,
    threshold: float | None = None,
    live: bool = False,
) -> Iterator[Event]:
    """Watch a stream, and give each event as soon as it starts, and again when it ends.

    If the stream breaks, or Ctrl-C interrupts the wait for the next event, the open events end first.

    Args:
        model: A model, or its folder.
        frames: Any iterable of RGB frames, a camera's number, a URL, or whatever `predict` takes.
        fps: The rate of frames that carry no times, in frames a second.
        window: The seconds seen at once. By default, the median length of the training clips.
        threshold: The probability, from 0 to 1, under which an action is `unknown`. By default, the model's.
        live: The iterable is fed by a camera. It is then read in a thread, and frames that have waited for
            two seconds are dropped. A camera's number and a URL are always read so.

    Returns:
        An iterator of the events.

    Raises:
        AnyviewError: The model or the stream cannot be read, or an argument is not valid.

    Examples:
        >>> for event in action.follow("model", frames, fps=25):
        ...     print(event.kind, event.label, event.person, event.box)
    """
    loaded, source = as_model(model, threshold), str(frames) if isinstance(frames, int) else frames
    is_iterable = not isinstance(source, str | Tracks)
    if not isinstance(source, Tracks) and (is_live_address(source) or (live and is_iterable)):
        source = Live(source)
    guard, window = _Guard(), loaded._card.clip_seconds if window is None else window
    return _events(loaded, spans_of(loaded, source, fps, window, guard=guard), guard)
