"""Finding the moments that are like one example, from any camera, with no labels and no training."""

import itertools
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from anyview.action.inputs.poses import embedding_of
from anyview.action.options import FIND_THRESHOLD
from anyview.action.people.sightings import SIGHTING, TrackedFrame, has_pose
from anyview.action.tracks.results import PeopleSource, Tracks, stretch_of, tracked_frames
from anyview.action.tracks.samples import duration, is_mostly_unsure, main_track
from anyview.errors import AnyviewError, NobodyError
from anyview.media.arrays import is_array
from anyview.media.video import DEFAULT_FPS, without_password
from anyview.progress import Listener, counting_seconds

_TEMPOS = (0.75, 1.0, 1.5)  # the windows' lengths, over the example's
_HOPS_A_WINDOW = 8
_MIN_SHARE_OF_EXAMPLE = 0.4  # of its length; a shorter track cannot show the action
_MAX_GAP = 1.0  # seconds without a person that are bridged
_MAX_OVERLAP = 0.25  # of the shorter of two matches of one person


@dataclass(frozen=True, kw_only=True)
class Moment:
    """A stretch in which one person moves as the example does.

    Attributes:
        video: The video's path as it was given, or its place in the list if it has none.
        start: Seconds from the start of the video.
        end: Seconds from the start of the video.
        person: The person's number in that video, as `track` gives it.
        score: The cosine between the embeddings, at most 1. Unrelated movements score about 0.
        box: The person's left, top, right and bottom in the middle of the stretch, in pixels.

    Examples:
        >>> best = action.find("example.mp4", ["day.mp4"])[0]
        >>> best.video, best.start, best.end
        ('day.mp4', 4.2, 6.2)
    """

    video: str | int
    start: float
    end: float
    person: int
    score: float
    box: tuple[float, ...] = field(repr=False)


def _name(video: object, otherwise: str | int) -> str | int:
    return without_password(os.fspath(video)) if isinstance(video, str | os.PathLike) else otherwise


def _actor_track(clip: PeopleSource, fps: float, start: float, end: float | None) -> np.ndarray:
    """The sightings, with a pose, of whoever is largest for longest in this stretch."""
    if (
        not isinstance(start, Real)
        or start < 0
        or not (end is None or (isinstance(end, Real) and end > start))
    ):
        raise AnyviewError(f"start and end must be seconds, in that order, not {start!r} and {end!r}")
    name = _name(clip, "the clip")
    sightings = stretch_of(tracked_frames(clip, fps), name, start, end)
    if not len(sightings):
        raise NobodyError(f"{name}: shows nobody{f' from {start:g} s' if start or end else ''}")
    if is_mostly_unsure(track := main_track(sightings)):
        raise NobodyError(f"{name}: shows someone, but too small, dark or hidden for their pose to be sure")
    return track[has_pose(track)]


def embed(
    clip: PeopleSource, *, fps: float = DEFAULT_FPS, start: float = 0, end: float | None = None
) -> np.ndarray:
    """Describe how a clip's main person moves, in a way that changes little with the camera or the person.

    Args:
        clip: A path, a URL, an array, any iterable of frames, or tracks. It should show one action.
        fps: The rate of frames that carry no times, in frames a second.
        start: The second at which the action starts.
        end: The second at which it ends. By default, the clip's last.

    Returns:
        (512,) float32 of unit length. The dot product of two says how alike the movements are.

    Raises:
        AnyviewError: The clip cannot be read, or shows nobody whose pose is sure.

    Examples:
        >>> float(action.embed("a.mp4") @ action.embed("b.mp4"))
        0.83
    """
    return embedding_of(_actor_track(clip, fps, start, end))


class _Windows:
    """Cuts one person's sightings into overlapping windows of about the example's length."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.rows, self._due, self._count = seconds, deque[np.ndarray](), 0.0, 0

    def see(self, sighting: np.ndarray) -> Iterator[np.ndarray]:
        self.rows.append(sighting)
        self._count += 1
        while sighting["end"] - self.rows[0]["end"] > max(_TEMPOS) * self.seconds:
            self.rows.popleft()
        if sighting["end"] >= self._due:
            self._due = sighting["end"] + self.seconds / _HOPS_A_WINDOW
            yield from self._latest()

    def _latest(self) -> Iterator[np.ndarray]:
        track = np.array(self.rows, SIGHTING)
        for length in (tempo * self.seconds for tempo in _TEMPOS if tempo * self.seconds <= duration(track)):
            yield track[track["end"] > track["end"][-1] - length]

    def finish(self) -> Iterator[np.ndarray]:
        """The last windows. A short track is also one as a whole."""
        yield from self._latest()
        track = np.array(self.rows, SIGHTING)
        if self._count == len(track) and duration(track) >= _MIN_SHARE_OF_EXAMPLE * self.seconds:
            yield track


def _windows(
    frames: Iterable[TrackedFrame], seconds: float, note_time: Callable[[float], object]
) -> Iterator[np.ndarray]:
    people = defaultdict[int, _Windows](lambda: _Windows(seconds))
    for frame in frames:
        for person in [
            person for person, own in people.items() if frame.start - own.rows[-1]["end"] > _MAX_GAP
        ]:
            yield from people.pop(person).finish()
        for sighting in frame.people:
            yield from people[int(sighting["person"])].see(sighting)
        note_time(frame.end)
    for own in people.values():
        yield from own.finish()


def _overlaps(one: Moment, other: Moment) -> bool:
    shared = min(one.end, other.end) - max(one.start, other.start)
    return one.person == other.person and shared > _MAX_OVERLAP * min(
        one.end - one.start, other.end - other.start
    )


class Search:
    """One example, for which videos are searched in turn."""

    def __init__(
        self, example: PeopleSource, start: float, end: float | None, threshold: float, fps: float
    ) -> None:
        if not isinstance(threshold, Real) or not -1 <= threshold <= 1:
            raise AnyviewError(f"threshold must be a score, from -1 to 1, not {threshold!r}")
        track = _actor_track(example, fps, start, end)
        self.embedding: np.ndarray = embedding_of(track)
        self.seconds: float = duration(track)
        self.threshold: float = threshold
        self.fps: float = fps

    def moments(self, video: PeopleSource, index: int, progress: Listener | None) -> list[Moment]:
        """The video's matches, best first, by non-maximum suppression. `index` is its place in the list."""
        found, note_time = [], counting_seconds(progress, "seconds searched")
        for track in itertools.filterfalse(
            is_mostly_unsure, _windows(tracked_frames(video, self.fps), self.seconds, note_time)
        ):
            if (score := float(embedding_of(track) @ self.embedding)) >= self.threshold:
                moment = Moment(
                    video=_name(video, index),
                    start=round(float(track["start"][0]), 3),
                    end=round(float(track["end"][-1]), 3),
                    person=int(track["person"][0]),
                    score=min(score, 1.0),
                    box=tuple(track["box"][len(track) // 2].astype(float).round(1).tolist()),
                )
                found.append(moment)
        kept: list[Moment] = []
        for moment in best_first(found):
            if not any(_overlaps(moment, other) for other in kept):
                kept.append(moment)
        return kept


def best_first(moments: Iterable[Moment]) -> list[Moment]:
    return sorted(moments, key=lambda moment: -moment.score)


def find(
    example: PeopleSource,
    videos: PeopleSource | Iterable[PeopleSource],
    *,
    threshold: float = FIND_THRESHOLD,
    fps: float = DEFAULT_FPS,
    start: float = 0,
    end: float | None = None,
    progress: Listener | None = None,
) -> list[Moment]:
    """Find the moments in which someone moves as the example's main person does, whatever the camera.

    Args:
        example: A clip of the action, in any form that `embed` takes.
        videos: A list of such videos, of any length. One path, array or `Tracks` may stand by itself.
        threshold: The least score of a match.
        fps: The rate of frames that carry no times, in frames a second.
        start: The second at which the action starts in the example.
        end: The second at which it ends. By default, the example's last.
        progress: Is called with a `Progress` as the seconds of each video go by.

    Returns:
        The matches in all the videos, best first. One person's matches overlap little.

    Raises:
        AnyviewError: A video cannot be read, or the example shows nobody whose pose is sure.

    Examples:
        >>> for moment in action.find("fall.mp4", ["monday.mp4", "tuesday.mp4"]):
        ...     print(moment.video, moment.start, moment.score)
    """
    is_one = (
        isinstance(videos, str | os.PathLike | Tracks) or is_array(videos) or not isinstance(videos, Iterable)
    )
    listed: Iterable = [videos] if is_one else videos  # type: ignore[assignment]
    search = Search(example, start, end, threshold, fps)
    found = (search.moments(video, index, progress) for index, video in enumerate(listed))
    return best_first(itertools.chain.from_iterable(found))
