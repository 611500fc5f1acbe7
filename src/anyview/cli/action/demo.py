import sys
from pathlib import Path
from typing import Annotated

import typer

from anyview.cli.action.evaluate import evaluate
from anyview.cli.action.train import train
from anyview.cli.options import Device
from anyview.errors import require
from anyview.storage import refuse_foreign


def demo(
    out: Annotated[Path, typer.Option(help="Folder for the clips, the model and the report.")] = Path(
        "anyview-action-demo"
    ),
    steps: Annotated[int, typer.Option(min=1)] = 400,
    device: Device = None,
) -> None:
    """Draw a small set, train on two of its cameras, and test on all five. Works offline."""
    require("action", "lightning", "av", "jinja2")
    from anyview.action.data.figures import is_demo_set, write_demo_set

    if not is_demo_set(out):
        refuse_foreign(out, ["train.csv", "test.csv", "clips", "report.html"])
    print(f"Drawing clips into {out}", file=sys.stderr)
    training, test = write_demo_set(out)
    # The pose network loses these faceless figures from the side.
    train(training, out / "model", steps=steps, whole_frames=True, device=device)
    evaluate(out / "model", test, report=out / "report.html", device=device)
    print(f"See {out / 'report.html'}")
