"""`mosaic`."""

from pathlib import Path
from typing import Annotated

import typer

import anyview
from anyview.cli.options import Band, Device, Effort, Json, Model, Seed
from anyview.cli.progress import showing_progress
from anyview.cli.registration.joined import report_joined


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
    with showing_progress() as show:
        joined = anyview.mosaic(
            photos, out, band=band, effort=effort, model=model, device=device, seed=seed, progress=show
        )
    report_joined(joined, as_json)
