"""Clips' sightings, kept on disk: following people costs far more than anything done with them."""

import numpy as np

from anyview.action.data.clips import Clip
from anyview.action.data.stored import ClipCache
from anyview.action.data.streams import ClipReader
from anyview.action.people.samples import main_track
from anyview.action.people.tracks import SIGHTING, track_people
from anyview.errors import NobodyError

_VERSION = 2


class ClipTracker:
    """Tracks the people in clips. With no `cache`, nothing is kept."""

    def __init__(self, fps: float, cache: ClipCache | None, person_threshold: float) -> None:
        self.reader, self.cache, self.person_threshold = ClipReader(fps), cache, person_threshold

    def sightings(self, clip: Clip) -> np.ndarray:
        def follow() -> dict[str, np.ndarray]:
            frames = track_people(self.reader.frames(clip), self.person_threshold)
            return {
                "sightings": np.concatenate([np.empty(0, SIGHTING), *(frame.people for frame in frames)]),
                "version": np.array(_VERSION),
            }

        if self.cache is None:
            return follow()["sightings"]
        recipe = "people", _VERSION, self.reader.fps, self.person_threshold
        return self.cache.entry(clip, recipe, follow).arrays["sightings"]

    def actor(self, clip: Clip) -> np.ndarray:
        """The sightings of the person whose action the clip shows."""
        if not len(sightings := self.sightings(clip)):
            raise NobodyError(f"{clip}: shows nobody")
        return main_track(sightings)
