"""What every training starts from: a new network, its clips' samples, their folds, and the model's card."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from anyview.action.data.clips import Clip, label_matrix
from anyview.action.inputs.building import build_classifier
from anyview.action.inputs.classifier import Classifier
from anyview.action.metrics import likeliest_is_right, mean_average_precision
from anyview.action.models.card import MIN_CLIP_SECONDS, MULTI_LABEL_THRESHOLD, Card
from anyview.action.options import Options
from anyview.action.training.cache import CachedClip, cache_clips
from anyview.action.training.folds import Folds, make_folds
from anyview.action.training.identity import TrainingSet
from anyview.errors import AnyviewError
from anyview.progress import Listener
from anyview.runs.rounds import Validation

_logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """The arrays have a row or a column for each clip, also for those in which nobody is found."""

    network: Classifier
    card: Card
    clips: Sequence[Clip]
    cached: Sequence[CachedClip | None]
    truth: np.ndarray  # (clips, classes) bool
    folds: Folds

    @property
    def is_usable(self) -> np.ndarray:
        return np.array([one is not None for one in self.cached])

    def usable(self, index: int) -> CachedClip:
        cached = self.cached[index]
        assert cached is not None
        return cached

    def sample(self, index: int) -> np.ndarray:
        return self.usable(index).read()

    def is_right(self, logits: np.ndarray) -> np.ndarray:
        """For each clip, whether these logits name its label. A clip without a sample is wrong."""
        return likeliest_is_right(logits, self.truth) & self.is_usable

    def validated(
        self, logits: np.ndarray, is_tested: np.ndarray, threshold: float
    ) -> tuple[Card, Validation]:
        """The card and the figures, from the logits (clips, classes) of the tested clips when held out."""
        card = replace(self.card, threshold=MULTI_LABEL_THRESHOLD if self.card.multi_label else threshold)
        if not is_tested.any():
            return card, Validation(
                {}, "saved, with too few clips to hold any out, so its accuracy is not known"
            )
        name, accuracy = "accuracy", float(self.is_right(logits)[is_tested].mean())
        value, words = accuracy, self.folds.describe(self.clips, is_tested)
        if card.multi_label:
            ranked = np.where(self.is_usable[:, None], logits, -np.inf)[is_tested]
            name, value = (
                "mean_average_precision",
                mean_average_precision(ranked, self.truth[is_tested]) or 0.0,
            )
        empty = int((is_tested & ~self.is_usable).sum())
        missed = f", counting as wrong {empty} with nobody or no sure pose," if empty else ""
        return replace(card, held_out_accuracy=accuracy, held_out=words), Validation(
            {name: value}, f"{name.replace('_', ' ')} {value:.1%}{missed} on {words}"
        )


def _refuse_empty_classes(clips: Sequence[Clip], is_usable: np.ndarray, labels: Sequence[str]) -> None:
    shown = {label for clip, usable in zip(clips, is_usable, strict=True) if usable for label in clip.labels}
    if empty := sorted(set(labels) - shown):
        raise AnyviewError(
            f"nobody is found, or no pose is sure, in any clip of {', '.join(empty)}; "
            "drop those, or try --whole-frames"
        )


def prepare(data: TrainingSet, options: Options, device: torch.device, progress: Listener | None) -> Prepared:
    """Build the network and decode the clips. `options` have been through `settled`."""
    clips, labels = data.clips, data.labels
    torch.manual_seed(options.seed)
    network = build_classifier(data.training, len(labels), options).to(device)
    cached = cache_clips(clips, network, data.cache, options, progress)
    is_usable, is_validation = (
        np.array([one is not None for one in cached]),
        np.arange(len(clips)) >= len(data.training),
    )
    for index in np.flatnonzero(~is_usable):
        _logger.warning(
            "left out %s: shows nobody%s", clips[index], ", or no sure pose" * (options.input == "pose")
        )
    _refuse_empty_classes(clips, is_usable & ~is_validation, labels)
    seconds, truth = [one.seconds for one in cached if one], label_matrix(clips, labels)
    card = Card(
        labels=labels,
        multi_label=any(len(clip.labels) > 1 for clip in clips),
        mirror=options.mirror,
        cameras=sorted({clip.camera for clip in data.training if clip.camera}),
        subjects=sorted({clip.subject for clip in data.training if clip.subject}),
        clip_seconds=max(float(np.median(seconds)), MIN_CLIP_SECONDS),
        longest_clip_seconds=max(seconds),
        person_threshold=options.person_threshold,
    )
    _logger.info(
        "%d clips, %d classes, %s a clip. Input: %s",
        is_usable.sum(),
        len(labels),
        "several labels" if card.multi_label else "one label",
        network.description,
    )
    folds = make_folds(clips, truth, is_usable, is_validation, options.seed)
    return Prepared(network=network, card=card, clips=clips, cached=cached, truth=truth, folds=folds)
