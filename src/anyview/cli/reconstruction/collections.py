"""The options and the words that `collect` and `reconstruct` share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from anyview.cli.progress import showing_progress
from anyview.cli.terminal import report_problems, say

if TYPE_CHECKING:
    from anyview.reconstruction.result import Collection

Photos = Annotated[Path, typer.Argument(help="A folder of photos, subfolders included, or a video.")]
Out = Annotated[Path, typer.Option(help="Folder for the results. Run again to resume, or to add photos.")]
Pairs = Annotated[
    str,
    typer.Option(
        help="all, retrieval, sequential, or a file of two names a line. auto is all up to 50 photos."
    ),
]
Neighbours = Annotated[int, typer.Option(min=1, help="Partners a photo, by GPS, retrieval or sequence.")]
Keypoints = Annotated[int, typer.Option(min=1, help="In each photo.")]
MaxSize = Annotated[
    int | None,
    typer.Option(min=1, help="Read photos at up to this longer side.", show_default="2 megapixels"),
]
Masks = Annotated[
    Path | None, typer.Option(help="A folder with NAME.jpg.png for NAME.jpg; black is ignored.")
]
Workers = Annotated[int | None, typer.Option(min=1, help="Local processes.", show_default="one a core")]
Scheduler = Annotated[str | None, typer.Option(help="A Dask scheduler's address, to work there.")]


def run_job(job: Callable[..., "Collection"], arguments: dict[str, Any]) -> "Collection":
    """Call `collect` or `reconstruct` with the command's own arguments. The job logs its warnings."""
    with showing_progress() as show:
        result = job(**{key: value for key, value in arguments.items() if key != "as_json"}, progress=show)
    report_problems(result.left_out, ())
    return result


def say_overlaps(result: "Collection") -> None:
    linked = sum(count > 0 for count in result.pairs.values())
    say(f"{linked} of {len(result.pairs)} pairs overlap, and connect {sum(map(len, result.groups))} photos.")


def say_report(result: "Collection") -> None:
    if result.is_saved:
        say(f"See {result.folder / 'report.html'}")
