"""The training run: Lightning's loop, with validation, checkpoints and resume."""

import json
import logging
import math
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import lightning
import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from torch import Tensor
from torch.utils.data import DataLoader, Sampler

from anyview.errors import AnyviewError
from anyview.nn import GIFT
from anyview.storage import write_atomically
from anyview.training.checkpoints import SafeCheckpoints
from anyview.training.losses import measure
from anyview.training.pairs import PairBatches, PatchPairs
from anyview.weights import save_model

MODEL_FILE, CHECKPOINT_FILE, HISTORY_FILE = "model.safetensors", "checkpoint.safetensors", "validation.json"
_LEARNING_RATE = 6e-3
_WEIGHT_DECAY = 0.03
_HELD_OUT_EVERY = 20
_VALIDATION_BATCHES = 12


@dataclass(frozen=True)
class Recipe:
    """What decides the weights. A run resumes only under the recipe that began it."""

    steps: int
    batch_size: int
    validate_every: int
    seed: int


class _RoundSteps(Sampler[int]):
    """The steps between two validations. Lightning calls this an epoch, and says which one is due."""

    def __init__(self, recipe: Recipe, first_round: int) -> None:
        self.recipe, self.round = recipe, first_round

    def set_epoch(self, epoch: int) -> None:
        self.round = epoch

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.round * len(self), min((self.round + 1) * len(self), self.recipe.steps)))

    def __len__(self) -> int:
        return min(self.recipe.validate_every, self.recipe.steps)


class _Run(lightning.LightningModule):
    def __init__(
        self, recipe: Recipe, settings: dict[str, Any], held_out: list[PatchPairs], out: Path
    ) -> None:
        super().__init__()
        self.network = GIFT()
        self.recipe, self.settings, self.held_out, self.out = recipe, settings, held_out, out
        self.history: list[dict[str, float]] = []

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = torch.optim.AdamW(
            self.parameters(), _LEARNING_RATE, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY
        )
        steps = self.recipe.steps
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (1 + 0.01 * steps), 1 - step / steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def training_step(self, batch: PatchPairs) -> Tensor:
        return measure(self.network, batch)["loss"]

    def on_train_epoch_end(self) -> None:
        self.network.eval()
        with torch.no_grad():
            batches = (self.transfer_batch_to_device(batch, self.device, 0) for batch in self.held_out)
            rows = [measure(self.network, batch) for batch in batches]
        self.network.train()
        means = {key: round(sum(row[key].item() for row in rows) / len(rows), 4) for key in rows[0]}
        if all(means["loss"] < earlier["loss"] for earlier in self.history):
            save_model(self.network, self.out / MODEL_FILE, step=str(self.global_step))
        self.history.append({"step": self.global_step, **means})
        report = {"version": 1, "recipe": asdict(self.recipe), "history": self.history}
        write_atomically(self.out / HISTORY_FILE, json.dumps(report, indent=1).encode())
        self.trainer.save_checkpoint(self.out / CHECKPOINT_FILE)
        print(
            f"step {self.global_step}: validation loss {means['loss']:.3f}, "
            f"{means['chosen']:.1%} of held-out pairs matched",
            file=sys.stderr,
        )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(settings=self.settings, history=self.history)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["history"]


class _Bar(lightning.Callback):
    """One bar for the whole run, on standard error; Lightning's own restarts at each validation."""

    def __init__(self, progress: Progress, done: int, steps: int) -> None:
        self.progress, self.task = progress, progress.add_task("Training", completed=done, total=steps)

    def on_train_batch_end(self, trainer: lightning.Trainer, *_: Any, **__: Any) -> None:
        self.progress.update(self.task, completed=trainer.global_step)


def _steps_done(out: Path, settings: dict[str, Any]) -> int:
    if not (out / CHECKPOINT_FILE).exists():
        return 0
    checkpoint = SafeCheckpoints().load_checkpoint(out / CHECKPOINT_FILE)
    changed = [name for name, value in settings.items() if checkpoint["settings"].get(name) != value]
    if changed:
        raise AnyviewError(f"{out}: holds a run with other {', '.join(changed)}; choose another folder")
    return int(checkpoint["global_step"])


def _use_one_thread(_: int) -> None:
    cv2.setNumThreads(0)


def train(photos: Sequence[Path], out: Path, recipe: Recipe, device: torch.device, workers: int) -> Path:
    """Train on at least two photos, or carry on the run in `out`. Returns the best model's file."""
    settings = {**asdict(recipe), "photos": [photo.name for photo in photos]}
    done = _steps_done(out, settings)
    if done >= recipe.steps:
        return out / MODEL_FILE
    if done:
        print(f"Resuming at step {done}", file=sys.stderr)

    validation = PairBatches(photos[::_HELD_OUT_EVERY], recipe.batch_size, recipe.seed + 1)
    held_out = [validation[index] for index in range(min(_VALIDATION_BATCHES, recipe.validate_every))]
    loader = DataLoader(
        PairBatches([p for i, p in enumerate(photos) if i % _HELD_OUT_EVERY], recipe.batch_size, recipe.seed),
        batch_size=None,
        sampler=_RoundSteps(recipe, done // recipe.validate_every),
        num_workers=workers,
        persistent_workers=workers > 0,
        multiprocessing_context="spawn" if workers else None,  # OpenCV's threads do not survive a fork
        worker_init_fn=_use_one_thread,
    )
    torch.manual_seed(recipe.seed)
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True)) as progress, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # advice on settings that users do not hold
        trainer = lightning.Trainer(
            accelerator=device.type,
            devices=[device.index or 0] if device.type == "cuda" else 1,
            # Not max_steps: given that, Lightning resumes inside the finished round and cuts the next short.
            max_epochs=math.ceil(recipe.steps / recipe.validate_every),
            gradient_clip_val=5.0,
            plugins=[SafeCheckpoints()],
            callbacks=[_Bar(progress, done, recipe.steps)],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(
            _Run(recipe, settings, held_out, out), loader, ckpt_path=out / CHECKPOINT_FILE if done else None
        )
    return out / MODEL_FILE
