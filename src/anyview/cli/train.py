import sys
from pathlib import Path
from typing import Annotated

import typer

from anyview.cli.options import Device, Seed
from anyview.errors import AnyviewError, require


def train(
    photos: Annotated[Path, typer.Argument(help="A folder of photos, subfolders included. No labels.")],
    out: Annotated[Path, typer.Option(help="Folder for the model. Run the same command again to resume.")],
    steps: Annotated[int, typer.Option(min=1)] = 13000,
    batch_size: Annotated[int, typer.Option(min=16, help="Pairs of keypoints in a step.")] = 384,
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
    require("train", "lightning")
    import torch

    from anyview.devices import choose_device
    from anyview.runs.rounds import Hardware
    from anyview.training import loop
    from anyview.training.photos import usable_photos

    chosen = choose_device(device)
    usable, problems = usable_photos(photos)
    for problem in problems:
        print(f"skipped {problem}", file=sys.stderr)
    if len(usable) < 2:
        raise AnyviewError(f"{photos}: training needs at least 2 usable photos, and found {len(usable)}")
    cores = torch.get_num_threads()
    workers = min(cores // 2, 8) if workers is None else workers
    torch.set_num_threads(max(1, cores - workers))
    print(
        loop.train(
            usable, out, loop.Recipe(steps, batch_size, validate_every, seed), Hardware(chosen, workers)
        )
    )
