import math
from pathlib import Path
from typing import Annotated

import typer

from anyview.cli.options import Device, Json, Model, Seed
from anyview.cli.progress import showing_progress
from anyview.cli.terminal import say, say_json
from anyview.errors import AnyviewError
from anyview.progress import metered


def _span(option: str, text: str, lowest: float) -> tuple[float, float]:
    try:
        numbers = [float(part) for part in text.split(":")]
    except ValueError:
        numbers = []
    if len(numbers) not in (1, 2) or not all(math.isfinite(number) for number in numbers):
        raise AnyviewError(f"{option} {text}: give a number, or a range such as 2:4")
    if min(numbers) < lowest:
        raise AnyviewError(f"{option} {text}: must be at least {lowest:g}")
    return min(numbers), max(numbers)


def evaluate(
    sequences: Annotated[Path, typer.Argument(help="A folder in HPatches or Oxford layout.")],
    model: Model = None,
    rotation: Annotated[
        str,
        typer.Option(help="Rotate each second image by these degrees, or at random within 0:360."),
    ] = "0",
    zoom: Annotated[
        str, typer.Option(help="Shrink each second image this many times, or at random within 2.83:4.")
    ] = "1",
    max_keypoints: Annotated[int, typer.Option(min=1, help="In each image.")] = 1024,
    as_json: Json = False,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Score a descriptor: PCK at 1, 2 and 5 pixels, and homography accuracy."""
    rotations, zooms = _span("--rotation", rotation, -math.inf), _span("--zoom", zoom, 1)
    from anyview.media.sequences import list_known_pairs
    from anyview.training import evaluation
    from anyview.weights import SHIPPED

    pairs = list_known_pairs(sequences)
    with showing_progress() as progress:
        report = evaluation.evaluate(
            metered(pairs, progress, "scoring"),
            rotations,
            zooms,
            seed,
            model=model or SHIPPED,
            device=device,
            max_keypoints=max_keypoints,
        )
    if as_json:
        say_json(report)
        return
    say(f"{len(report['pairs'])} pairs")
    for title, key in (("PCK", "pck"), ("Homography accuracy", "homography")):
        say(f"{title}: " + ", ".join(f"{share:.1%} at {pixels} px" for pixels, share in report[key].items()))
