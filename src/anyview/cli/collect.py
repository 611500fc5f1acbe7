"""`collect` and `reconstruct`, which take the same options."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, TaskID
from rich.progress import Progress as Bars

import anyview
from anyview.cli.options import Device, Effort, Model, Seed
from anyview.cli.output import NO_OVERLAP
from anyview.collection.progress import Listener, Progress

_LOG_SECONDS = 10


@contextmanager
def _showing_progress() -> Iterator[Listener]:
    """Bars on a terminal, and a line now and then in a log."""
    console, tasks, logged = Console(stderr=True), dict[str, TaskID](), 0.0
    with Bars(BarColumn(), "{task.description}", console=console, disable=not console.is_terminal) as bars:

        def show(progress: Progress) -> None:
            nonlocal logged
            if progress.stage not in tasks:
                tasks[progress.stage] = bars.add_task("", total=progress.total)
            bars.update(tasks[progress.stage], completed=progress.done, description=str(progress))
            is_due = progress.done == progress.total or time.monotonic() > logged + _LOG_SECONDS
            if is_due and not console.is_terminal:
                print(progress, file=sys.stderr, flush=True)
                logged = time.monotonic()

        yield show


def collect(
    context: typer.Context,
    photos: Annotated[Path, typer.Argument(help="A folder of photos, subfolders included.")],
    out: Annotated[Path, typer.Option(help="Folder for the results. Run again to resume, or to add photos.")],
    pairs: Annotated[
        str,
        typer.Option(
            help="all, retrieval, sequential, or a file of two names a line. auto is all up to 50 photos."
        ),
    ] = "auto",
    neighbours: Annotated[
        int, typer.Option(min=1, help="Partners a photo, in retrieval or in sequence.")
    ] = 10,
    effort: Effort = "auto",
    max_keypoints: Annotated[int, typer.Option(min=1, help="In each photo.")] = 4096,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Local processes.", show_default="one a core")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address, to work there.")] = None,
    model: Model = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    with_models = context.command.name == "reconstruct"
    with _showing_progress() as show:
        result = (anyview.reconstruct if with_models else anyview.collect)(
            photos,
            out,
            pairs=pairs,
            neighbours=neighbours,
            effort=effort,
            max_keypoints=max_keypoints,
            workers=workers,
            scheduler=scheduler,
            model=model,
            device=device,
            seed=seed,
            progress=show,
        )
    for name, why in result.left_out.items():
        print(f"left out {name}: {why}", file=sys.stderr)
    for warning in result.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    linked = sum(count > 0 for count in result.pairs.values())
    print(
        f"{linked} of {len(result.pairs)} pairs overlap, and connect {sum(map(len, result.groups))} photos."
    )
    for index, names in enumerate(result.models):
        print(f"{out / 'sparse' / str(index)}: {len(names)} photos")
    print(f"See {out / 'report.html'}")
    if with_models and not result.models:
        print("No model could be built.")
        raise typer.Exit(NO_OVERLAP)
