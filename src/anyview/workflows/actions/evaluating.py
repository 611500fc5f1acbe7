"""An evaluation, with its report."""

import os
from pathlib import Path

from anyview.action.evaluation import Evaluation, clip_tracker, evaluate_clips
from anyview.action.models.model import ModelSource, as_model, model_files
from anyview.action.tracks.spooling import ClipSource, listed_clips
from anyview.errors import AnyviewError, require
from anyview.media.video import DEFAULT_FPS
from anyview.output import output
from anyview.progress import Listener


def evaluate(
    model: ModelSource,
    clips: ClipSource,
    *,
    report: str | os.PathLike[str] | None = None,
    threshold: float | None = None,
    cache: str | os.PathLike[str] | None = None,
    fps: float = DEFAULT_FPS,
    device: str | None = None,
    progress: Listener | None = None,
) -> Evaluation:
    """Measure a model's accuracy, on cameras that were in training and on those that were not.

    Args:
        model: A model, or its folder.
        clips: Labelled clips, in any form that `train` takes.
        report: An HTML file to write, with a confusion matrix and the worst clips.
        threshold: The probability, from 0 to 1, under which an action is `unknown`. By default, the model's.
        cache: A folder that keeps the clips' tracks for the next run.
        fps: The rate of frames that carry no times, in frames a second.
        device: Where to load a model's folder: "cpu", "cuda" or "cuda:N".
        progress: Is called with a `Progress` as the clips are classified.

    Returns:
        Each clip's probabilities, and the figures.

    Raises:
        AnyviewError: The model or some clips cannot be read, or a label was not taught.

    Examples:
        >>> action.evaluate("model", "test.csv").accuracy
        0.94
    """
    if report:
        require("video", "jinja2")
        if Path(report).suffix.lower() not in (".html", ".htm"):
            raise AnyviewError(f"{report}: a report's name must end in .html")
    loaded, kept = as_model(model, threshold, device), Path(cache) if cache else None
    with listed_clips(clips) as found:
        lists = [clips] if isinstance(clips, str | os.PathLike) else []
        if not found.test:
            raise AnyviewError(
                f"{clips}: holds no clips from the test camera" if lists else "there are no clips"
            )
        with output(
            None, [*lists, *(clip.path for clip in found.test), *model_files(model)], job="evaluate"
        ) as out:
            staged = out.named(Path(report)) if report else None
            evaluation = evaluate_clips(loaded, found.test, fps, kept, progress)
            if staged:
                from anyview.report.actions import write_report

                write_report(evaluation, staged, fps, clip_tracker(loaded, fps, kept))
    return evaluation
