"""An evaluation as one HTML file that opens offline."""

import base64
import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from anyview.action.data.clips import Clip, tracks_table
from anyview.action.data.streams import ClipReader
from anyview.action.evaluation import Evaluation
from anyview.action.inputs.classifier import Classifier
from anyview.action.people.sightings import SIGHTING
from anyview.action.timelines import UNKNOWN
from anyview.action.tracks.cache import ClipTracker
from anyview.action.tracks.samples import main_track
from anyview.errors import NobodyError
from anyview.report.pages import write_page
from anyview.report.people import drawn

_WORST = 12
_STILLS = 6  # of each clip
_STILL_SIDE = 320  # pixels, of the longer side
_BACKGROUND = 235  # the grey behind joints that come without video


def _times(seconds: float) -> list[float]:
    return [(index + 0.5) / _STILLS * seconds for index in range(_STILLS)]


def _people_at(sightings: np.ndarray, time: float) -> np.ndarray:
    return sightings[(sightings["start"] < time) & (time <= sightings["end"])]


def _video_stills(clip: Clip, fps: float, sightings: np.ndarray) -> Iterator[np.ndarray]:
    times = _times(max(frame.end for frame in ClipReader(fps).frames(clip)))
    for frame in ClipReader(fps).frames(clip):
        while times and times[0] <= frame.end:
            yield drawn(frame.read(), _STILL_SIDE, _people_at(sightings, times.pop(0)))


def _track_stills(sightings: np.ndarray) -> Iterator[np.ndarray]:
    width, height = np.ceil(sightings["box"][:, 2:].max(0)).clip(_STILL_SIDE // 10, 10_000).astype(int)
    for time in _times(sightings["end"][-1]):
        yield drawn(
            np.full((height, width, 3), _BACKGROUND, np.uint8), _STILL_SIDE, _people_at(sightings, time)
        )


def _skeleton_stills(clip: Clip, fps: float, network: Classifier) -> Iterator[np.ndarray]:
    """The joints as dots, since a file of joints names no bones. Flat ones are pixels, whose y runs down."""
    joints = network.sample_frames(ClipReader(fps, network.stream).frames(clip))[0][..., :2]
    joints = (joints - (joints.min((0, 1)) + joints.max((0, 1))) / 2) * (
        1,
        1 if network.architecture.is_flat else -1,
    )
    for time in _times(len(joints)):
        still = np.full((_STILL_SIDE, _STILL_SIDE, 3), _BACKGROUND, np.uint8)
        for dot in _STILL_SIDE * (0.5 + 0.45 * joints[int(time)] / (np.abs(joints).max() or 1)):
            cv2.circle(still, dot.astype(int).tolist(), 4, (31, 119, 180), -1, cv2.LINE_AA)
        yield still


def _jpeg(pixels: np.ndarray) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=85)
    return base64.b64encode(buffer.getvalue()).decode()


def _picture_of(
    clip: Clip, fps: float, network: Classifier, tracker: ClipTracker | None
) -> dict[str, object]:
    """Stills of the clip with the joints that the model read, and the number of the person whom it judged."""
    sightings = tracker.sightings(clip) if tracker else np.empty(0, SIGHTING)
    stills: list[np.ndarray] = []
    with suppress(NobodyError):
        if not network.has_images:
            stills += _skeleton_stills(clip, fps, network)
        elif not tracks_table(clip.path):
            stills += _video_stills(clip, fps, sightings)
        elif len(sightings):
            stills += _track_stills(sightings)
    is_crowded = len(np.unique(sightings["person"])) > 1
    return {
        "stills": list(map(_jpeg, stills)),
        "actor": int(main_track(sightings)["person"][0]) if is_crowded else None,
    }


def write_report(evaluation: Evaluation, path: Path, fps: float, tracker: ClipTracker | None) -> None:
    """`tracker` gives the people of the worst clips, if the model follows people."""
    labels, truth, probabilities = evaluation.model.labels, evaluation.truth, evaluation.probabilities
    predicted = probabilities.argmax(1)
    margin = np.where(truth, probabilities, 1).min(1) - np.where(truth, 0, probabilities).max(1)
    worst = [
        {
            "clip": evaluation.clips[index],
            "predicted": labels[predicted[index]]
            if probabilities[index].any()
            else evaluation.answers[index],
            "is_unknown": evaluation.answers[index] == UNKNOWN,
            "probability": probabilities[index].max(),
            **_picture_of(evaluation.clips[index], fps, evaluation.model._network, tracker),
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
