"""What the action benchmarks share: training runs side by side, one core each."""

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import cv2
import torch
from action_baseline import Baseline

from anyview.action import ActionModel, load_model
from anyview.action.data.clips import Clip
from anyview.action.data.datasets import Split, find_clips
from anyview.action.evaluation import evaluate_clips
from anyview.action.options import Options
from anyview.action.training.recipe import train_split
from anyview.runs.hardware import Hardware


class Job(NamedTuple):
    training: Path
    tests: Sequence[Path]
    options: Options


def trained(
    training: Sequence[Clip], validation: Sequence[Clip], options: Options, cache: Path
) -> ActionModel:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as out:
        train_split(
            Split(list(training), list(validation), []),
            Path(out),
            cache,
            options,
            Hardware(torch.device("cpu")),
        )
        return load_model(out, device="cpu")


def run_job(job: Job, cache: Path) -> dict[str, Any]:
    start, split = time.perf_counter(), find_clips(job.training)
    model = trained(split.training, split.validation, job.options, cache)
    minutes, threshold = (time.perf_counter() - start) / 60, model._card.person_threshold
    results = [evaluate_clips(model, find_clips(test).test, job.options.fps, cache) for test in job.tests]
    linear = None if threshold is None else Baseline(split.test, cache, threshold)
    return {
        "tests": [result.summary() for result in results],
        "linear": [
            replace(one, probabilities=linear.scores(one.clips)).summary() for one in results if linear
        ],
        "input": "fused" if model._card.fused else model._network.architecture.input,
        "minutes": minutes,
        "gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "parameters": sum(weight.numel() for weight in model._network.parameters()),
    }


def run_groups(
    groups: dict[str, list[Job]], cores: int, cache: Path | None = None
) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    with tempfile.TemporaryDirectory() as scratch, multiprocessing.get_context("spawn").Pool(cores) as pool:
        pending = {
            name: [pool.apply_async(run_job, (job, cache or Path(scratch))) for job in jobs]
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
