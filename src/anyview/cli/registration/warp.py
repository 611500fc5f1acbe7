"""`warp`."""

from pathlib import Path
from typing import Annotated

import typer

from anyview.cli.progress import showing_progress
from anyview.cli.terminal import say


def warp(
    source: Annotated[
        Path,
        typer.Argument(metavar="PICTURE_OR_CSV", help="A picture of the moving one's size, or points in it."),
    ],
    saved: Annotated[Path, typer.Option("--with", help="A file from `anyview align --save`.")],
    out: Annotated[Path, typer.Option(help="The result, in the fixed picture's frame.")],
    nearest: Annotated[
        bool | None,
        typer.Option("--nearest/--smooth", help="Keep labels from blending.", show_default="by its look"),
    ] = None,
    inverse: Annotated[bool, typer.Option("--inverse", help="Take points from fixed to moving.")] = False,
) -> None:
    """Apply a saved alignment to another picture, to labels, or to a CSV with columns x and y."""
    from anyview.workflows.registration import warp_files

    with showing_progress() as show:
        points = warp_files(source, saved, out, nearest=nearest, inverse=inverse, progress=show)
    say(f"Wrote {out}." if points is None else f"Wrote {points} points to {out}.")
