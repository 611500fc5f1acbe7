"""OpenMP's threads do not survive a fork, and a child that waits for them hangs."""

import os

_IMPORTED_BY = os.getpid()


def is_forked() -> bool:
    return os.getpid() != _IMPORTED_BY
