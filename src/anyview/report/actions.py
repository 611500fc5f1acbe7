"""An evaluation as one HTML file that opens offline."""

import base64
import io
from pathlib import Path

import numpy as np
from PIL import Image

from anyview.action.data.clips import Clip
from anyview.action.data.sampling import WholeClip
from anyview.action.data.streams import ClipReader
from anyview.action.evaluation import Evaluation
from anyview.media.video import stream_frames
from anyview.report.pages import write_page

_WORST = 12
_STRIP_FRAMES = 6
_STRIP_SIZE = 96  # pixels


def _film_strip(clip: Clip, fps: float) -> str:
    whole = WholeClip(ClipReader(fps, lambda path, fps: stream_frames(path, _STRIP_SIZE, fps)).frames(clip))
    buffer = io.BytesIO()
    Image.fromarray(np.hstack(list(whole.sample(_STRIP_FRAMES)))).save(buffer, "JPEG", quality=85)
    return base64.b64encode(buffer.getvalue()).decode()


def write_report(evaluation: Evaluation, path: Path, fps: float) -> None:
    labels, truth, probabilities = evaluation.model.labels, evaluation.truth, evaluation.probabilities
    predicted = probabilities.argmax(1)
    has_images = evaluation.model._network.architecture.input != "skeleton"
    margin = np.where(truth, probabilities, 1).min(1) - np.where(truth, 0, probabilities).max(1)
    worst = [
        {
            "clip": evaluation.clips[index],
            "predicted": labels[predicted[index]] if probabilities[index].any() else "nobody",
            "probability": probabilities[index].max(),
            "strip": _film_strip(evaluation.clips[index], fps) if has_images else None,
        }
        for index in np.argsort(margin)[:_WORST]
        if margin[index] <= 0
    ]
    confusion = truth.T.astype(int) @ (
        np.eye(len(labels), dtype=int)[predicted] * probabilities.any(1, keepdims=True)
    )
    write_page(
        "actions.html",
        path,
        summary=evaluation.summary(),
        labels=labels,
        confusion=confusion.tolist(),
        worst=worst,
    )
