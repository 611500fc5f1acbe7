"""Where a view graph's tasks run: in this process, in local processes, or on a Dask cluster."""

import ctypes
import logging
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from functools import cache
from importlib import import_module
from itertools import islice
from typing import Any, Protocol, Self, TypeVar

from anyview.errors import AnyviewError, require
from anyview.forks import is_forked

_logger = logging.getLogger(__name__)
T = TypeVar("T")
Arguments = tuple[Any, ...]

_CONNECT_SECONDS = 10
_WAIT_SECONDS = 60  # for a cluster's first worker
_IDLE_SECONDS = 45  # local workers then leave their memory to the mapper
_QUEUED_PER_WORKER = 3  # tasks
_M_TRIM_THRESHOLD = -1  # from malloc.h
_M_MMAP_THRESHOLD = -3
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Kernel caches and recent images level off near 500 MB, past where loky would report a leak.
_ENVIRONMENT = {**_ONE_THREAD, "LOKY_MAX_MEMORY_LEAK_SIZE": "7e8"}


class Executor(Protocol):
    def run(self, task: Callable[..., T], jobs: Iterable[Arguments]) -> Iterator[tuple[Arguments, T]]:
        """Call the task with each job's arguments, and give those with the result as each call finishes."""


class Serial:
    """Runs every task in this process, which shares each among its threads.

    Examples:
        >>> graph = build_view_graph("photos", executor=Serial())
    """

    def run(self, task: Callable[..., T], jobs: Iterable[Arguments]) -> Iterator[tuple[Arguments, T]]:
        return ((job, task(*job)) for job in jobs)


class Processes:
    """Runs tasks in local processes of one thread each, which start at once. Needs the collections extra.

    Args:
        count: How many. The default is one a core.

    Examples:
        >>> graph = build_view_graph("photos", executor=Processes(4))
    """

    def __init__(self, count: int | None = None) -> None:
        require("collections", "loky")
        import loky

        # Unlike multiprocessing, loky needs no __main__ guard, and its idle workers leave by themselves.
        self._count = count or loky.cpu_count()
        self._pool = loky.get_reusable_executor(
            self._count, timeout=_IDLE_SECONDS, env=_ENVIRONMENT, initializer=_import_tasks
        )
        self._pool.submit(int)  # so that the workers import the matcher while the caller does

    def run(self, task: Callable[..., T], jobs: Iterable[Arguments]) -> Iterator[tuple[Arguments, T]]:
        return _run_on_pool(self._pool, task, jobs, lambda: self._count, (futures.BrokenExecutor,))


def local_executor(count: int | None) -> Executor:
    """`Processes`, where this process can have any. A forked one has lost its pool's threads."""
    return Serial() if is_forked() or multiprocessing.current_process().daemon else Processes(count)


class Dask:
    """Runs tasks on a Dask cluster, which repeats those of a lost worker. Needs the cluster extra.

    Every worker must see the images, a folder store and any model file at the same paths as the caller.

    Args:
        address: The scheduler's.

    Raises:
        AnyviewError: No scheduler answers there.

    Examples:
        >>> with Dask("tcp://localhost:8786") as cluster, FolderStore("/data/cache") as store:
        ...     groups = build_view_graph("/data/photos", store=store, executor=cluster).groups()
    """

    def __init__(self, address: str) -> None:
        require("cluster", "distributed")
        import distributed

        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise AnyviewError(f"{address}: no Dask scheduler answers there ({error})") from error
        self._address = address
        self._deaths = distributed.KilledWorker, futures.CancelledError, OSError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def run(self, task: Callable[..., T], jobs: Iterable[Arguments]) -> Iterator[tuple[Arguments, T]]:
        pool = self._client.get_executor(pure=False)
        return _run_on_pool(pool, task, jobs, self._wait_for_workers, self._deaths)

    def _wait_for_workers(self) -> int:
        """The number of threads that the cluster has now, once it has any."""
        deadline = None
        while not (count := sum(self._client.nthreads().values())):
            if deadline is None:
                _logger.warning("%s: the Dask scheduler has no workers; waiting for one", self._address)
                deadline = time.monotonic() + _WAIT_SECONDS
            elif time.monotonic() > deadline:
                raise AnyviewError(
                    f"{self._address}: the Dask scheduler has no workers; start some, and run again"
                )
            time.sleep(0.5)
        return count


def _run_on_pool(
    pool: futures.Executor,
    task: Callable[..., T],
    jobs: Iterable[Arguments],
    worker_count: Callable[[], int],
    deaths: tuple[type[BaseException], ...],
) -> Iterator[tuple[Arguments, T]]:
    """Few jobs are queued at a time, whatever their number. `deaths` are the errors for lost workers."""
    jobs, running = iter(jobs), dict[futures.Future[T], Arguments]()
    try:
        while True:
            for job in islice(jobs, max(0, _QUEUED_PER_WORKER * worker_count() - len(running))):
                running[pool.submit(_on_one_thread, task, *job)] = job
            if not running:
                return
            for future in futures.wait(running, _CONNECT_SECONDS, futures.FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    except deaths as error:
        raise AnyviewError(
            "the workers died or were cut off, perhaps for lack of memory; run again to carry on"
        ) from error
    finally:
        for future in running:
            future.cancel()


def _import_tasks() -> None:
    import_module("anyview.viewgraph.tasks")


@cache
def _keep_freed_memory() -> None:
    """Dask starts its workers with MALLOC_TRIM_THRESHOLD_ at 64 kB. glibc then maps every large array
    afresh, which halves the speed. These are the values that glibc reaches by itself."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)


def _on_one_thread(task: Callable[..., T], *arguments: Any) -> T:
    """So that a result does not depend on which worker gave it."""
    import cv2

    _keep_freed_memory()
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    cv2.setNumThreads(1)
    return task(*arguments)
