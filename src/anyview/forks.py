"""A forked child has none of its parent's threads, and hangs if it waits for them or for a lock they held."""

import os
import threading

_IMPORTED_BY = os.getpid()


def is_forked() -> bool:
    """Whether this process was forked from the one that imported this module."""
    return os.getpid() != _IMPORTED_BY


class ForkSafeLock:
    """A lock for a module's whole life, which a forked child finds free."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()
