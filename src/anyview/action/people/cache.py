"""Clips' sightings, kept on disk: following people costs far more than anything done with them."""

from pathlib import Path

import numpy as np

from anyview.action.data.clips import Clip
from anyview.action.data.stored import cache_file, cached_arrays
from anyview.action.data.streams import ClipReader
from anyview.action.people.samples import main_track
from anyview.action.people.tracks import SIGHTING, track_people
from anyview.errors import NobodyError

_VERSION = 1


class ClipTracker:
    """`bar` says how much like a person a figure must look. With no `folder`, nothing is kept."""

    def __init__(self, fps: float, folder: Path | None, bar: float) -> None:
        self.reader, self.folder, self.bar = ClipReader(fps), folder, bar

    def sightings(self, clip: Clip) -> np.ndarray:
        def follow() -> dict[str, np.ndarray]:
            people = (moment.people for moment in track_people(self.reader.frames(clip), self.bar))
            return {
                "sightings": np.concatenate([np.empty(0, SIGHTING), *people]),
                "version": np.array(_VERSION),
            }

        if self.folder is None:
            return follow()["sightings"]
        recipe = "people", _VERSION, self.reader.fps, self.bar
        return cached_arrays(cache_file(self.folder, recipe, clip), follow)["sightings"]

    def actor(self, clip: Clip) -> np.ndarray:
        if not len(sightings := self.sightings(clip)):
            raise NobodyError(f"{clip}: shows nobody")
        return main_track(sightings)
