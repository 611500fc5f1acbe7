"""Reading a live source in a thread, so that a slow consumer skips frames and does not fall behind."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from anyview.media.video.frame import Frame

MAX_LAG_SECONDS = 2.0
_MAX_HELD_SECONDS = 2 * MAX_LAG_SECONDS  # of video; only a source that is faster than real time fills this
_POLL_SECONDS = 0.1  # since a wait without a timeout does not hear Ctrl-C on every system


class LiveReader:
    """Iterate over it once, for the frames that are still fresh when the consumer is ready for them.

    A frame is due when it arrives, or later if the source has run ahead of real time, as a piped file does.
    It is dropped once it has been due for `max_lag` seconds. `on_drop` is called the first time.
    """

    def __init__(
        self,
        frames: Iterable[Frame],
        max_lag: float,
        on_drop: Callable[[], object],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._frames, self._max_lag, self._on_drop, self._clock = frames, max_lag, on_drop, clock
        self._held: deque[tuple[float, Frame]] = deque()
        self._changed = threading.Condition()
        self._has_dropped = self._has_ended = self._is_abandoned = False
        self._error: Exception | None = None

    def _drop_stale_frames(self) -> None:
        while len(self._held) > 1 and self._held[0][0] < self._clock() - self._max_lag:
            self._held.popleft()
            if not self._has_dropped:
                self._has_dropped = True
                self._on_drop()

    def _read(self) -> None:
        due, end = self._clock(), 0.0
        try:
            for frame in self._frames:
                due, end = max(self._clock(), due + frame.end - end), frame.end
                with self._changed:
                    self._held.append((due, frame))
                    self._changed.notify_all()
                    self._drop_stale_frames()
                    while self._held and end - self._held[0][1].end > _MAX_HELD_SECONDS:
                        self._changed.wait(_POLL_SECONDS)
                        self._drop_stale_frames()
                    if self._is_abandoned:
                        return
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self._has_ended = True
                self._changed.notify_all()

    def _next(self) -> Frame | None:
        with self._changed:
            while not self._held and not self._has_ended:
                self._changed.wait(_POLL_SECONDS)
            self._drop_stale_frames()
            self._changed.notify_all()
            return self._held.popleft()[1] if self._held else None

    def __iter__(self) -> Iterator[Frame]:
        # A daemon, since it may be waiting inside FFmpeg for a source that has gone silent.
        threading.Thread(target=self._read, name="anyview live reader", daemon=True).start()
        try:
            yield from iter(self._next, None)
        finally:
            with self._changed:
                self._is_abandoned = True
                self._held.clear()
        if self._error:
            raise self._error
