import json
import math
from pathlib import Path
from typing import Annotated

import typer

from anyview.cli.options import Device, Json, Model, Seed
from anyview.errors import AnyviewError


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
        str, typer.Option(help="Shrink each second picture this many times, or at random within 2.83:4.")
    ] = "1",
    max_keypoints: Annotated[int, typer.Option(min=1, help="In each picture.")] = 1024,
    as_json: Json = False,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Score a descriptor: PCK at 1, 2 and 5 pixels, and homography accuracy."""
    rotations, zooms = _span("--rotation", rotation, -math.inf), _span("--zoom", zoom, 1)
    from rich.console import Console
    from rich.progress import track

    from anyview.media.sequences import list_known_pairs
    from anyview.training import evaluation
    from anyview.weights import SHIPPED

    console = Console(stderr=True)
    pairs = track(
        list_known_pairs(sequences),
        "Scoring",
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    report = evaluation.evaluate(
        pairs, rotations, zooms, seed, model=model or SHIPPED, device=device, max_keypoints=max_keypoints
    )
    if as_json:
        print(json.dumps(report))
        return
    print(f"{len(report['pairs'])} pairs")
    for title, key in (("PCK", "pck"), ("Homography accuracy", "homography")):
        print(f"{title}:", ", ".join(f"{share:.1%} at {pixels} px" for pixels, share in report[key].items()))
