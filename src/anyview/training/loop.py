"""The descriptor's training run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor

from anyview.nn import GIFT
from anyview.runs.rounds import MODEL_FILE, Hardware, Run, fit
from anyview.training.losses import measure
from anyview.training.pairs import PairBatches, PatchPairs
from anyview.weights import save_model

_LEARNING_RATE = 6e-3
_WEIGHT_DECAY = 0.03
_HELD_OUT_EVERY = 20
_VALIDATION_BATCHES = 12


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    validate_every: int
    seed: int


class _DescriptorRun(Run):
    def __init__(self, photos: Sequence[Path], out: Path, recipe: Recipe) -> None:
        settings = {**asdict(recipe), "photos": [photo.name for photo in photos]}
        super().__init__(out, settings, recipe.steps, recipe.validate_every)
        self.network = GIFT()
        self.validation = PairBatches(photos[::_HELD_OUT_EVERY], recipe.batch_size, recipe.seed + 1)

    @cached_property
    def held_out(self) -> list[PatchPairs]:
        batches = (self.validation[index] for index in range(min(_VALIDATION_BATCHES, self.round_steps)))
        return [self.transfer_batch_to_device(batch, self.device, 0) for batch in batches]

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = torch.optim.AdamW(
            self.parameters(), _LEARNING_RATE, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY
        )
        return self.with_schedule(optimizer, warm_up_share=0.01)

    def training_step(self, batch: PatchPairs) -> Tensor:
        return measure(self.network, batch)["loss"]

    def finish_round(self) -> tuple[dict[str, float], str]:
        rows = [measure(self.network, batch) for batch in self.held_out]
        means = {key: round(sum(row[key].item() for row in rows) / len(rows), 4) for key in rows[0]}
        if all(means["loss"] < earlier["loss"] for earlier in self.history):
            save_model(self.network, self.out / MODEL_FILE, step=str(self.global_step))
        return means, f"validation loss {means['loss']:.3f}, {means['chosen']:.1%} of held-out pairs matched"


def train(photos: Sequence[Path], out: Path, recipe: Recipe, hardware: Hardware) -> Path:
    """Train on at least two photos, or carry on the run in `out`. Returns the best model's file."""
    torch.manual_seed(recipe.seed)
    training = [photo for index, photo in enumerate(photos) if index % _HELD_OUT_EVERY]
    fit(_DescriptorRun(photos, out, recipe), PairBatches(training, recipe.batch_size, recipe.seed), hardware)
    return out / MODEL_FILE
