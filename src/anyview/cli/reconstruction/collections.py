"""The options and the words that the commands on a run folder share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from anyview.cli.progress import showing_progress
from anyview.cli.terminal import report_problems, say, without_native_output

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
Run = Annotated[Path, typer.Argument(help="A folder from `anyview reconstruct`.")]
DepthSize = Annotated[
    int | None,
    typer.Option(help="The longer side of a depth map.", show_default="1000, or that of the last cloud"),
]
MovedPhotos = Annotated[Path | None, typer.Option(help="The folder of photos, if it has moved.")]
Result = TypeVar("Result")


def call_job(job: Callable[..., Result], arguments: dict[str, Any]) -> Result:
    """Call a job with the command's own arguments, and show its progress. The job logs its warnings."""
    with without_native_output(), showing_progress() as show:
        return job(**{key: value for key, value in arguments.items() if key != "as_json"}, progress=show)


def run_job(job: Callable[..., "Collection"], arguments: dict[str, Any]) -> "Collection":
    """Call `collect` or `reconstruct`, and name the photos that were left out."""
    result = call_job(job, arguments)
    report_problems(result.left_out, ())
    return result


def say_overlaps(result: "Collection") -> None:
    linked = sum(count > 0 for count in result.pairs.values())
    say(f"{linked} of {len(result.pairs)} pairs overlap, and connect {sum(map(len, result.groups))} photos.")


def say_report(result: "Collection") -> None:
    if result.is_saved:
        say(f"See {result.folder / 'report.html'}")
