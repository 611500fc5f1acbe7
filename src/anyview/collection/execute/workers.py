"""Running tasks on local processes or on a Dask cluster, through one Executor interface."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

import cv2
import loky
import torch

from anyview.devices import full_precision_inference
from anyview.errors import AnyviewError, require

_CONNECT_SECONDS = 10
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Kernel caches and recent photos level off near 300 MB, which is where loky would report a leak.
_ENVIRONMENT = {**_ONE_THREAD, "LOKY_MAX_MEMORY_LEAK_SIZE": "5e8"}


def _on_one_thread(task: Callable[..., Any], *arguments: Any) -> Any:
    """So that a result does not depend on which worker gave it."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    with full_precision_inference():
        return task(*arguments)


class Workers(NamedTuple):
    executor: Executor
    slots: Callable[[], int]  # a cluster's size changes
    deaths: tuple[type[Exception], ...]

    def run(self, task: Callable[..., Any], jobs: Iterable[tuple[Any, ...]]) -> Iterator[tuple[Any, Any]]:
        """Each job's arguments and result, as they finish. Few wait at a time, whatever their number."""
        jobs, running = iter(jobs), dict[Future[Any], Any]()
        try:
            while True:
                for job in islice(jobs, max(0, 3 * self.slots() - len(running))):
                    running[self.executor.submit(_on_one_thread, task, *job)] = job
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        except self.deaths as error:
            raise AnyviewError(
                "the workers died or were cut off, perhaps for lack of memory; run again to carry on"
            ) from error
        finally:
            for future in running:
                future.cancel()


@contextmanager
def start_workers(count: int | None, scheduler: str | None) -> Iterator[Workers]:
    if scheduler is None:
        # Unlike multiprocessing, loky needs no __main__ guard, and its idle workers leave by themselves.
        size = count or loky.cpu_count()
        yield Workers(loky.get_reusable_executor(size, env=_ENVIRONMENT), lambda: size, (BrokenExecutor,))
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
            client.get_executor(pure=False), lambda: max(1, sum(client.nthreads().values())), deaths
        )
