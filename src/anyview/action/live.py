"""The events of a stream, each given as it ends."""

from collections.abc import Iterator
from contextlib import suppress

from anyview.action.models.model import ActionModel
from anyview.action.prediction import spans_of
from anyview.action.timelines import Segment, Timeline
from anyview.errors import AnyviewError
from anyview.media.video import VideoSource


def follow_events(
    model: ActionModel, video: VideoSource, fps: float, window: float | None
) -> Iterator[Segment]:
    """When the stream ends, breaks or is interrupted, the events that are still open are given too."""
    timeline = Timeline(model.labels, model._card.multi_label)
    try:
        with suppress(KeyboardInterrupt):  # the usual way to stop
            for span in spans_of(model, video, fps, window or model._card.clip_seconds):
                yield from timeline.extend(span)
    except AnyviewError:
        yield from timeline.unfinished()
        raise
    yield from timeline.unfinished()
