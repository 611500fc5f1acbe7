"""How well a model does, on cameras that were in training and on those that were not."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from anyview.action.data.clips import Clip, label_matrix, spelling_key
from anyview.action.data.stored import ClipCache
from anyview.action.data.visits import visit_clips
from anyview.action.events import score_events
from anyview.action.metrics import accuracy, likeliest_is_right, mean_average_precision
from anyview.action.models.model import ActionModel
from anyview.action.models.sampler import Sampler
from anyview.action.people.cache import ClipTracker
from anyview.action.verdict import Verdict
from anyview.errors import AnyviewError
from anyview.progress import Listener


@dataclass(frozen=True)
class Evaluation:
    model: ActionModel
    clips: Sequence[Clip]
    truth: np.ndarray  # (clips, classes) bool
    probabilities: np.ndarray  # (clips, classes); all 0 where nobody is found
    is_taught: np.ndarray  # (clips,) bool; False where `predict` would say unknown
    events: dict[str, Any] | None

    def summary(self) -> dict[str, Any]:
        """What `--json` prints. With several labels a clip, it is right when the likeliest is one of them."""
        card = self.model._card
        is_right = likeliest_is_right(self.probabilities, self.truth) & self.probabilities.any(1)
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
            "unknown": float(np.mean(~self.is_taught)),
            "nobody": float(np.mean(~self.probabilities.any(1))),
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
                f"nobody is found in {len(empty)} clips, which count as wrong: {', '.join(empty[:10])}"
            )
        if without_camera:
            warnings.append(
                f"{without_camera} clips count as neither seen nor unseen: "
                "that needs a camera column in both the training and the test list"
            )
        return warnings


def evaluate(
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
    samplers, threshold = [Sampler(network, fps) for network in model._networks], model._card.person_threshold
    tracker = None if threshold is None else ClipTracker(fps, ClipCache(cache) if cache else None, threshold)

    def judge(clip: Clip) -> Verdict:
        track = None if tracker is None else tracker.actor(clip)
        return model._judge([sampler.sample(clip, track)[0][1::2] for sampler in samplers])

    nobody = Verdict(np.zeros(len(model.labels)), True)
    verdicts = [verdict or nobody for verdict in visit_clips(clips, judge, progress, "evaluating")]
    probabilities = np.array([verdict.probabilities for verdict in verdicts])
    is_taught = np.array([verdict.is_taught for verdict in verdicts])
    events = score_events(model, clips, fps, progress) if any(clip.is_stretch for clip in clips) else None
    return Evaluation(model, clips, label_matrix(clips, model.labels), probabilities, is_taught, events)
