"""Progress on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from anyview.cli.terminal import note, printable
from anyview.progress import Listener, Progress

_LOG_SECONDS = 10


@contextmanager
def showing_progress() -> Iterator[Listener]:
    """Give a listener that draws bars on a terminal, and elsewhere writes a line now and then."""
    from rich.console import Console
    from rich.progress import BarColumn, TaskID, TextColumn
    from rich.progress import Progress as Bars

    console, tasks = Console(stderr=True), dict[str, TaskID]()
    started = logged = time.monotonic()  # a short run says nothing, so that a refusal is its only line
    columns = BarColumn(), TextColumn("{task.description}", markup=False)
    # Results that are printed meanwhile must stay on standard output when that is a file or a pipe.
    with Bars(
        *columns, console=console, disable=not console.is_terminal, redirect_stdout=sys.stdout.isatty()
    ) as bars:

        def show(progress: Progress) -> None:
            nonlocal logged
            if progress.stage not in tasks:
                tasks[progress.stage] = bars.add_task("", total=progress.total)
            task = tasks[progress.stage]
            bars.update(task, total=progress.total, completed=progress.done, description=printable(progress))
            # The start of a stage is logged too, or a long one would pass for the end of the last.
            since = started if progress.done in (0, progress.total) else logged
            if time.monotonic() > since + _LOG_SECONDS and not console.is_terminal:
                note(progress)
                logged = time.monotonic()

        yield show
