"""One network's training run, with its validation."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from scipy.special import softmax
from torch import Tensor
from torch.nn import functional as F

from anyview.action.inputs.poses import PoseClassifier
from anyview.action.models.card import above_chance, pose_threshold
from anyview.action.models.model import save_model
from anyview.action.options import Options
from anyview.action.training.batches import Batch, Batches, SampleMaker
from anyview.action.training.cache import CachedClip
from anyview.action.training.preparation import Prepared
from anyview.action.training.redrawing import redrawn
from anyview.nn import CameraProjection
from anyview.nn.action.landmarks import joints_in_place
from anyview.runs.checkpoints import RunIdentity, SafeCheckpoints
from anyview.runs.folders import CHECKPOINT_FILE, RunFolder
from anyview.runs.rounds import Run, Validation

_LEARNING_RATE = 4e-3
_PRETRAINED_LEARNING_RATE = 3e-4
_WARM_UP_SHARE = 0.05  # of the steps
_WEIGHT_DECAY = 0.05
_LABEL_SMOOTHING = 0.1
_MIN_STEPS = 600
_MIN_ROUND_STEPS = 100
_MIN_ROUNDS = 4
_HELD_OUT_SHARE = 0.75  # of the steps, after which a single network's validation clips train it too
_MAX_TESTED_CLIPS = 2000
_VALIDATION_BATCH_SIZE = 16
_FALSE_REJECTION_RATE = 0.03  # of held-out clips that were labelled rightly, the share that is called unknown
_MIN_CLIPS_FOR_THRESHOLD = 10
# A threshold on a network's probability lies between these shares of the way from chance to certainty.
_MIN_THRESHOLD_SHARE = 0.1
_MAX_THRESHOLD_SHARE = 0.4  # easy held-out clips say little of the next camera
_REDRAWN_SHARE = 0.5  # of a pixel partner's training clips
_LOGITS_KEY = "held_out_logits"  # in a checkpoint


def stored_logits(folder: RunFolder) -> np.ndarray | None:
    """The logits (clips, classes) of a run's last validation. They are NaN for clips that it did not test."""
    logits = SafeCheckpoints().load_checkpoint(folder.path / CHECKPOINT_FILE).get(_LOGITS_KEY)
    return None if logits is None else logits.numpy()


def _from_cache(cached: CachedClip, _: np.random.Generator) -> np.ndarray:
    return cached.read()


def _from_memory(sample: np.ndarray, _: np.random.Generator) -> np.ndarray:
    return sample


def _real_or_redrawn(
    cached: CachedClip, joints: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    return redrawn(joints, size, rng) if rng.random() < _REDRAWN_SHARE else cached.read()


class ActionRun(Run):
    """Trains a single network. The first fold validates it, and joins the last quarter of the training."""

    length_factor = 1  # over the usual number of passes

    def __init__(
        self, prepared: Prepared, options: Options, folder: RunFolder, identity: RunIdentity
    ) -> None:
        steps = options.steps or max(
            _MIN_STEPS,
            self.length_factor * prepared.network.passes * len(prepared.clips) // options.batch_size,
        )
        tested_clips = min(_MAX_TESTED_CLIPS, int(prepared.folds.held_out[0].sum()))
        round_steps = min(max(_MIN_ROUND_STEPS, tested_clips // 4), max(1, steps // _MIN_ROUNDS))
        super().__init__(folder, identity, steps, round_steps)
        self.network, self.prepared, self.options = prepared.network, prepared, options
        self.held_out_logits = np.full(prepared.truth.shape, np.nan, np.float32)

    @property
    def held_out(self) -> np.ndarray:
        """For each network that is trained (networks, clips), the clips that validate it."""
        return self.prepared.folds.held_out[:1]

    @property
    def last_validated_step(self) -> float:
        if self.prepared.folds.is_fixed:
            return math.inf
        return self.round_steps * max(1, int(_HELD_OUT_SHARE * self.steps / self.round_steps))

    def sample(self, index: int) -> np.ndarray:
        """A clip as it is, in twice the network's frames."""
        return self.prepared.sample(index)

    def sample_maker(self, index: int) -> SampleMaker:
        return partial(_from_cache, self.prepared.usable(index))

    def batches(self, processes: int) -> Batches:
        rows = np.flatnonzero(self.prepared.is_usable)
        # The published layer's 3-D loss compares clips of one label, and learns most across cameras.
        needs_pairs = self.options.view_layer == "paper"
        cameras = np.array([self.prepared.clips[row].camera or "" for row in rows.tolist()])
        return Batches(
            [self.sample_maker(row) for row in rows.tolist()],
            self.prepared.truth[rows],
            self.held_out[:, rows],
            self.last_validated_step * processes,
            size=max(2, self.options.batch_size // processes),
            frames=self.network.architecture.frames,
            seed=self.options.seed,
            cameras=cameras if needs_pairs else None,
        )

    def configure_optimizers(self) -> OptimizerLRScheduler:
        new: dict[str, Any] = {"params": []}
        pretrained: dict[str, Any] = {"params": [], "lr": _PRETRAINED_LEARNING_RATE}
        for name, weight in self.network.body.named_parameters():
            (pretrained if self.network.is_pretrained(name) else new)["params"].append(weight)
        optimizer = torch.optim.AdamW(
            [new, pretrained], _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
        )
        return self.with_schedule(optimizer, _WARM_UP_SHARE)

    def training_step(self, batch: Batch) -> Tensor:
        torch.manual_seed(batch.seed)  # for the augmentation and dropout, so that resume is exact
        card = self.prepared.card
        logits, world = self.network(batch.samples, card.mirror)
        if card.multi_label:
            loss = F.binary_cross_entropy_with_logits(logits, batch.truth)
        else:
            loss = F.cross_entropy(logits, batch.truth, label_smoothing=_LABEL_SMOOTHING)
        if world is not None and isinstance(layer := self.network.body.view, CameraProjection):
            loss = loss + self.options.consistency_weight * layer.consistency_loss(world, batch.truth)
            loss = loss + self.options.spread_weight * layer.spread_loss()
        return loss

    def _batch_of(self, rows: np.ndarray) -> Tensor:
        samples = np.stack([self.sample(row)[1::2] for row in rows])
        return torch.from_numpy(samples).to(self.network.device)

    def logits_of(self, rows: np.ndarray) -> np.ndarray:
        """The logits of these held-out clips."""
        return self.network(self._batch_of(rows), self.prepared.card.mirror)[0].cpu().numpy()

    def threshold(self, is_right: np.ndarray) -> float:
        """The probability that nearly all of these held-out clips reach."""
        classes = len(self.prepared.card.labels)
        lowest, highest = (
            above_chance(share, classes) for share in (_MIN_THRESHOLD_SHARE, _MAX_THRESHOLD_SHARE)
        )
        if is_right.sum() < _MIN_CLIPS_FOR_THRESHOLD:
            return lowest
        probabilities = softmax(self.held_out_logits[is_right], 1).max(1)
        return float(np.clip(np.quantile(probabilities, _FALSE_REJECTION_RATE), lowest, highest))

    def _validate(self) -> None:
        rows = np.flatnonzero(self.held_out.any(0))
        rows = rows[:: max(1, math.ceil(len(rows) / _MAX_TESTED_CLIPS))]
        self.held_out_logits[rows] = 0
        rows = rows[self.prepared.is_usable[rows]]
        for start in range(0, len(rows), _VALIDATION_BATCH_SIZE):
            chosen = rows[start : start + _VALIDATION_BATCH_SIZE]
            self.held_out_logits[chosen] = self.logits_of(chosen)

    def finish_round(self) -> Validation:
        # The latest weights are saved, and not the best: a small validation set would choose by luck.
        if is_validated := self.global_step <= self.last_validated_step:
            self._validate()
        logits = self.held_out_logits
        is_tested = np.isfinite(logits[:, 0])
        threshold = self.threshold(self.prepared.is_right(logits) & is_tested)
        card, validation = self.prepared.validated(logits, is_tested, threshold)
        save_model(self.network, card, self.folder.stage)
        figures = validation.figures if is_validated else {}
        if self.global_step < self.steps:
            words = [f"held-out {name.replace('_', ' ')} {value:.1%}" for name, value in figures.items()]
            return Validation(figures, ", ".join(words) or "saved")
        if is_validated or not is_tested.any():
            return validation
        return Validation({}, f"saved. Before the held-out clips trained it too, it had {validation.summary}")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint[_LOGITS_KEY] = torch.from_numpy(self.held_out_logits)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        if _LOGITS_KEY in checkpoint:
            self.held_out_logits = checkpoint[_LOGITS_KEY].cpu().numpy()
        # Only the body learns. The rest has just been made anew, and an earlier release may have lacked it.
        stored, learnt = checkpoint["state_dict"], self.network.body.state_dict(prefix="network.body.")
        checkpoint["state_dict"] = self.state_dict() | {name: stored[name] for name in learnt}


class PartnerRun(ActionRun):
    """Trains the pixel model of a fused pair. Half of its clips are redrawn from their joints."""

    length_factor = 2

    def __init__(self, prepared: Prepared, poses: Prepared, *arguments: Any) -> None:
        """`poses` holds the same clips, as the pose model reads them."""
        super().__init__(prepared, *arguments)
        self.poses = poses

    def sample_maker(self, index: int) -> SampleMaker:
        if not self.poses.cached[index]:
            return super().sample_maker(index)
        shape, landmarks = self.network.architecture, torch.from_numpy(self.poses.sample(index))
        joints = joints_in_place(landmarks[None], 2 * shape.frames)[0].numpy()
        return partial(_real_or_redrawn, self.prepared.usable(index), joints, shape.size)


class CommitteeRun(ActionRun):
    """Trains a pose model's committee. Each member holds out one fold throughout, so every clip is tested."""

    network: PoseClassifier

    def __init__(self, prepared: Prepared, example_logits: np.ndarray, *arguments: Any) -> None:
        """`example_logits` are those of `fit_examples`."""
        super().__init__(prepared, *arguments)
        self.example_logits = example_logits
        rows = np.flatnonzero(prepared.is_usable).tolist()
        self._joints = {
            row: self.network.for_training(prepared.sample(row)) for row in rows
        }  # small, and much read

    @property
    def held_out(self) -> np.ndarray:
        return self.prepared.folds.held_out

    @property
    def last_validated_step(self) -> float:
        return math.inf

    def sample(self, index: int) -> np.ndarray:
        return self._joints[index]

    def sample_maker(self, index: int) -> SampleMaker:
        return partial(_from_memory, self._joints[index])

    def logits_of(self, rows: np.ndarray) -> np.ndarray:
        members = (
            self.network.body.member_logits(self._batch_of(rows), self.prepared.card.mirror).cpu().numpy()
        )
        weights = self.held_out[:, rows] / self.held_out[:, rows].sum(0)
        share = self.network.example_share
        return (1 - share) * np.einsum("mnc,mn->nc", members, weights) + share * self.example_logits[rows]

    def threshold(self, is_right: np.ndarray) -> float:
        return pose_threshold(len(self.prepared.card.labels))
