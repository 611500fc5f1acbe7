"""`mosaic`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import anyview
from anyview.cli.options import Band, Device, Effort, Json, Model, Seed
from anyview.cli.progress import showing_progress
from anyview.cli.registration.joined import report_joined


def mosaic(
    images: Annotated[
        Path, typer.Argument(help="A folder of tiles or photos, or an OME-TIFF of stage positions.")
    ],
    out: Annotated[Path, typer.Option(help="The mosaic. NAME-layout.jpg is written beside it.")],
    transform: Annotated[
        Literal["auto", "translation", "rigid", "similarity", "rotation", "affine", "homography"],
        typer.Option(help="One kind for all. rotation is that of a camera about one spot."),
    ] = "auto",
    exposure: Annotated[
        Literal["auto", "even", "keep"], typer.Option(help="auto evens only photos whose exposure differs.")
    ] = "auto",
    positions: Annotated[
        Path | None, typer.Option(help="Fiji's TileConfiguration.txt, or a CSV with file, x and y.")
    ] = None,
    mask: Annotated[
        Path | None, typer.Option(help="A picture of the tiles' size. Its black parts are left out of each.")
    ] = None,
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
            images,
            out,
            transform,
            exposure,
            positions,
            mask,
            band=band,
            effort=effort,
            model=model,
            device=device,
            seed=seed,
            progress=show,
        )
    report_joined(joined, as_json)
