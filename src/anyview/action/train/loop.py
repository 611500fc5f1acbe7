"""One classifier's training run."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from scipy.special import softmax
from torch import Tensor
from torch.nn import functional as F

from anyview.action.data.clips import Clip, label_matrix
from anyview.action.metrics import likeliest_is_right, mean_average_precision
from anyview.action.models.architecture import Architecture
from anyview.action.models.building import build_classifier
from anyview.action.models.card import MIN_CLIP_SECONDS, Card
from anyview.action.models.classifier import Classifier
from anyview.action.models.model import save_model
from anyview.action.models.poses import MEMBERS, Committee
from anyview.action.options import Options
from anyview.action.train.batches import Batch, Batches, held_out_by
from anyview.action.train.cache import CachedClip, cache_clips
from anyview.action.train.identity import TrainingSet
from anyview.errors import AnyviewError
from anyview.nn import CameraProjection
from anyview.progress import Listener
from anyview.runs.folders import RunFolder
from anyview.runs.hardware import Hardware
from anyview.runs.rounds import Run, Validation

_LEARNING_RATE = 4e-3
_PRETRAINED_LEARNING_RATE = 3e-4
_WARM_UP_SHARE = 0.05  # of the steps
_WEIGHT_DECAY = 0.05
_LABEL_SMOOTHING = 0.1
_MIN_STEPS = 600
_VIDEO_PASSES = 20  # through the clips, by default
_SKELETON_PASSES = 60  # which are far cheaper
_MIN_ROUND_STEPS = 100
_FALSE_REJECTION_RATE = 0.03  # of held-out clips that were labelled rightly, the share that is called unknown
_MIN_CLIPS_FOR_THRESHOLD = 10
_MAX_CROSS_VALIDATED_CLIPS = 4000
_VALIDATION_BATCH_SIZE = 16
_MAX_THRESHOLD = 0.5  # easy held-out clips say little of the next camera

_logger = logging.getLogger(__name__)


class ValidationSet(NamedTuple):
    clips: Sequence[CachedClip]
    truth: np.ndarray  # (clips, classes) bool


class ActionRun(Run):
    def __init__(
        self,
        network: Classifier,
        card: Card,
        options: Options,
        batches: Batches,
        validation: ValidationSet,
        **schedule: Any,
    ) -> None:
        super().__init__(**schedule)
        self.network, self.card, self.options = network, card, options
        self.batches, self.validation = batches, validation

    def configure_optimizers(self) -> OptimizerLRScheduler:
        new: dict[str, Any] = {"params": []}
        pretrained: dict[str, Any] = {"params": [], "lr": _PRETRAINED_LEARNING_RATE}
        has_pretrained = self.network.architecture.input == "resnet"
        for name, weight in self.network.body.named_parameters():
            group = pretrained if has_pretrained and name.startswith(("conv", "bn", "layer")) else new
            group["params"].append(weight)
        groups = [new, pretrained]
        return self.with_schedule(
            torch.optim.AdamW(groups, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True), _WARM_UP_SHARE
        )

    def training_step(self, batch: Batch) -> Tensor:
        torch.manual_seed(batch.seed)  # for the augmentation and dropout, so that resume is exact
        logits, world = self.network(batch.samples, self.card.mirror)
        if self.card.multi_label:
            loss = F.binary_cross_entropy_with_logits(logits, batch.truth)
        else:
            loss = F.cross_entropy(logits, batch.truth, label_smoothing=_LABEL_SMOOTHING)
        if world is not None and isinstance(layer := self.network.body.view, CameraProjection):
            loss = loss + self.options.consistency_weight * layer.consistency_loss(world, batch.truth)
            loss = loss + self.options.spread_weight * layer.spread_loss()
        return loss

    def _in_batches(self, clips: Sequence[CachedClip], network: Classifier) -> Iterator[Tensor]:
        for start in range(0, len(clips), _VALIDATION_BATCH_SIZE):
            samples = np.stack([clip.read()[1::2] for clip in clips[start : start + _VALIDATION_BATCH_SIZE]])
            yield torch.from_numpy(samples).to(network.device)

    @torch.no_grad()
    def validation_logits(self, network: Classifier) -> np.ndarray:
        batches = self._in_batches(self.validation.clips, network)
        rows = [network(batch, self.card.mirror)[0].cpu().numpy() for batch in batches]
        return np.concatenate([np.empty((0, len(self.card.labels))), *rows])

    def _held_out(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The logits, confidences and truth. A committee adds the training clips that a member never saw."""
        clips, truth = self.validation
        if not isinstance(committee := self.network.body, Committee):
            return (logits := self.validation_logits(self.network)), softmax(logits, 1), truth
        rows, members = (part[:_MAX_CROSS_VALIDATED_CLIPS] for part in np.nonzero(self.batches.held_out.T))
        member_weights = np.vstack([np.full((len(clips), MEMBERS), 1 / MEMBERS), np.eye(MEMBERS)[members]])
        parts = [torch.empty(2, MEMBERS, 0, truth.shape[1])]
        for batch in self._in_batches([*clips, *(self.batches.clips[row] for row in rows)], self.network):
            parts.append(
                torch.stack(
                    [committee.member_logits(batch, self.card.mirror), committee.ridge_scores(batch)]
                ).cpu()
            )
        logits, ridge_scores = np.einsum("kmnc,nm->knc", torch.cat(parts, 2).numpy(), member_weights)
        return logits, ridge_scores, np.vstack([truth, self.batches.truth[rows]])

    def finish_round(self) -> Validation:
        # The latest weights, not the best: a small validation set would choose by luck.
        logits, confidence, truth = self._held_out()
        if not len(truth):
            save_model(self.network, self.card, self.folder.stage)
            return Validation({}, "saved (too few clips to hold any out)")
        is_right = likeliest_is_right(logits, truth)
        name, value, card = "accuracy", float(is_right.mean()), self.card
        if card.multi_label:
            name, value = "mean_average_precision", mean_average_precision(logits, truth) or 0.0
        elif is_right.sum() >= _MIN_CLIPS_FOR_THRESHOLD:
            lowest = float(
                np.quantile(confidence[is_right, logits[is_right].argmax(1)], _FALSE_REJECTION_RATE)
            )
            card = replace(card, threshold=min(lowest, _MAX_THRESHOLD))
        save_model(self.network, replace(card, held_out_accuracy=float(is_right.mean())), self.folder.stage)
        return Validation(
            {name: value}, f"{name.replace('_', ' ')} {value:.1%} on {len(truth)} held-out clips"
        )


def _with_people(clips: Sequence[Clip], cached: Sequence[CachedClip | None]) -> list[int]:
    kept = [index for index, one in enumerate(cached) if one is not None]
    for clip in (clip for clip, one in zip(clips, cached, strict=True) if one is None):
        _logger.warning("left out %s: shows nobody", clip)
    shown = {label for index in kept for label in clips[index].labels}
    if empty := sorted({label for clip in clips for label in clip.labels} - shown):
        raise AnyviewError(
            f"nobody is found in any clip of {', '.join(empty)}; drop those, or try --whole-frames"
        )
    return kept


def _input_in_words(shape: Architecture) -> str:
    if shape.input in ("pose", "skeleton"):
        return "each person's joints (pose)" if shape.input == "pose" else "skeletons"
    return f"{shape.input}, in {'a steadied crop of each person' if shape.cropped else 'whole frames'}"


def prepare_run(
    data: TrainingSet, folder: RunFolder, options: Options, hardware: Hardware, progress: Listener | None
) -> ActionRun:
    """Build the network and decode the clips. `options` have been through `settled`."""
    training, validation, clips, labels = data.training, data.validation, data.clips, data.labels
    torch.manual_seed(options.seed)
    network = build_classifier(training, len(labels), options)
    shape = network.architecture
    found = cache_clips(clips, network.to(hardware.device), data.cache, options, progress)
    kept, cached = _with_people(clips, found), [one for one in found if one is not None]
    clips, count = [clips[index] for index in kept], sum(index < len(training) for index in kept)
    seconds, truth = [clip.seconds for clip in cached], label_matrix(clips, labels)
    card = Card(
        labels=labels,
        multi_label=any(len(clip.labels) > 1 for clip in clips),
        mirror=options.mirror,
        cameras=sorted({clip.camera for clip in training if clip.camera}),
        subjects=sorted({clip.subject for clip in training if clip.subject}),
        clip_seconds=max(float(np.median(seconds)), MIN_CLIP_SECONDS),
        longest_clip_seconds=max(seconds),
        person_threshold=options.person_threshold,
    )
    passes = _SKELETON_PASSES if shape.input == "skeleton" else _VIDEO_PASSES
    steps = options.steps or max(_MIN_STEPS, passes * count // options.batch_size)
    held_out = (
        held_out_by(clips[:count], MEMBERS, options.seed)
        if shape.input == "pose"
        else np.zeros((1, count), bool)
    )
    share = max(2, options.batch_size // (hardware.world_size))
    kind = "several labels a clip" if card.multi_label else "one label a clip"
    _logger.info(
        "%d clips, %d classes, %s; %d steps. Input: %s",
        count,
        len(labels),
        kind,
        steps,
        _input_in_words(shape),
    )
    batches = Batches(cached[:count], truth[:count], held_out, share, shape.frames, options.seed)
    if isinstance(network.body, Committee):
        joints = np.stack([clip.read()[1::2] for clip in batches.clips])
        network.body.fit_ridge(*map(torch.from_numpy, (joints, batches.truth, batches.chances)))
    return ActionRun(
        network,
        card,
        options,
        batches,
        ValidationSet(cached[count:], truth[count:]),
        folder=folder,
        identity=data.identity(options),
        steps=steps,
        round_steps=min(max(_MIN_ROUND_STEPS, len(validation) // 4), max(1, steps // 4)),
    )
