"""Clips' sightings, kept on disk: following people costs far more than anything done with them."""

import numpy as np

from anyview.action.data.clips import Clip, tracks_table
from anyview.action.data.stored import ClipCache
from anyview.action.data.streams import ClipReader
from anyview.action.people.regions import FramePyramid
from anyview.action.people.sightings import track_people
from anyview.action.tracks.files import read_tracks
from anyview.action.tracks.results import NO_PIXELS_IN_TRACKS, stretch_of
from anyview.action.tracks.samples import main_track, steadied_crop
from anyview.errors import AnyviewError, NobodyError

_VERSION = 3


class ClipTracker:
    """Tracks the people in clips. With no `cache`, nothing is kept."""

    def __init__(self, fps: float, cache: ClipCache | None, person_threshold: float) -> None:
        self.reader, self.cache, self.person_threshold = ClipReader(fps), cache, person_threshold

    def sightings(self, clip: Clip) -> np.ndarray:
        """They are timed from the start of the clip's stretch."""
        if table := tracks_table(clip.path):
            return stretch_of(read_tracks(table), clip.path, clip.start, clip.end)

        def follow() -> dict[str, np.ndarray]:
            frames = track_people(self.reader.frames(clip), self.person_threshold)
            return {"sightings": stretch_of(frames, clip), "version": np.array(_VERSION)}

        if self.cache is None:
            return follow()["sightings"]
        recipe = "people", _VERSION, self.reader.fps, self.person_threshold
        return self.cache.entry(clip, recipe, follow).arrays["sightings"]

    def actor(self, clip: Clip) -> np.ndarray:
        """The sightings of the person whose action the clip shows."""
        if not len(sightings := self.sightings(clip)):
            raise NobodyError(f"{clip}: shows nobody")
        return main_track(sightings)


def read_crops(reader: ClipReader, clip: Clip, size: int, track: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Decode the clip again, for the crops of one person at these rows of their track."""
    if tracks_table(clip.path):
        raise AnyviewError(f"{clip}: {NO_PIXELS_IN_TRACKS}")
    chosen, crops = track[rows], list[np.ndarray]()
    for frame in reader.frames(clip):
        while len(crops) < len(rows) and chosen["end"][len(crops)] <= frame.end:
            crops.append(steadied_crop(FramePyramid(frame.read()), chosen[len(crops)], size))
    return np.stack(crops)
