"""A stream cut into overlapping windows, of whole frames or of each person, and a verdict on each."""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from anyview.action.data.sampling import WholeClip, sliding_windows
from anyview.action.models.model import ActionModel
from anyview.action.people.sightings import SIGHTING, TrackedFrame
from anyview.action.timelines import Span
from anyview.action.tracks.samples import main_track, steadied_crop
from anyview.action.verdict import Verdict
from anyview.media.video import Frame

_MAX_GAP = 1.0  # seconds without a person that are bridged
_HOP_SHARE = 1 / 3  # of a window
_MIN_TRACK_SHARE = 1 / 3  # of a window, for a track to show an action


def frame_spans(
    model: ActionModel, frames: Iterable[Frame], window: float, clip_limit: float
) -> Iterator[Span]:
    """Each window speaks for the time nearest its middle. Up to `clip_limit` seconds get one verdict."""
    whole, count = WholeClip(), model._network.architecture.frames

    def noted() -> Iterator[Frame]:
        for frame in frames:
            whole.add(frame)
            yield frame

    held, covered, last_middle, last = list[Span](), 0.0, 0.0, None
    for middle, samples in sliding_windows(noted(), window, count):
        if last is not None:
            held.append(Span(covered, covered := (last_middle + middle) / 2, last))
        last_middle, last = middle, model._judge([samples])
        if whole.seconds > clip_limit:
            yield from held
            held.clear()
    if last is None or whole.seconds <= clip_limit:
        held, covered, last = [], 0.0, model._judge([whole.sample(2 * count)[1::2]])
    yield from (*held, Span(covered, whole.seconds, last, is_last=True))


class _CroppedFrame(NamedTuple):
    """A tracked frame with each person's crop in place of its image."""

    end: float
    people: np.ndarray
    crops: list[np.ndarray | None]


class _PersonWindow:
    """One person's latest window."""

    def __init__(self, model: ActionModel, window: float, start: float) -> None:
        self.model, self.window, self.covered, self.due = model, window, start, start + window
        self.rows: deque[tuple[np.ndarray, np.ndarray | None]] = deque()
        self.start = self.end = start

    def _verdict(self) -> Verdict:
        track = np.array([row for row, _ in self.rows], SIGHTING)
        return self.model._judge_track(track, lambda rows: np.array([self.rows[row][1] for row in rows]))

    def see(self, sighting: np.ndarray, crop: np.ndarray | None) -> Iterator[Span]:
        self.rows.append((sighting, crop))
        self.end = float(sighting["end"])
        while self.rows[0][0]["end"] <= self.end - self.window + 1e-6:
            self.rows.popleft()
        if self.end >= self.due - 1e-6:
            start, self.covered = self.covered, self.end - self.window * (1 - _HOP_SHARE) / 2
            self.due = self.end + _HOP_SHARE * self.window
            yield Span(start, self.covered, self._verdict(), int(sighting["person"]), sighting=sighting)

    def last_span(self, end: float) -> Span:
        verdict = self._verdict()
        if math.isfinite(self.window) and end - self.start < _MIN_TRACK_SHARE * self.window:
            verdict = verdict._replace(is_taught=False)
        sighting = self.rows[-1][0]
        return Span(self.covered, end, verdict, int(sighting["person"]), is_last=True, sighting=sighting)


def _spans(model: ActionModel, frames: Iterable[_CroppedFrame], window: float, gap: float) -> Iterator[Span]:
    windows, now, occupied = dict[int, _PersonWindow](), 0.0, 0.0
    for now, people, crops in frames:
        for person in [person for person, person_window in windows.items() if now - person_window.end > gap]:
            yield (person_window := windows.pop(person)).last_span(person_window.end)
        for sighting, crop in zip(people, crops, strict=True):
            start = float(sighting["start"])
            if start - occupied >= _MAX_GAP and not windows:
                yield Span(occupied, start, None, is_last=True)
            if (person := int(sighting["person"])) not in windows:
                windows[person] = _PersonWindow(model, window, start if start >= _MAX_GAP else 0.0)
            yield from windows[person].see(sighting, crop)
            occupied = now
        if now - occupied >= _MAX_GAP and not windows:
            yield Span(occupied, now, None)
    for person_window in windows.values():
        yield person_window.last_span(person_window.end if now - person_window.end >= _MAX_GAP else now)
    if now - occupied >= _MAX_GAP or not occupied:
        yield Span(occupied, now, None, is_last=True)


def person_spans(
    model: ActionModel, frames: Iterable[TrackedFrame], window: float, clip_limit: float
) -> Iterator[Span]:
    """Up to `clip_limit` seconds get one verdict a person, and the actor's speaks for the clip."""
    size = model._crop_size
    seen = (
        _CroppedFrame(
            frame.end,
            frame.people.copy(),
            [steadied_crop(frame.image, one, size) if size and frame.image else None for one in frame.people],
        )
        for frame in frames
    )
    first = []
    for frame in seen:
        first.append(frame)
        if frame.end > clip_limit:
            yield from _spans(model, itertools.chain(first, seen), window, _MAX_GAP)
            return
    # The actor's tracks all take the number of the longest.
    actor_rows = main_track(np.concatenate([frame.people for frame in first]))["person"]
    actor = int(np.bincount(actor_rows, minlength=1).argmax())
    for frame in first:
        frame.people["person"][np.isin(frame.people["person"], actor_rows)] = actor
    for span in _spans(model, first, math.inf, math.inf):
        yield span._replace(is_bystander=span.person != actor)
