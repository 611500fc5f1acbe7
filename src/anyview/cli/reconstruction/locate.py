import json
from pathlib import Path
from typing import Annotated

import typer

import anyview
from anyview.cli.options import Device, Json, Seed
from anyview.cli.output import NO_OVERLAP, plain


def locate(
    run: Annotated[Path, typer.Argument(help="A folder from `anyview reconstruct`.")],
    photos: Annotated[list[Path], typer.Argument(help="New photos, or folders of them.")],
    as_json: Json = False,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Find where photos were taken, in a finished model. Exits with 1 when none is there."""
    locations = anyview.locate(run, photos, device=device, seed=seed)
    if as_json:
        print(json.dumps({"photos": [vars(one) for one in locations]}, default=plain))
    for one in () if as_json else locations:
        if one.centre is None or one.rotation is None:
            print(f"{one.name}: is not in this model")
        else:
            place, way = (
                " ".join(f"{value:.3f}" for value in vector) for vector in (one.centre, one.rotation[2])
            )
            print(f"{one.name}: at {place}, looking along {way}, on {one.inliers} points")
    if not any(one.located for one in locations):
        raise typer.Exit(NO_OVERLAP)
