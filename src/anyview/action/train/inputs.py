"""Choosing what a model looks at: joints, each person's crop, or whole frames."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from anyview.action.data.clips import Clip
from anyview.action.options import POSE_FRAMES, USUAL_FRAMES, Options
from anyview.action.people.cache import ClipTracker
from anyview.action.people.search import LENIENT, STRICT
from anyview.errors import AnyviewError, SetupError
from anyview.media.video import SKELETON_SUFFIXES

_TRIED, _ENOUGH = 40, 0.8  # clips, and the share of them that must show a person


def _mostly_shows_people(clips: Sequence[Clip], tracker: ClipTracker) -> bool:
    """A class with nobody in it, such as passing cars, rules people out too."""
    classes, missed = defaultdict(list), 0
    for clip in clips:
        classes[clip.labels[0]].append(clip)
    each = max(2, _TRIED // len(classes))
    tried = [own[:: max(1, len(own) // each)][:each] for own in classes.values()]
    for own in tried:
        found = []
        for clip in own:
            try:
                found.append(len(tracker.sightings(clip)) > 0)
            except SetupError:
                raise
            except AnyviewError:
                continue  # unreadable clips are reported later, together
        missed += found.count(False)
        if missed > (1 - _ENOUGH) * sum(map(len, tried)) or (len(found) > 1 and not any(found)):
            return False
    return True


def _person_bar(clips: Sequence[Clip], options: Options, cache: Path) -> float | None:
    """How much like a person a figure must look; None if the clips are not of people."""
    needs_people = options.input in ("pose", "fused")
    try:
        for bar in (STRICT, LENIENT):
            if _mostly_shows_people(clips, ClipTracker(options.fps, cache, bar)):
                return bar
        why = "many clips show no person"
    except SetupError as error:
        if needs_people:
            raise
        why = f"people cannot be followed: {error}"
    if not needs_people:
        print(f"Using whole frames, because {why}", file=sys.stderr)
    return STRICT if needs_people else None


def settled(options: Options, clips: Sequence[Clip], cache: Path, begun: dict[str, Any]) -> Options:
    """With `input`, `frames` and `person_bar` as they will be used. `begun` is a stored run's settings."""
    are_skeletons = clips[0].path.suffix.lower() in SKELETON_SUFFIXES
    needs_pixels = options.backbone is not None or options.view_layer == "paper" or options.whole_frames
    if options.input in ("pose", "fused") and not are_skeletons and needs_pixels:
        raise AnyviewError(
            f"--input {options.input} takes no --backbone, --whole-frames or --view-layer paper"
        )
    if are_skeletons or options.whole_frames:
        bar = None
    else:
        bar = begun.get("person_bar") if begun else _person_bar(clips, options, cache)
    kind = "pose" if options.input == "fused" else options.input
    if kind == "auto" or (are_skeletons and kind == "pose"):
        kind = begun.get("input") or ("motion" if bar is None or needs_pixels else "pose")
    frames = options.frames or (POSE_FRAMES if kind == "pose" else USUAL_FRAMES)
    return replace(options, input=kind, frames=frames, person_bar=bar)
