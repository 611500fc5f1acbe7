"""The people of a video as a caller holds them, and as the jobs read them from any source."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anyview.action.data.clips import tracks_table
from anyview.action.data.streams import refuse_times_outside
from anyview.action.people.options import STRICT_PERSON_THRESHOLD
from anyview.action.people.sightings import SIGHTING, TrackedFrame, track_people
from anyview.action.tracks.files import read_tracks, replayed
from anyview.action.tracks.samples import landmarks_of
from anyview.errors import AnyviewError
from anyview.media.video import Live, VideoSource, is_live_address, stream_frames
from anyview.notebooks import ShownInNotebooks

NO_PIXELS_IN_TRACKS = "saved tracks hold only boxes and joints, so they need a model of --input pose"


@dataclass(frozen=True, kw_only=True, eq=False)
class Track:
    """One person, in the N frames in which they were followed. The joints of an unsure pose are NaN.

    Attributes:
        id: Their number, from 1.
        start: When they first appear, in seconds.
        end: When they are last seen.
        times: (N,) When each frame leaves the screen.
        boxes: (N, 4) Left, top, right and bottom, in pixels.
        pixels: (N, 33, 2) The x and y of BlazePose's joints in the frame.
        joints: (N, 33, 3) Metres from the hips: right, up, and towards the camera.
        confidences: (N, 33) That each joint is in view, from 0 to 1.
        landmarks: (T, 33, 6) What an exported model takes, or None if the pose is never sure.

    Examples:
        >>> person = action.track("clip.mp4").people[0]
        >>> person.boxes.shape, person.joints.shape
        ((20, 4), (20, 33, 3))
    """

    id: int
    start: float
    end: float
    times: np.ndarray
    boxes: np.ndarray
    pixels: np.ndarray
    joints: np.ndarray
    confidences: np.ndarray
    landmarks: np.ndarray | None


class Tracks(ShownInNotebooks):
    """Everyone in one video. Whatever takes a video of people takes this too, and need not follow them again.

    Attributes:
        people: Each person's `Track`, in the order in which they appear.
        seconds: The video's length.

    Examples:
        >>> tracks = action.track("clip.mp4")
        >>> action.predict("model", tracks).label
        'wave'
    """

    def __init__(self, frames: Iterable[TrackedFrame]) -> None:
        parts, self.seconds = [np.empty(0, SIGHTING)], 0.0
        for frame in frames:
            parts.append(frame.people)
            self.seconds = frame.end
        self._sightings = sightings = np.concatenate(parts)
        self.people = [
            _track(sightings[sightings["person"] == one]) for one in np.unique(sightings["person"])
        ]

    def __repr__(self) -> str:
        return f"Tracks({len(self.people)} people in {self.seconds:.1f} s)"


def _track(rows: np.ndarray) -> Track:
    return Track(
        id=int(rows["person"][0]),
        start=float(rows["start"][0]),
        end=float(rows["end"][-1]),
        times=rows["end"],
        boxes=rows["box"],
        pixels=rows["pixels"],
        joints=rows["joints"],
        confidences=rows["confidences"],
        landmarks=landmarks_of(rows),
    )


PeopleSource = VideoSource | Tracks


def load_tracks(path: str | os.PathLike[str]) -> Tracks:
    """Open the tracks that `track` saved.

    Args:
        path: Their folder, or its tracks.csv.

    Returns:
        The people, with their boxes and joints.

    Raises:
        AnyviewError: The files are missing or damaged, or a later release wrote them.

    Examples:
        >>> tracks = action.load_tracks("tracks")
    """
    if not isinstance(path, str | os.PathLike) or not (table := tracks_table(Path(path))):
        raise AnyviewError(f"{path}: not a folder from `anyview action track`, nor its tracks.csv")
    return Tracks(read_tracks(table))


def saved_frames(source: PeopleSource) -> Iterator[TrackedFrame] | None:
    """The frames of tracks, in memory or on disk. It is None for any other source."""
    if isinstance(source, Tracks):
        return replayed(source._sightings, source.seconds)
    table = tracks_table(Path(source)) if isinstance(source, str | os.PathLike) else None
    return read_tracks(table) if table and not is_live_address(source) else None


def tracked_frames(
    source: PeopleSource, fps: float, person_threshold: float = STRICT_PERSON_THRESHOLD
) -> Iterator[TrackedFrame]:
    """The people in each frame. A URL is read whole, with no frame dropped."""
    if (saved := saved_frames(source)) is not None:
        return saved
    assert not isinstance(source, Tracks)
    if isinstance(source, str) and "://" in source and is_live_address(source):
        source = Live(source, may_drop_frames=False)
    return track_people(stream_frames(source, None, fps), person_threshold)


def stretch_of(
    frames: Iterable[TrackedFrame], name: object, start: float = 0, end: float | None = None
) -> np.ndarray:
    """The sightings between two times, timed from the first. `name` is the video's."""
    parts, seconds = [np.empty(0, SIGHTING)], 0.0
    for frame in frames:
        seconds = frame.end
        if end is not None and frame.start >= end:
            break
        if frame.end > start:
            parts.append(frame.people)
    if start or end:
        refuse_times_outside(name, seconds, start, end)
    sightings = np.concatenate(parts)
    sightings["start"], sightings["end"] = (sightings["start"] - start).clip(0), sightings["end"] - start
    return sightings
