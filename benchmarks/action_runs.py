"""What the action benchmarks share: training runs side by side, one core each."""

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import torch

from anyview.action import load_model
from anyview.action.data.datasets import find_clips
from anyview.action.evaluation import evaluate
from anyview.action.options import Options
from anyview.action.train.recipe import train
from anyview.runs.rounds import Hardware


class Job(NamedTuple):
    training: Path
    tests: Sequence[Path]
    options: Options


def _run(job: Job, scratch: Path) -> dict[str, Any]:
    torch.set_num_threads(1)
    out, start = Path(tempfile.mkdtemp(dir=scratch)), time.perf_counter()
    split = find_clips(job.training, seed=job.options.seed)
    train(
        split.training, split.validation, out, scratch / "cache", job.options, Hardware(torch.device("cpu"))
    )
    minutes, model = (time.perf_counter() - start) / 60, load_model(out, device="cpu")
    return {
        "tests": [evaluate(model, find_clips(test).test, job.options.fps).summary() for test in job.tests],
        "minutes": minutes,
        "gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "parameters": sum(weight.numel() for weight in model._network.parameters()),
    }


def run_groups(groups: dict[str, list[Job]], cores: int) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    with tempfile.TemporaryDirectory() as scratch, multiprocessing.get_context("spawn").Pool(cores) as pool:
        pending = {
            name: [pool.apply_async(_run, (job, Path(scratch))) for job in jobs]
            for name, jobs in groups.items()
        }
        for name, results in pending.items():
            yield name, [result.get() for result in results]


def spread(shares: Sequence[float | None]) -> str:
    """The mean in percent, then each run's."""
    known = [100 * share for share in shares if share is not None]
    if len(known) < 2:
        return f"{known[0]:.1f}" if known else "-"
    return f"{mean(known):.1f} ({', '.join(f'{share:.1f}' for share in known)})"
