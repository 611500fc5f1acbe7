"""Choosing what a model looks at: joints, each person's crop, or whole frames."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from anyview.action.data.clips import Clip, tracks_table
from anyview.action.options import POSE_FRAMES, USUAL_FRAMES, Options
from anyview.action.people.options import LENIENT_PERSON_THRESHOLD, STRICT_PERSON_THRESHOLD
from anyview.action.people.sightings import has_pose
from anyview.action.tracks.cache import ClipTracker
from anyview.action.training.identity import TrainingSet
from anyview.errors import AnyviewError, SetupError, WriteError
from anyview.media.video import SKELETON_SUFFIXES
from anyview.progress import Listener, Meter
from anyview.runs.checkpoints import StoredRun

_CLIPS_TRIED = 40
_MIN_SHARE_WITH_PEOPLE = 0.8  # of those

_logger = logging.getLogger(__name__)


def _mostly_shows_people(clips: Sequence[Clip], tracker: ClipTracker, meter: Meter) -> bool:
    """A class with nobody in it, such as passing cars, rules people out too."""
    classes, missed = defaultdict(list), 0
    for clip in clips:
        classes[clip.labels[0]].append(clip)
    each = max(2, _CLIPS_TRIED // len(classes))
    tried = [own[:: max(1, len(own) // each)][:each] for own in classes.values()]
    for own in tried:
        found = []
        for clip in own:
            meter.advance(1)
            try:
                found.append(bool(has_pose(tracker.sightings(clip)).any()))
            except (SetupError, WriteError):
                raise
            except AnyviewError:
                continue  # unreadable clips are reported later, together
        missed += found.count(False)
        if missed > (1 - _MIN_SHARE_WITH_PEOPLE) * sum(map(len, tried)) or (
            len(found) > 1 and not any(found)
        ):
            return False
    return True


def _person_threshold(clips: TrainingSet, options: Options, progress: Listener | None) -> float | None:
    """The strictest threshold under which the clips show people, or None if they are not of people."""
    needs_people = options.input in ("pose", "fused") or any(
        tracks_table(clip.path) for clip in clips.training
    )
    meter = Meter(progress, "clips searched for people", None)
    try:
        for threshold in (STRICT_PERSON_THRESHOLD, LENIENT_PERSON_THRESHOLD):
            if _mostly_shows_people(clips.training, ClipTracker(options.fps, clips.cache, threshold), meter):
                return threshold
        why = "many clips show no person"
    except SetupError as error:
        if needs_people:
            raise
        why = f"people cannot be followed: {error}"
    if not needs_people:
        _logger.warning("Using whole frames, because %s", why)
    return STRICT_PERSON_THRESHOLD if needs_people else None


def settled(
    options: Options, clips: TrainingSet, stored: StoredRun | None, progress: Listener | None
) -> Options:
    """The options with `input`, `frames` and `person_threshold` chosen, as a stored run chose them if any."""
    begun = stored.identity.settings if stored else {}
    are_skeletons = clips.training[0].path.suffix.lower() in SKELETON_SUFFIXES
    needs_pixels = options.backbone is not None or options.view_layer == "paper" or options.whole_frames
    if options.input in ("pose", "fused") and not are_skeletons and needs_pixels:
        raise AnyviewError(
            f"--input {options.input} takes no --backbone, --whole-frames or --view-layer paper"
        )
    if are_skeletons or options.whole_frames:
        threshold = None
    else:
        threshold = begun.get("person_threshold") if begun else _person_threshold(clips, options, progress)
    kind = "pose" if options.input == "fused" else options.input
    if kind == "auto" or (are_skeletons and kind == "pose"):
        kind = begun.get("input") or ("motion" if threshold is None or needs_pixels else "pose")
    frames = options.frames or (POSE_FRAMES if kind == "pose" else USUAL_FRAMES)
    return replace(options, input=kind, frames=frames, person_threshold=threshold)
