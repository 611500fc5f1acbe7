from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from anyview.cli.options import Device, Seed
from anyview.cli.progress import showing_progress
from anyview.cli.terminal import say
from anyview.errors import AnyviewError, require


def train(
    photos: Annotated[Path, typer.Argument(help="A folder of photos, subfolders included. No labels.")],
    out: Annotated[Path, typer.Option(help="Folder for the model. Run the same command again to resume.")],
    architecture: Annotated[
        str | None,
        typer.Option(
            help="gift-polar, or a published one: gift-1, gift-6, max-pool, avg-pool, subspace-pool, gfc, "
            "gas, accumulated-stability, vcnn.",
            show_default="that of --start-from, else gift-polar",
        ),
    ] = None,
    start_from: Annotated[
        str | None,
        typer.Option(help="Adapt gift-polar, gift-1, gift-6 or a model file.", show_default="random weights"),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, show_default="13000 for gift-polar from random weights, else 2000")
    ] = None,
    batch_size: Annotated[
        int | None,
        typer.Option(min=16, help="Pairs of points in a step.", show_default="384 for gift-polar, else 512"),
    ] = None,
    scales: Annotated[int | None, typer.Option(help="Halvings in the grid.", show_default="5")] = None,
    rotations: Annotated[
        int | None,
        typer.Option(help="Rotations in the grid.", show_default="5, or 8 round the full circle"),
    ] = None,
    full_circle: Annotated[
        bool | None, typer.Option(help="Spread the rotations round the circle, not from -90 to 90 degrees.")
    ] = None,
    extractor_steps: Annotated[
        int | None,
        typer.Option(min=0, help="Steps before the head's stage.", show_default="three quarters of them"),
    ] = None,
    validate_every: Annotated[
        int, typer.Option(min=1, help="Steps between validations and checkpoints.")
    ] = 250,
    workers: Annotated[
        int | None, typer.Option(min=0, help="Processes that draw the pairs.", show_default="half the cores")
    ] = None,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Train a descriptor on your own photos."""
    require("train", "torch", "lightning")
    import torch

    from anyview.devices import choose_device
    from anyview.runs.hardware import Hardware
    from anyview.training import loop
    from anyview.training.data.photos import usable_photos
    from anyview.training.recipe import Recipe

    chosen = choose_device(device)
    recipe = Recipe(
        0, 0, validate_every, seed, architecture, start_from, scales, rotations, full_circle, extractor_steps
    )
    is_polar = loop.first_network(recipe).architecture == "gift-polar"
    recipe = replace(
        recipe,
        steps=steps or (13000 if is_polar and start_from is None else 2000),
        batch_size=batch_size or (384 if is_polar else 512),
    )
    if (extractor_steps or 0) > recipe.steps:
        raise AnyviewError(f"--extractor-steps {extractor_steps} is more than the run's {recipe.steps} steps")
    cores = torch.get_num_threads()
    workers = min(cores // 2, 8) if workers is None else workers
    torch.set_num_threads(max(1, cores - workers))
    with showing_progress() as progress:
        model = loop.train(usable_photos(photos, progress), out, recipe, Hardware(chosen, workers), progress)
    say(model)
