"""`anyview demo`"""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from anyview.cli.options import Device
from anyview.cli.progress import showing_progress
from anyview.cli.reconstruction import orthophoto, reconstruct
from anyview.cli.registration import mosaic
from anyview.cli.terminal import NO_OVERLAP, say
from anyview.errors import require


def demo(
    job: Annotated[
        Literal["match", "mosaic", "flight"],
        typer.Argument(help="A rotated close-up, nine pieces of a photo, or a drone's flight and its map."),
    ] = "match",
    out: Annotated[Path, typer.Option(help="Folder for the input and the results.")] = Path("anyview-demo"),
    device: Device = None,
) -> None:
    """Run a job on sample input, offline. For video there is `anyview action demo`."""
    {"match": _match, "mosaic": _mosaic, "flight": _flight}[job](out, device)


def _say_command(*words: object) -> None:
    say(f"$ anyview {shlex.join(map(str, words))}")


def _match(out: Path, device: str | None) -> None:
    import numpy as np

    from anyview.report.summaries import match_summary
    from anyview.workflows.demos import photo

    result, errors = photo.match_close_up(out, device)
    say(
        f"Matched {out / photo.PHOTO_FILE} with {out / photo.CLOSE_UP_FILE}, "
        f"which is rotated {photo.ROTATION:g} degrees and zoomed {photo.ZOOM:g}x.",
        match_summary(result),
    )
    if not result.verified:
        raise typer.Exit(NO_OVERLAP)
    say(
        f"The median match lies {np.median(errors):.2f} pixels from the truth.",
        f"See {out / photo.PLOT_FILE}",
    )


def _mosaic(out: Path, device: str | None) -> None:
    from anyview.workflows.demos.photo import write_pieces

    pieces, joined = out / "pieces", out / "mosaic.png"
    write_pieces(pieces)
    _say_command("mosaic", pieces, "--out", joined)
    mosaic(pieces, joined, device=device)


def _flight(out: Path, device: str | None) -> None:
    from anyview.workflows.collections import NEEDED_MODULES

    require("collections", *NEEDED_MODULES)
    from anyview.workflows.demos.flight import write_flight

    photos, run = out / "flight", out / "run"
    with showing_progress() as progress:
        write_flight(photos, progress)
    _say_command("reconstruct", photos, "--out", run)
    reconstruct(photos, run, device=device)
    _say_command("orthophoto", run)
    orthophoto(run)
