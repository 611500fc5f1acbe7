"""The training run of gift-polar."""

from functools import cached_property

import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor

from anyview.matching.network.modules import save_model
from anyview.nn import GIFT
from anyview.runs.checkpoints import RunIdentity
from anyview.runs.folders import MODEL_FILE, RunFolder
from anyview.runs.rounds import Run, Validation
from anyview.training.data.pairs import BANK_VIEWS, PairBatches, PatchPairs
from anyview.training.data.photos import ImageSplit
from anyview.training.losses import measure
from anyview.training.recipe import Recipe

_LEARNING_RATE = 6e-3
_ADAPTING_RATE = 0.3  # of the learning rate, from trained weights
_WEIGHT_DECAY = 0.03
_VALIDATION_BATCHES = 12


class PolarRun(Run):
    def __init__(
        self,
        network: GIFT,
        images: ImageSplit,
        folder: RunFolder,
        recipe: Recipe,
        identity: RunIdentity,
    ) -> None:
        super().__init__(folder, identity, recipe.steps, recipe.validate_every)
        self.network = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.learning_rate = _LEARNING_RATE * (1 if recipe.start_from is None else _ADAPTING_RATE)
        self.batches = PairBatches(images.training, recipe.batch_size, recipe.seed)
        self.validation = PairBatches(images.validation, recipe.batch_size, recipe.seed + 1)

    @cached_property
    def held_out(self) -> list[PatchPairs]:
        batches = (
            self.validation[index * BANK_VIEWS] for index in range(min(_VALIDATION_BATCHES, self.round_steps))
        )
        return [self.transfer_batch_to_device(batch, self.device, 0) for batch in batches]

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = torch.optim.AdamW(
            self.parameters(), self.learning_rate, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY
        )
        return self.with_schedule(optimizer, warm_up_share=0.01)

    def training_step(self, batch: PatchPairs) -> Tensor:
        return measure(self.network, batch)["loss"]

    def finish_round(self) -> Validation:
        rows = [measure(self.network, batch) for batch in self.held_out]
        means = {key: round(sum(row[key].item() for row in rows) / len(rows), 4) for key in rows[0]}
        if all(means["loss"] < earlier["loss"] for earlier in self.history):
            save_model(self.network, self.folder.stage(MODEL_FILE), step=str(self.global_step))
        return Validation(
            means, f"validation loss {means['loss']:.3f}, {means['chosen']:.1%} of held-out pairs matched"
        )
