"""`stack`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import anyview
from anyview.cli.options import Band, Device, Effort, Json, Model, Seed, Transform
from anyview.cli.progress import showing_progress
from anyview.cli.registration.joined import report_joined


def stack(
    frames: Annotated[Path, typer.Argument(help="A folder of pictures, a multi-page TIFF or a video.")],
    out: Annotated[Path, typer.Option(help="Folder for the aligned frames.")],
    reference: Annotated[
        str | None, typer.Option(help="A file's name, or a frame's number from 0.", show_default="the first")
    ] = None,
    transform: Transform = "auto",
    combine: Annotated[
        Literal["mean", "median", "max", "focus", "fusion"] | None,
        typer.Option(
            help="Also write one picture of all. focus is for a focus stack, and fusion for a bracket."
        ),
    ] = None,
    mask: Annotated[
        Path | None, typer.Option(help="A picture of the frames' size. Its black parts are not matched.")
    ] = None,
    band: Band = None,
    as_json: Json = False,
    effort: Effort = "auto",
    model: Model = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Align every frame to one reference. A frame that fails is named and left out."""
    with showing_progress() as show:
        joined = anyview.stack(
            frames,
            out,
            reference=reference,
            transform=transform,
            combine=combine,
            mask=mask,
            band=band,
            effort=effort,
            model=model,
            device=device,
            seed=seed,
            progress=show,
        )
    report_joined(joined, as_json)
