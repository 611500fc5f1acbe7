import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from anyview.action.options import Options
from anyview.cli.options import ActionModelFolder, Clips, Device, Fps, Json
from anyview.errors import AnyviewError, require
from anyview.storage import refuse_overwriting


def evaluate(
    model: ActionModelFolder,
    clips: Clips,
    as_json: Json = False,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report to this file.")] = None,
    cache: Annotated[
        Path | None, typer.Option(help="Folder that keeps the clips' tracks for the next run.")
    ] = None,
    fps: Fps = Options.fps,
    device: Device = None,
) -> None:
    """Measure accuracy on cameras that were, and were not, in training."""
    from anyview.action import evaluation, load_model
    from anyview.action.data.datasets import find_clips

    if report:
        require("video", "jinja2")
        if report.suffix.lower() not in (".html", ".htm"):
            raise AnyviewError(f"{report}: a report's name must end in .html")
    loaded, test = load_model(model, device=device), find_clips(clips).test
    refuse_overwriting([report], [clips, *(clip.path for clip in test)])
    if not test:
        raise AnyviewError(f"{clips}: holds no clips from the test camera")
    result = evaluation.evaluate(loaded, test, fps, cache)
    summary = result.summary()
    for warning in summary["warnings"]:
        print(f"warning: {warning}", file=sys.stderr)
    print(json.dumps(summary) if as_json else _in_words(summary))
    if report:
        from anyview.report.actions import write_report

        write_report(result, report, fps)


def _in_words(summary: dict[str, Any]) -> str:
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
    width = max(len(name) for section in sections for name in section)
    lines = [f"{'':{width}}  accuracy   95% interval  clips"]
    for section in filter(None, sections):
        for name, row in section.items():
            low, high = row["interval"]
            lines.append(
                f"{name:{width}}  {row['accuracy']:8.1%}  {f'{low:.0%} to {high:.0%}':>13}  {row['clips']:5}"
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
    return "\n".join(lines)
