"""The one way in which a run tells its caller how far it has come."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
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
        step: Which of the whole run's `steps` the stage belongs to, from 1. Both are None in a short job.
        steps: How many there are.
        attempt: How many times the stage has begun, as mapping does again for another scene or lens.

    Examples:
        >>> anyview.stack("frames", "stacked", progress=print)
    """

    stage: str
    done: int
    total: int | None
    seconds_left: float | None
    step: int | None = None
    steps: int | None = None
    attempt: int = 1

    def __str__(self) -> str:
        total = "" if self.total is None else f" of {self.total}"
        seconds = round(self.seconds_left or 0)
        left = f", {timedelta(seconds=seconds)} left in this stage" if seconds else ""
        step = "" if self.step is None else f"step {self.step} of {self.steps}, "
        attempt = "" if self.attempt == 1 else f" (pass {self.attempt})"
        return f"{step}{self.stage}{attempt}: {self.done}{total}{left}"


Listener = Callable[[Progress], object]


def in_steps(listener: Listener | None, steps: Sequence[Collection[str]]) -> Listener | None:
    """Give a listener that adds to each report its step in the run. Each step lists its stages."""
    if listener is None:
        return None
    attempts, step = Counter[str](), 1

    def tell(progress: Progress) -> None:
        nonlocal step
        step = next((number for number, stages in enumerate(steps, 1) if progress.stage in stages), step)
        attempts[progress.stage] += progress.done == 0
        listener(replace(progress, step=step, steps=len(steps), attempt=max(1, attempts[progress.stage])))

    return tell


class Meter:
    """Counts one stage's items, and reports each advance to the listener.

    `growth` is the power of the number of items with which the stage's time grows.
    """

    def __init__(self, listener: Listener | None, stage: str, total: int | None, growth: float = 1) -> None:
        self.listener, self.stage, self.total, self._growth = listener, stage, total, growth
        self.done, self._worked, self._start = 0, 0, time.monotonic()
        if total != 0:
            self._report()

    def advance(self, count: int, *, was_work: bool = True) -> None:
        """Count more items. What came from a cache was no work, and says nothing of the time that is left."""
        if self.done == self.total or not count:
            return
        self.done = self.done + count if self.total is None else min(self.total, self.done + count)
        self._worked += count * was_work
        self._report()

    def _report(self) -> None:
        if self.listener is None:
            return
        seconds_left = None
        if self._worked and self.total is not None:
            worked, whole = self._worked, self._worked + self.total - self.done
            seconds_left = (time.monotonic() - self._start) * ((whole / worked) ** self._growth - 1)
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
