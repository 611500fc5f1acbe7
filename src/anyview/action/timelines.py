"""Joining the verdicts on windows into each person's events."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from anyview.action.verdict import Verdict

NOBODY = "nobody"
UNKNOWN = "unknown"


@dataclass(frozen=True, kw_only=True)
class Segment:
    """One entry of a timeline: a stretch of time in which one person does one thing.

    Attributes:
        start: Seconds from the start of the video.
        end: Seconds from the start of the video.
        label: A taught label, `unknown` or `nobody`.
        probability: The mean over the stretch. For `unknown`, it is that of the likeliest taught label.
        person: The person's number, from 1. None for `nobody`, and from a model that follows no people.

    Examples:
        >>> [(one.start, one.end, one.label) for one in action.predict("model", "day.mp4").timeline]
        [(0.0, 4.0, 'nobody'), (4.0, 9.5, 'wave')]
    """

    start: float
    end: float
    label: str
    probability: float
    person: int | None = None


class Span(NamedTuple):
    """The time for which one window speaks."""

    start: float
    end: float
    verdict: Verdict | None  # None while nobody is there
    person: int | None = None
    is_last: bool = False  # of an unbroken run of them
    is_bystander: bool = False
    sighting: np.ndarray | None = None  # the person's latest


class Changes(NamedTuple):
    """What one span does to a person's segments, in this order."""

    ended: list[Segment]  # at the span's start
    begun: list[Segment]
    closed: list[Segment]  # at its end, if it is the last of its run


class _Coverage:
    """The length of the union of intervals, which come about in order of time."""

    seconds = _until = 0.0

    def add(self, start: float, end: float) -> None:
        self.seconds += max(0, end - max(start, self._until))
        self._until = max(end, self._until)


class Timeline:
    """Merges each person's spans while their label stays the same."""

    def __init__(self, labels: list[str], multi_label: bool, threshold: float) -> None:
        self.labels, self.multi_label, self.threshold = labels, multi_label, threshold
        self._open: dict[int | None, dict[str, Segment]] = {}
        self._weighted_sum, self._person_seconds = np.zeros(len(self.labels)), 0.0
        self._occupied, self._taught = _Coverage(), _Coverage()

    def _present(self, verdict: Verdict | None) -> dict[str, float]:
        if verdict is None:
            return {NOBODY: 1.0}
        probabilities = verdict.probabilities
        if not verdict.is_taught:
            return {UNKNOWN: float(probabilities.max())}
        present = (
            np.flatnonzero(probabilities >= self.threshold) if self.multi_label else [probabilities.argmax()]
        )
        return {self.labels[index]: float(probabilities[index]) for index in present}

    def extend(self, span: Span) -> Changes:
        start, end = round(span.start, 6), round(span.end, 6)
        if span.verdict is not None and not span.is_bystander:
            seconds = max(end - start, 1e-6)
            self._weighted_sum += span.verdict.probabilities * seconds
            self._person_seconds += seconds
            self._occupied.add(start, start + seconds)
            if span.verdict.is_taught:
                self._taught.add(start, start + seconds)
        before, now, begun = self._open.pop(span.person, {}), {}, []
        for label, probability in self._present(span.verdict).items():
            if (earlier := before.pop(label, None)) is None:
                now[label] = Segment(
                    start=start, end=end, label=label, probability=probability, person=span.person
                )
                begun.append(now[label])
            else:
                share = (end - earlier.end) / max(end - earlier.start, 1e-6)
                now[label] = replace(
                    earlier,
                    end=end,
                    probability=earlier.probability + share * (probability - earlier.probability),
                )
        if not span.is_last:
            self._open[span.person] = now
        return Changes(list(before.values()), begun, list(now.values()) if span.is_last else [])

    def unfinished(self) -> list[Segment]:
        return [segment for own in self._open.values() for segment in own.values()]

    def overall(self) -> tuple[str, dict[str, float]]:
        """The video's label, and each taught one's mean probability while somebody is there."""
        mean = self._weighted_sum / (self._person_seconds or 1)
        label = UNKNOWN if 2 * self._taught.seconds < self._occupied.seconds else self.labels[mean.argmax()]
        return label if self._person_seconds else NOBODY, dict(zip(self.labels, mean.tolist(), strict=True))
