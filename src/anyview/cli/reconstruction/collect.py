"""`anyview collect`"""

import typer

import anyview
from anyview.cli.options import Device, Effort, Model, Seed
from anyview.cli.reconstruction.collections import (
    Keypoints,
    Masks,
    MaxSize,
    Neighbours,
    Out,
    Pairs,
    Photos,
    Scheduler,
    Workers,
    run_job,
    say_overlaps,
    say_report,
)
from anyview.cli.terminal import NO_OVERLAP


def collect(
    photos: Photos,
    out: Out,
    pairs: Pairs = "auto",
    neighbours: Neighbours = 10,
    effort: Effort = "auto",
    max_keypoints: Keypoints = 4096,
    max_size: MaxSize = None,
    masks: Masks = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    model: Model = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Match a folder of photos, and write hloc's files and a report."""
    result = run_job(anyview.collect, locals())
    say_overlaps(result)
    say_report(result)
    if not result.is_saved:
        raise typer.Exit(NO_OVERLAP)
