"""The demo: drawn clips, a model that is trained on them, and its report."""

from pathlib import Path

from anyview.action.data.datasets import find_clips
from anyview.action.data.figures import TEST_LIST, TRAINING_LIST, demo_files, write_demo_set
from anyview.action.evaluation import Evaluation, evaluate_clips
from anyview.action.models.model import load_model
from anyview.action.options import Options
from anyview.action.training.recipe import train_split
from anyview.devices import choose_device
from anyview.output import output
from anyview.progress import Listener
from anyview.report.actions import write_report
from anyview.runs.hardware import Hardware

REPORT_FILE = "report.html"
MODEL_FOLDER = "model"


def run_demo(folder: Path, steps: int, device: str | None, progress: Listener | None = None) -> Evaluation:
    # The pose network loses these faceless figures from the side.
    options, hardware = Options(steps=steps, whole_frames=True), Hardware(choose_device(device))
    with output(folder, [], job="action demo") as out:
        out.claim(*demo_files(), REPORT_FILE)
        out.keep(*demo_files(), REPORT_FILE)  # the clips show the same in every run
        # Clips that were encoded again might differ in their bytes, and so cost a new model.
        if not all(map(out.is_intact, demo_files())):
            write_demo_set(out.stage, progress)
            out.commit()
        train_split(
            find_clips(folder / TRAINING_LIST), folder / MODEL_FOLDER, None, options, hardware, progress
        )
        model = load_model(folder / MODEL_FOLDER, device=device)
        evaluation = evaluate_clips(model, find_clips(folder / TEST_LIST).test, options.fps, None, progress)
        write_report(evaluation, out.stage(REPORT_FILE), options.fps, None)
    return evaluation
