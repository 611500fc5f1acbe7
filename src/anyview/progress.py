"""The one way in which a run tells its caller how far it has come."""

import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """What a job passes to its `progress` callback, each time some of its work is done.

    Attributes:
        stage: The work in hand, such as "features" or "mapping".
        done: How many of the stage's items are finished.
        total: How many there are, or None for a stream of unknown length.
        seconds_left: An estimate for this stage, or None while there is nothing to judge by.

    Example:
        >>> anyview.stack("frames", "stacked", progress=print)
    """

    stage: str
    done: int
    total: int | None
    seconds_left: float | None

    def __str__(self) -> str:
        total = "" if self.total is None else f" of {self.total}"
        left = "" if self.seconds_left is None else f", {timedelta(seconds=round(self.seconds_left))} left"
        return f"{self.stage}: {self.done}{total}{left}"


Listener = Callable[[Progress], object]


class Meter:
    """Counts one stage's items, and reports each advance to the listener."""

    def __init__(self, listener: Listener | None, stage: str, total: int | None) -> None:
        self.listener, self.stage, self.total = listener, stage, total
        self.done, self._worked, self._start = 0, 0, time.monotonic()
        self.advance(0)

    def advance(self, count: int, *, was_work: bool = True) -> None:
        """Count more items. What came from a cache was no work, and says nothing of the time that is left."""
        if self.done == self.total:
            return
        self.done = self.done + count if self.total is None else min(self.total, self.done + count)
        self._worked += count * was_work
        if self.listener is None:
            return
        seconds_left = None
        if self._worked and self.total is not None:
            seconds_left = (time.monotonic() - self._start) / self._worked * (self.total - self.done)
        self.listener(Progress(self.stage, self.done, self.total, seconds_left))

    def finish(self) -> None:
        if self.total is not None:
            self.advance(self.total - self.done, was_work=False)


def metered(items: Collection[T], listener: Listener | None, stage: str) -> Iterator[T]:
    """The items, each counted once the loop's body has dealt with it."""
    meter = Meter(listener, stage, len(items))
    for item in items:
        yield item
        meter.advance(1)


def counting_seconds(progress: Listener | None, stage: str) -> Callable[[float], None]:
    """Give the function that takes the time reached in a stream, and reports each new whole second."""
    meter = Meter(progress, stage, None)

    def note_time(seconds: float) -> None:
        if int(seconds) > meter.done:
            meter.advance(int(seconds) - meter.done)

    return note_time
