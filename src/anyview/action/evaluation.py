"""How well a model does, on cameras that were in training and on those that were not."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from anyview.action.data.clips import Clip, label_matrix, spelling_key
from anyview.action.data.stored import ClipCache
from anyview.action.data.streams import ClipReader
from anyview.action.data.visits import visit_clips
from anyview.action.events import score_events
from anyview.action.metrics import accuracy, likeliest_is_right, mean_average_precision
from anyview.action.models.model import ActionModel
from anyview.action.timelines import NOBODY, UNKNOWN
from anyview.action.tracks.cache import ClipTracker, read_crops
from anyview.action.verdict import Verdict
from anyview.errors import AnyviewError
from anyview.notebooks import ShownInNotebooks
from anyview.progress import Listener


@dataclass(frozen=True)
class Evaluation(ShownInNotebooks):
    """What a model made of labelled clips. `summary()` gives all the figures.

    Attributes:
        model: The model, whose `labels` name the columns below.
        clips: The clips, each with its `path`, `labels`, `camera` and `subject`.
        truth: (clips, labels) bool.
        probabilities: (clips, labels). A row is all 0 if nobody is found, or their pose is never sure.
        answers: For each clip, what `predict` would say: a label, `unknown` or `nobody`.
        events: The figures for the uncut videos, if some clips are timed stretches.
        accuracy: The share of clips whose likeliest label is right. One with no probabilities is wrong.

    Examples:
        >>> evaluation = action.evaluate("model", "test.csv")
        >>> evaluation.accuracy, evaluation.summary()["unseen"]
        (0.94, 0.92)
    """

    model: ActionModel
    clips: Sequence[Clip] = field(repr=False)
    truth: np.ndarray = field(repr=False)
    probabilities: np.ndarray = field(repr=False)
    answers: list[str] = field(repr=False)
    events: dict[str, Any] | None

    @property
    def accuracy(self) -> float:
        return float(self._is_right.mean())

    @property
    def _is_right(self) -> np.ndarray:
        return likeliest_is_right(self.probabilities, self.truth) & self.probabilities.any(1)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints. With several labels a clip, it is right when the likeliest is one of them."""
        card, is_right = self.model._card, self._is_right
        cameras = np.array([clip.camera or "" for clip in self.clips])
        trained = {spelling_key(camera) for camera in card.cameras}
        is_seen = np.array([spelling_key(camera) in trained for camera in cameras])
        is_known = (cameras != "") & bool(trained)
        groups = {"all": np.ones_like(is_seen), "seen": is_seen, "unseen": is_known & ~is_seen}
        per_camera = {str(camera): cameras == camera for camera in sorted(set(cameras) - {""})}
        per_class = {label: has for label, has in zip(card.labels, self.truth.T, strict=True) if has.any()}

        def each(masks: dict[str, np.ndarray]) -> dict[str, Any]:
            return {name: accuracy(is_right[mask]) for name, mask in masks.items()}

        def shares(masks: dict[str, np.ndarray]) -> dict[str, float | None]:
            return {
                name: float(is_right[mask].mean()) if mask.any() else None for name, mask in masks.items()
            }

        precision = {
            name: mean_average_precision(self.probabilities[m], self.truth[m]) for name, m in groups.items()
        }
        return {
            **shares(groups),
            "per_camera": shares(per_camera),
            "per_class": shares(per_class),
            "mean_class_accuracy": float(np.mean([is_right[has].mean() for has in per_class.values()])),
            "mean_average_precision": precision if card.multi_label else None,
            "unknown": self.answers.count(UNKNOWN) / len(self.clips),
            "nobody": self.answers.count(NOBODY) / len(self.clips),
            **(self.events or dict.fromkeys(("event_recall", "false_alarms_per_hour", "events"))),
            "unseen_cameras": sorted(set(cameras[groups["unseen"]].tolist())),
            "details": {"groups": each(groups), "per_camera": each(per_camera), "per_class": each(per_class)},
            "warnings": self._warnings(int((~is_known).sum())),
        }

    def _warnings(self, without_camera: int) -> list[str]:
        trained = {spelling_key(subject) for subject in self.model._card.subjects}
        shared = sorted(
            {clip.subject for clip in self.clips if clip.subject and spelling_key(clip.subject) in trained}
        )
        warnings = []
        if shared:
            warnings.append(
                f"subjects in both training and test ({', '.join(shared)}): new people may score lower"
            )
        if empty := [
            str(clip) for clip, row in zip(self.clips, self.probabilities, strict=True) if not row.any()
        ]:
            warnings.append(
                f"{len(empty)} clips show nobody or no sure pose, and count as wrong: {', '.join(empty[:10])}"
            )
        if without_camera:
            warnings.append(
                f"{without_camera} clips count as neither seen nor unseen: "
                "that needs a camera column in both the training and the test list"
            )
        return warnings


def clip_tracker(model: ActionModel, fps: float, cache: Path | None) -> ClipTracker | None:
    """The tracker that suits the model, or None if it follows no people."""
    threshold = model._card.person_threshold
    return None if threshold is None else ClipTracker(fps, ClipCache(cache) if cache else None, threshold)


def evaluate_clips(
    model: ActionModel,
    clips: Sequence[Clip],
    fps: float,
    cache: Path | None = None,
    progress: Listener | None = None,
) -> Evaluation:
    """Classify each clip. The folder `cache` keeps the clips' tracks for the next run."""
    known = {spelling_key(label) for label in model.labels}
    if unknown := sorted(
        {label for clip in clips for label in clip.labels if spelling_key(label) not in known}
    ):
        raise AnyviewError(
            f"the model was not trained on {', '.join(unknown)}; it knows {', '.join(model.labels)}"
        )
    network, tracker = model._network, clip_tracker(model, fps, cache)
    reader = ClipReader(fps, None if tracker else network.stream)

    def judge(clip: Clip) -> Verdict:
        if tracker is None:
            return model._judge([network.for_prediction(network.sample_frames(reader.frames(clip))[0])])
        track = tracker.actor(clip)
        return model._judge_track(track, partial(read_crops, reader, clip, model._crop_size or 0, track))

    probabilities, answers = np.zeros((len(clips), len(model.labels))), []
    for row, verdict in zip(probabilities, visit_clips(clips, judge, progress, "evaluating"), strict=True):
        if verdict and not verdict.is_blank:
            row[:] = verdict.probabilities
        answers.append(
            NOBODY if not verdict else model.labels[row.argmax()] if verdict.is_taught else UNKNOWN
        )
    events = score_events(model, clips, fps, progress) if any(clip.is_stretch for clip in clips) else None
    return Evaluation(model, clips, label_matrix(clips, model.labels), probabilities, answers, events)
