from pathlib import Path
from typing import Annotated, Any

import typer

from anyview.action.options import Options
from anyview.cli.options import ActionModelFolder, Clips, Device, Fps, Json, Threshold
from anyview.cli.progress import showing_progress
from anyview.cli.terminal import printable, report_problems, say, say_json


def evaluate(
    model: ActionModelFolder,
    clips: Clips,
    as_json: Json = False,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report to this file.")] = None,
    threshold: Threshold = None,
    cache: Annotated[
        Path | None, typer.Option(help="Folder that keeps the clips' tracks for the next run.")
    ] = None,
    fps: Fps = Options.fps,
    device: Device = None,
) -> None:
    """Measure accuracy on cameras that were, and were not, in training."""
    from anyview import action

    with showing_progress() as progress:
        evaluation = action.evaluate(
            model,
            clips,
            report=report,
            threshold=threshold,
            cache=cache,
            fps=fps,
            device=device,
            progress=progress,
        )
    show_summary(evaluation.summary(), as_json)


def show_summary(summary: dict[str, Any], as_json: bool) -> None:
    report_problems({}, summary["warnings"])
    if as_json:
        say_json(summary)
    else:
        say(*_in_words(summary))


def _in_words(summary: dict[str, Any]) -> list[str]:
    details = summary["details"]
    groups = {"all": "all clips", "seen": "seen cameras", "unseen": "unseen cameras"}
    unseen = summary["unseen_cameras"]
    sections = [
        {groups[name]: row for name, row in details["groups"].items() if row},
        {
            f"camera {name}" + " (unseen)" * (name in unseen): row
            for name, row in details["per_camera"].items()
        },
        details["per_class"],
    ]
    width = max(len(printable(name)) for section in sections for name in section)
    lines = [f"{'':{width}}  accuracy   95% interval  clips"]
    for section in filter(None, sections):
        for name, row in section.items():
            low, high = row["interval"]
            interval = f"{low:.0%} to {high:.0%}"
            lines.append(
                f"{printable(name):{width}}  {row['accuracy']:8.1%}  {interval:>13}  {row['clips']:5}"
            )
        lines.append("")
    lines.append(f"mean accuracy per class {summary['mean_class_accuracy']:.1%}")
    for name, value in (summary["mean_average_precision"] or {}).items():
        if value is not None:
            lines.append(f"mean average precision, {groups[name]} {value:.1%}")
    if summary["unknown"]:
        lines.append(f"predict would call {summary['unknown']:.1%} of the clips unknown")
    if summary["event_recall"] is not None:
        lines.append(
            f"in {60 * summary['events']['hours']:.1f} minutes of uncut video, "
            f"{summary['event_recall']:.1%} of the events are found, "
            f"with {summary['false_alarms_per_hour']:.1f} false alarms an hour"
        )
    return lines
