"""Training a classifier on labelled clips."""

import hashlib
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import Dataset

from anyview.action.data.clips import Clip, label_matrix
from anyview.action.metrics import mean_average_precision
from anyview.action.models.augment import retime
from anyview.action.models.building import build_classifier
from anyview.action.models.classifier import Classifier
from anyview.action.models.model import Card, save_model
from anyview.action.options import Options
from anyview.action.train.cache import CachedClip, cache_clips
from anyview.errors import AnyviewError
from anyview.nn import CameraProjection
from anyview.runs.rounds import Hardware, Run, fit

_LEARNING_RATE, _PRETRAINED_LEARNING_RATE = 4e-3, 3e-4
_WEIGHT_DECAY = 0.05
_LABEL_SMOOTHING = 0.1
_MIN_STEPS = 600
_VIDEO_PASSES, _SKELETON_PASSES = 20, 60  # through the clips, by default; skeletons are far cheaper
_MIN_ROUND_STEPS = 100


class _Batch(NamedTuple):
    samples: Tensor
    truth: Tensor  # (B, classes) of 0 and 1
    seed: int


class _Batches(Dataset[_Batch]):
    """Each class is drawn equally often. A batch depends only on the seed and its number."""

    def __init__(self, clips: Sequence[CachedClip], truth: np.ndarray, size: int, options: Options) -> None:
        self.clips, self.truth, self.size, self.options = clips, truth, size, options
        weights = (truth / np.maximum(truth.sum(0), 1)).max(1)
        self.chances = weights / weights.sum()

    def __getitem__(self, number: int) -> _Batch:
        rng = np.random.default_rng([self.options.seed, number])
        chosen = rng.choice(len(self.clips), self.size, p=self.chances)
        samples = np.stack([retime(self.clips[index].read(), self.options.frames, rng) for index in chosen])
        return _Batch(
            torch.from_numpy(samples), torch.from_numpy(self.truth[chosen]).float(), int(rng.integers(2**31))
        )


class _ActionRun(Run):
    def __init__(
        self,
        network: Classifier,
        card: Card,
        options: Options,
        validation: tuple[Sequence[CachedClip], np.ndarray],
        **schedule: Any,
    ) -> None:
        super().__init__(**schedule)
        self.network, self.card, self.options, self.validation = network, card, options, validation

    def configure_optimizers(self) -> OptimizerLRScheduler:
        new: dict[str, Any] = {"params": []}
        pretrained: dict[str, Any] = {"params": [], "lr": _PRETRAINED_LEARNING_RATE}
        has_pretrained = self.network.architecture.input == "resnet"
        for name, weight in self.network.body.named_parameters():
            (pretrained if has_pretrained and name.startswith(("conv", "bn", "layer")) else new)[
                "params"
            ].append(weight)
        groups = [new, pretrained]
        return self.with_schedule(
            torch.optim.AdamW(groups, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True), 0.05
        )

    def training_step(self, batch: _Batch) -> Tensor:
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

    def finish_round(self) -> tuple[dict[str, float], str]:
        # The latest weights, not the best: a small validation set would choose by luck.
        save_model(self.network, self.card, self.out)
        clips, truth = self.validation
        if not clips:
            return {}, "saved (too few clips to hold any out)"
        batches = (
            np.stack([clip.read()[1::2] for clip in clips[i : i + 16]]) for i in range(0, len(clips), 16)
        )
        scores = (
            torch.cat([self.network(torch.from_numpy(batch).to(self.device))[0] for batch in batches])
            .cpu()
            .numpy()
        )
        if self.card.multi_label:
            name, value = "mean_average_precision", mean_average_precision(scores, truth) or 0.0
        else:
            name, value = "accuracy", float(truth[np.arange(len(truth)), scores.argmax(1)].mean())
        return {name: value}, f"{name.replace('_', ' ')} {value:.1%} on {len(clips)} validation clips"


def train(
    training: Sequence[Clip],
    validation: Sequence[Clip],
    out: Path,
    cache: Path,
    options: Options,
    hardware: Hardware,
) -> bool:
    """Train into the folder `out`, or carry on the run there. True in the leading process."""
    clips = [*training, *validation]
    labels = sorted({label for clip in clips for label in clip.labels})
    if len(labels) < 2 or not training:
        raise AnyviewError(
            f"training needs clips of at least 2 labels; found {len(training)} clips of {len(labels)}"
        )
    torch.manual_seed(options.seed)
    network = build_classifier(training, len(labels), options)
    cached = cache_clips(clips, network.to(hardware.device), cache, options.fps)
    seconds = [clip.seconds for clip in cached]
    card = Card(
        labels=labels,
        multi_label=any(len(clip.labels) > 1 for clip in clips),
        mirror=options.mirror,
        cameras=sorted({clip.camera for clip in training if clip.camera}),
        subjects=sorted({clip.subject for clip in training if clip.subject}),
        clip_seconds=float(np.median(seconds)),
        longest_clip_seconds=max(seconds),
    )
    passes = _SKELETON_PASSES if network.architecture.input == "skeleton" else _VIDEO_PASSES
    steps = options.steps or max(_MIN_STEPS, passes * len(training) // options.batch_size)
    listing = [
        (clip.path.name, clip.labels, clip.camera, clip.subject, length)
        for clip, length in zip(clips, seconds, strict=True)
    ]
    truth, count = label_matrix(clips, labels), len(training)
    run = _ActionRun(
        network,
        card,
        options,
        (cached[count:], truth[count:]),
        out=out,
        settings={**asdict(options), "clips": hashlib.sha256(repr(listing).encode()).hexdigest()},
        steps=steps,
        round_steps=min(max(_MIN_ROUND_STEPS, len(validation) // 4), max(1, steps // 4)),
    )
    kind = "several labels a clip" if card.multi_label else "one label a clip"
    print(f"{count} clips, {len(labels)} classes, {kind}; {steps} steps", file=sys.stderr)
    share = max(2, options.batch_size // (hardware.processes * hardware.machines))
    fit(run, _Batches(cached[:count], truth[:count], share, options), hardware)
    return run.global_rank == 0
