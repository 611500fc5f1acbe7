"""How many listed events a model finds in the uncut videos, and how often it raises a false alarm."""

from collections.abc import Sequence
from typing import Any

from anyview.action.data.clips import Clip, spelling_key
from anyview.action.data.visits import visit_clips
from anyview.action.models.model import ActionModel
from anyview.action.prediction import prediction_of
from anyview.action.timelines import Segment
from anyview.progress import Listener


def _meets(segment: Segment, clip: Clip) -> bool:
    return segment.end > clip.start and (clip.end is None or segment.start < clip.end)


def score_events(
    model: ActionModel, clips: Sequence[Clip], fps: float, progress: Listener | None
) -> dict[str, Any]:
    """Score the labels that have timed rows. A segment that overlaps no row of its label is a false alarm."""
    timed = {spelling_key(label) for clip in clips if clip.is_stretch for label in clip.labels}
    counts = {
        name: {"events": 0, "found": 0, "false_alarms": 0}
        for name in model.labels
        if spelling_key(name) in timed
    }

    def watch(video: Clip) -> float:
        times, rows = [0.0], [clip for clip in clips if clip.path == video.path]
        timeline = prediction_of(
            model, video.path, fps, model._card.clip_seconds, note_time=times.append
        ).timeline
        for label, count in counts.items():
            raised = [segment for segment in timeline if segment.label == label]
            events = [row for row in rows if spelling_key(label) in map(spelling_key, row.labels)]
            count["events"] += len(events)
            count["found"] += sum(any(_meets(segment, row) for segment in raised) for row in events)
            count["false_alarms"] += sum(
                not any(_meets(segment, row) for row in events) for segment in raised
            )
        return max(times)

    videos = list({Clip(clip.path, ()) for clip in clips})
    hours = sum(filter(None, visit_clips(videos, watch, progress, "watching the uncut videos"))) / 3600
    events, found, false_alarms = (
        sum(count[key] for count in counts.values()) for key in ("events", "found", "false_alarms")
    )
    return {
        "event_recall": found / events if hours else None,
        "false_alarms_per_hour": false_alarms / hours if hours else None,
        "events": {"hours": hours, "per_class": counts},
    }
