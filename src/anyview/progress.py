"""Telling the caller how far a run has come."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class Progress:
    """`stage` names the work in hand, such as "features" or "mapping". `seconds_left` is for that stage."""

    stage: str
    done: int
    total: int
    seconds_left: float | None

    def __str__(self) -> str:
        left = "" if self.seconds_left is None else f", {timedelta(seconds=round(self.seconds_left))} left"
        return f"{self.stage}: {self.done} of {self.total}{left}"


Listener = Callable[[Progress], object]


class Meter:
    def __init__(self, listener: Listener | None, stage: str, total: int) -> None:
        self.listener, self.stage, self.total = listener, stage, total
        self.done, self.worked, self.start = 0, 0, time.monotonic()
        self.advance(0)

    def advance(self, count: int, *, was_work: bool = True) -> None:
        """What came from the cache says nothing of how long the rest will take."""
        if self.done == self.total:
            return
        self.done, self.worked = min(self.total, self.done + count), self.worked + count * was_work
        if self.listener is not None:
            pace = (time.monotonic() - self.start) / self.worked if self.worked else None
            left = None if pace is None else pace * (self.total - self.done)
            self.listener(Progress(self.stage, self.done, self.total, left))

    def finish(self) -> None:
        self.advance(self.total - self.done, was_work=False)
