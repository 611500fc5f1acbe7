"""What a command costs in time and memory. Linux only."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

ANYVIEW = [sys.executable, "-m", "anyview"]
POLL_SECONDS = 0.1


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float  # at the peak

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.gigabytes:.2f} GB"


def largest_process(processes: Sequence[psutil.Process]) -> int:
    return max(process.memory_info().rss for process in processes)


def all_processes(processes: Sequence[psutil.Process]) -> int:
    """Sum the proportional set sizes, so that pages which workers share count once."""
    return sum(process.memory_full_info().pss for process in processes)


def _cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run_measured(
    *commands: Sequence[object], memory: Callable[[Sequence[psutil.Process]], int] = largest_process
) -> tuple[bytes, Cost]:
    """Run commands in turn, and give what they printed and what they cost together.

    Memory is polled, since the system's own figure for a child would include this process's peak.
    """
    start, cpu, peak = time.perf_counter(), _cpu_seconds(), 0
    with tempfile.TemporaryFile() as printed:
        for command in commands:
            process = psutil.Popen(list(map(str, command)), stdout=printed)
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, memory([process, *process.children(recursive=True)]))
                time.sleep(POLL_SECONDS)
            if process.returncode:
                raise subprocess.CalledProcessError(process.returncode, process.args)
        printed.seek(0)
        return printed.read(), Cost(time.perf_counter() - start, _cpu_seconds() - cpu, peak / 1e9)
