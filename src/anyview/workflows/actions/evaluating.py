"""An evaluation, with its report."""

from pathlib import Path

from anyview.action.data.datasets import find_clips
from anyview.action.evaluation import Evaluation, evaluate
from anyview.action.models.model import load_model, model_files
from anyview.errors import AnyviewError, require
from anyview.output import output
from anyview.progress import Listener


def evaluate_folder(
    model: Path,
    clips: Path,
    *,
    report: Path | None,
    cache: Path | None,
    fps: float,
    device: str | None,
    progress: Listener | None = None,
) -> Evaluation:
    """Evaluate the model in a folder on the test clips of a list or a folder."""
    if report:
        require("video", "jinja2")
        if report.suffix.lower() not in (".html", ".htm"):
            raise AnyviewError(f"{report}: a report's name must end in .html")
    loaded, test = load_model(model, device=device), find_clips(clips).test
    if not test:
        raise AnyviewError(f"{clips}: holds no clips from the test camera")
    with output(None, [clips, *(clip.path for clip in test), *model_files(model)], job="evaluate") as out:
        staged = out.named(report) if report else None
        evaluation = evaluate(loaded, test, fps, cache, progress)
        if staged:
            from anyview.report.actions import write_report

            write_report(evaluation, staged, fps)
    return evaluation
