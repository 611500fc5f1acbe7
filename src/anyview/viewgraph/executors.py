"""Running tasks on local processes or on a Dask cluster, through one Executor interface."""

import ctypes
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from itertools import islice
from typing import Any, NamedTuple

import loky

from anyview.errors import AnyviewError, require

_CONNECT_SECONDS, _WAIT_SECONDS = 10, 60
_IDLE_SECONDS = 45  # workers then leave their memory to the mapper
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Kernel caches and recent photos level off near 500 MB, past where loky would report a leak.
_ENVIRONMENT = {**_ONE_THREAD, "LOKY_MAX_MEMORY_LEAK_SIZE": "7e8"}


@cache
def _keep_freed_memory() -> None:
    """Dask starts its workers with MALLOC_TRIM_THRESHOLD_ at 64 kB. glibc then maps every large array
    afresh, which halves the speed. These are the values that glibc reaches by itself."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)


def _import_tasks() -> None:
    import_module("anyview.viewgraph.tasks")


def _local(count: int | None) -> tuple[Executor, int]:
    # Unlike multiprocessing, loky needs no __main__ guard, and its idle workers leave by themselves.
    size = count or loky.cpu_count()
    return loky.get_reusable_executor(
        size, timeout=_IDLE_SECONDS, env=_ENVIRONMENT, initializer=_import_tasks
    ), size


def warm_up(count: int | None) -> None:
    """Let local workers import torch while the caller does."""
    if count is None or (isinstance(count, int) and count > 0):
        _local(count)[0].submit(int)


def _on_one_thread(task: Callable[..., Any], *arguments: Any) -> Any:
    """So that a result does not depend on which worker gave it."""
    import cv2
    import torch

    from anyview.devices import full_precision_inference

    _keep_freed_memory()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    with full_precision_inference():
        return task(*arguments)


class Workers(NamedTuple):
    executor: Executor
    slots: Callable[[], int]  # a cluster's size changes
    deaths: tuple[type[Exception], ...]
    address: str = ""

    def run(self, task: Callable[..., Any], jobs: Iterable[tuple[Any, ...]]) -> Iterator[tuple[Any, Any]]:
        """Each job's arguments and result, as they finish. Few wait at a time, whatever their number."""
        jobs, running = iter(jobs), dict[Future[Any], Any]()
        try:
            while True:
                for job in islice(jobs, max(0, 3 * max(1, self.slots()) - len(running))):
                    running[self.executor.submit(_on_one_thread, task, *job)] = job
                if not running:
                    return
                self._wait_for_a_worker()
                for future in wait(running, _CONNECT_SECONDS, FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        except self.deaths as error:
            raise AnyviewError(
                "the workers died or were cut off, perhaps for lack of memory; run again to carry on"
            ) from error
        finally:
            for future in running:
                future.cancel()

    def _wait_for_a_worker(self) -> None:
        if self.slots():
            return
        warnings.warn(f"{self.address}: the Dask scheduler has no workers; waiting for one", stacklevel=1)
        deadline = time.monotonic() + _WAIT_SECONDS
        while not self.slots():
            if time.monotonic() > deadline:
                raise AnyviewError(
                    f"{self.address}: the Dask scheduler has no workers; start some, and run again"
                )
            time.sleep(0.5)


@contextmanager
def start_workers(count: int | None, scheduler: str | None) -> Iterator[Workers]:
    if scheduler is None:
        executor, size = _local(count)
        yield Workers(executor, lambda: size, (BrokenExecutor,))
        return
    require("cluster", "distributed")
    from concurrent.futures import CancelledError

    import distributed

    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AnyviewError(f"{scheduler}: no Dask scheduler answers there ({error})") from error
    with client:
        deaths = distributed.KilledWorker, CancelledError, OSError
        yield Workers(
            client.get_executor(pure=False), lambda: sum(client.nthreads().values()), deaths, scheduler
        )
