from pathlib import Path
from typing import Annotated

import typer

from anyview.cli.action.evaluate import show_summary
from anyview.cli.options import Device
from anyview.cli.progress import showing_progress
from anyview.cli.terminal import say
from anyview.errors import require


def demo(
    out: Annotated[Path, typer.Option(help="Folder for the clips, the model and the report.")] = Path(
        "anyview-action-demo"
    ),
    steps: Annotated[int, typer.Option(min=1)] = 400,
    device: Device = None,
) -> None:
    """Draw a small set, train on two of its cameras, and test on all five. Works offline."""
    require("action", "torch", "lightning", "av", "jinja2")
    from anyview.workflows.actions.demo import REPORT_FILE, run_demo

    with showing_progress() as progress:
        evaluation = run_demo(out, steps, device, progress)
    show_summary(evaluation.summary(), as_json=False)
    say(f"See {out / REPORT_FILE}")
