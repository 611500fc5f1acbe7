import sys
from pathlib import Path
from typing import Annotated

import typer

from anyview.cli.action.evaluate import evaluate
from anyview.cli.action.train import train
from anyview.cli.options import Device
from anyview.errors import require


def demo(
    out: Annotated[Path, typer.Option(help="Folder for the clips, the model and the report.")] = Path(
        "anyview-action-demo"
    ),
    steps: Annotated[int, typer.Option(min=1)] = 400,
    device: Device = None,
) -> None:
    """Draw a small set, train on two of its cameras, and test on all five. Works offline."""
    require("action", "lightning", "av", "jinja2")
    from anyview.action.data.figures import write_demo_set

    print(f"Drawing clips into {out}", file=sys.stderr)
    training, test = write_demo_set(out)
    train(training, out / "model", steps=steps, device=device)
    evaluate(out / "model", test, report=out / "report.html", device=device)
    print(f"See {out / 'report.html'}")
