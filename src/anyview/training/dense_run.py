"""The published recipe: a triplet loss, first on the extractor, then on the head."""

import math
from collections.abc import Callable
from functools import cached_property

import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn import functional as F

from anyview.matching.network.modules import save_model
from anyview.nn.descriptors.dense import DenseGIFT, places_of
from anyview.nn.sampling.grid import extent
from anyview.runs.checkpoints import RunIdentity
from anyview.runs.folders import MODEL_FILE, RunFolder
from anyview.runs.rounds import Run, Validation
from anyview.training.data.homographies import ViewPair, ViewPairs
from anyview.training.data.photos import ImageSplit
from anyview.training.recipe import Recipe

_MARGIN = 0.5
_MIN_NEGATIVE_DISTANCE = 16.0  # pixels
_CORRECT_WITHIN = 5.0  # pixels
_EXTRACTOR_LEARNING_RATE = 2e-3
_HEAD_LEARNING_RATE = 4e-3
_EXTRACTOR_SHARE = 0.75
_VALIDATION_BATCHES = 10
_OPEN_GRID_ROTATION = math.radians(70)


def triplet(descriptors: Tensor, points: Tensor, *, relative: bool = False) -> dict[str, Tensor]:
    """Descriptors (2, N, D) of the same N points (2, N, 2) in two views, against the hardest negatives.

    While those are nearer than the positives, a head can lower the loss by giving one descriptor for
    everything, and gift-6 does. Distances `relative` to their mean take that reward away.
    """
    distances = (2 - 2 * descriptors[0] @ descriptors[1].T).clamp(min=1e-6).sqrt()
    if relative:
        distances = distances * (math.sqrt(2) / distances.mean())
    apart = torch.cdist(points, points)
    negatives = torch.stack([distances.T, distances]).masked_fill(apart < _MIN_NEGATIVE_DISTANCE, 9).amin(2)
    errors = apart[1].gather(1, distances.argmin(1, keepdim=True))
    return {
        "loss": F.relu(_MARGIN + distances.diagonal() - negatives).mean(),
        "pck": (errors < _CORRECT_WITHIN).float().mean(),
    }


def aligned_features(network: DenseGIFT, batch: ViewPair) -> Tensor:
    """(2, N, D): the two views' group features, shifted into line.

    Views lie at any angle, so one rotation of the grid teaches what all would, at a fraction of the cost.
    """
    grid = network.grid
    rotation = round(batch.rotation / grid.rotation_step) * grid.rotation_step if grid.turns > 1 else 0.0
    shift = min(round(batch.halvings), grid.scales - 1)
    places = places_of(batch.points, extent(batch.images))
    near = network.read(network.copies(batch.images[:1], [0.0]), places[:1])[..., shift:, 0]
    far = network.read(network.copies(batch.images[1:], [-rotation]), places[1:])[
        ..., : grid.scales - shift, 0
    ]
    return F.normalize(torch.cat([near, far]).flatten(2), dim=2)


class DenseRun(Run):
    def __init__(
        self,
        network: DenseGIFT,
        images: ImageSplit,
        folder: RunFolder,
        recipe: Recipe,
        identity: RunIdentity,
    ) -> None:
        super().__init__(folder, identity, recipe.steps, recipe.validate_every)
        self.network = network
        self.extractor_steps = recipe.steps
        if any(True for _ in network.head.parameters()):
            usual = round(_EXTRACTOR_SHARE * recipe.steps)
            self.extractor_steps = usual if recipe.extractor_steps is None else recipe.extractor_steps
        max_rotation = math.pi if network.grid.full_circle else _OPEN_GRID_ROTATION
        self.batches = ViewPairs(images.training, recipe.batch_size, recipe.seed, max_rotation)
        self.validation = ViewPairs(images.validation, recipe.batch_size, recipe.seed + 1, max_rotation)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        def stage(first: int, end: int) -> Callable[[int], float]:
            warm_up = 1 + 0.02 * (end - first)
            return lambda step: max(0, min((step - first + 1) / warm_up, (end - step) / max(end - first, 1)))

        parts = (self.network.extractor, _EXTRACTOR_LEARNING_RATE), (self.network.head, _HEAD_LEARNING_RATE)
        optimizer = torch.optim.Adam(
            [{"params": list(part.parameters()), "lr": rate} for part, rate in parts]
        )
        stages = [stage(0, self.extractor_steps), stage(self.extractor_steps, self.steps)]
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, stages)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    @torch.no_grad()
    def frozen_features(self, batch: ViewPair) -> Tensor:
        return self.network.group_features(batch.images, batch.points)

    def measure(self, batch: ViewPair, step: int) -> dict[str, Tensor]:
        if step < self.extractor_steps:
            return triplet(aligned_features(self.network, batch), batch.points)
        descriptors = self.network.head(self.frozen_features(batch).flatten(0, 1))
        return triplet(descriptors.unflatten(0, (2, -1)), batch.points, relative=True)

    def training_step(self, batch: ViewPair) -> Tensor:
        return self.measure(batch, self.global_step)["loss"]

    @cached_property
    def held_out(self) -> list[ViewPair]:
        batches = (self.validation[index] for index in range(min(_VALIDATION_BATCHES, self.round_steps)))
        return [self.transfer_batch_to_device(batch, self.device, 0) for batch in batches]

    def finish_round(self) -> Validation:
        rows = [self.measure(batch, self.global_step - 1) for batch in self.held_out]
        means = {key: round(sum(row[key].item() for row in rows) / len(rows), 4) for key in rows[0]}
        is_head = self.global_step > self.extractor_steps
        rivals = (row for row in self.history if (row["step"] > self.extractor_steps) == is_head)
        if all(means["loss"] < rival["loss"] for rival in rivals):
            save_model(self.network, self.folder.stage(MODEL_FILE), step=str(self.global_step))
        stage = "head" if is_head else "extractor"
        return Validation(means, f"{stage}'s validation loss {means['loss']:.3f}, PCK {means['pck']:.1%}")
