import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from anyview import action
from anyview.action.options import Options
from anyview.cli.options import ActionModelFolder, Device, Fps, Json


def predict(
    model: ActionModelFolder,
    video: Annotated[Path, typer.Argument(help="A video, a folder of frames, or a .npy of joints.")],
    as_json: Json = False,
    window: Annotated[
        float | None, typer.Option(help="Seconds seen at once.", show_default="the training clips' median")
    ] = None,
    fps: Fps = Options.fps,
    device: Device = None,
) -> None:
    """Label a clip, or give a long video's timeline."""
    result = action.predict(action.load_model(model, device=device), video, fps=fps, window=window)
    if as_json:
        print(json.dumps(asdict(result)))
        return
    print(f"{result.label} ({result.probabilities[result.label]:.0%})")
    for segment in result.timeline if len(result.timeline) > 1 else []:
        print(f"{segment.start:8.1f} to {segment.end:8.1f} s  {segment.label} ({segment.probability:.0%})")
