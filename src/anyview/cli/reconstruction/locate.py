"""`anyview locate`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import anyview
from anyview.cli.options import Device, Json, Seed
from anyview.cli.progress import showing_progress
from anyview.cli.reconstruction.collections import Run
from anyview.cli.terminal import NO_OVERLAP, say, say_json, without_native_output

if TYPE_CHECKING:
    from anyview.reconstruction.result import Location


def locate(
    run: Run,
    photos: Annotated[list[Path], typer.Argument(help="New photos, or folders of them.")],
    as_json: Json = False,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Find where photos were taken, in a finished model. Exits with 1 when none is there."""
    with without_native_output(), showing_progress() as show:
        locations = anyview.locate(run, photos, device=device, seed=seed, progress=show)
    if as_json:
        say_json({"photos": [vars(location) for location in locations]})
    else:
        say(*map(_summary, locations))
    if not any(location.located for location in locations):
        raise typer.Exit(NO_OVERLAP)


def _summary(location: "Location") -> str:
    if location.centre is None or location.rotation is None:
        return f"{location.name}: is not in this model"
    centre = " ".join(f"{value:.3f}" for value in location.centre)
    direction = " ".join(f"{value:.3f}" for value in location.rotation[2])
    return f"{location.name}: at {centre}, looking along {direction}, on {location.inliers} points"
