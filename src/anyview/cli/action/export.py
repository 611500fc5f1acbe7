from pathlib import Path
from typing import Annotated

import typer

from anyview.cli.options import ActionModelFolder
from anyview.cli.terminal import say


def export(model: ActionModelFolder, out: Annotated[Path, typer.Option(help="The .onnx file.")]) -> None:
    """Write a pose model as ONNX."""
    from anyview import action

    action.export(model, out)
    say(f"Wrote {out}: landmarks (frames, 33, 6) -> probabilities")
