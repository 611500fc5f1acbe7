"""`stack` and `mosaic`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import anyview
from anyview.cli.options import Band, Device, Effort, Json, Model, Seed, Transform
from anyview.cli.output import NO_OVERLAP, plain, report_problems
from anyview.cli.progress import showing_progress
from anyview.storage import beside


def _run(job: Any, arguments: dict[str, Any], check: Path) -> None:
    with showing_progress() as show:
        result = job(**{key: value for key, value in arguments.items() if key != "as_json"}, progress=show)
    report_problems(result.left_out, result.warnings)
    count = len(result.matrices) - len(result.left_out)
    if arguments["as_json"]:
        print(json.dumps({key: value for key, value in vars(result).items() if key != "out"}, default=plain))
    elif count < 2:
        print("No two of the pictures fit together.")
    else:
        print(
            f"{count} of {len(result.matrices)} pictures fit together, "
            f"and their matches miss by {result.error:.2f} px."
        )
        print(f"Wrote {result.out}. Check it by {check}.")
    if count < 2:
        raise typer.Exit(NO_OVERLAP)


def stack(
    frames: Annotated[Path, typer.Argument(help="A folder of pictures, a multi-page TIFF or a video.")],
    out: Annotated[Path, typer.Option(help="Folder for the aligned frames.")],
    reference: Annotated[
        str | None, typer.Option(help="A file's name, or a frame's number from 0.", show_default="the first")
    ] = None,
    transform: Transform = "auto",
    combine: Annotated[
        Literal["mean", "median"] | None, typer.Option(help="Also write one picture of all.")
    ] = None,
    band: Band = None,
    as_json: Json = False,
    effort: Effort = "auto",
    model: Model = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Align every frame to one reference. A frame that fails is named and left out."""
    _run(anyview.stack, locals(), out / "check.jpg")


def mosaic(
    photos: Annotated[Path, typer.Argument(help="A folder of pictures of a flat subject, or from one spot.")],
    out: Annotated[Path, typer.Option(help="The mosaic. NAME-layout.jpg is written beside it.")],
    band: Band = None,
    as_json: Json = False,
    effort: Effort = "auto",
    model: Model = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Join overlapping pictures, in any order, into one. Exits with 1 when no two overlap."""
    _run(anyview.mosaic, locals(), beside(out, "layout"))
