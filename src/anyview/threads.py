"""Sharing one call's work among the cores. NumPy, OpenCV and ONNX Runtime release the GIL while they work."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar, cast

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")
OtherResult = TypeVar("OtherResult")

_MAX_THREADS = 8  # more would only wait for the GIL
_this_thread = threading.local()


def thread_count() -> int:
    """As many as OpenCV may use, which heeds a container's limit, and no more than `OMP_NUM_THREADS`."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cv2.getNumThreads(), int(limit) if limit.isdecimal() else _MAX_THREADS, _MAX_THREADS))


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, "anyview", initializer=setattr, initargs=(_this_thread, "in_pool", True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the pool's threads


def _submit(pool: ThreadPoolExecutor, work: Callable[[Item], Result], item: Item) -> Future[Result]:
    """Python closes every pool when the main thread ends. A thread that outlives it does its own work."""
    try:
        return pool.submit(work, item)
    except RuntimeError:
        done: Future[Result] = Future()
    done.set_result(work(item))
    return done


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work(item)` for each item, in order. Calls may nest, and a core that falls idle then helps another."""
    if len(items) < 2 or (size := thread_count()) == 1:
        return [work(item) for item in items]
    futures = [_submit(_pool(size), work, item) for item in items]
    try:
        own = {}
        if getattr(_this_thread, "in_pool", False):  # to wait for work that nobody has begun could deadlock
            own = {index: work(items[index]) for index, future in enumerate(futures) if future.cancel()}
        return [own[index] if index in own else future.result() for index, future in enumerate(futures)]
    finally:
        for future in futures:
            future.cancel()


def for_both(work: Callable[[int], Result]) -> tuple[Result, Result]:
    """`work(0)` and `work(1)`, one for each image of a pair."""
    first, second = in_parallel(work, (0, 1))
    return first, second


def at_once(first: Callable[[], Result], second: Callable[[], OtherResult]) -> tuple[Result, OtherResult]:
    """The results of two different calls."""
    results = in_parallel(lambda call: call(), (first, second))
    return cast(Result, results[0]), cast(OtherResult, results[1])


def chunks(count: int, max_length: int) -> list[slice]:
    """Split `range(count)` into one or more slices of about equal length, none longer than `max_length`.

    The split ignores the number of threads, so that no result depends on that number.
    """
    number = max(1, -(-count // max_length))
    return [slice(count * index // number, count * (index + 1) // number) for index in range(number)]
