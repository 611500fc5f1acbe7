"""Training a published architecture: first its extractor, and then its head on the kept group features."""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import combinations, islice
from typing import Any

import numpy as np
import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import Dataset

from anyview.matching.network.modules import save_model
from anyview.nn.descriptors.dense import DenseGIFT, places_of
from anyview.nn.sampling.grid import Grid, extent
from anyview.runs.checkpoints import RunIdentity
from anyview.runs.folders import MODEL_FILE, RunFolder
from anyview.runs.rounds import Run, Validation
from anyview.training.data.homographies import Viewpoints, ViewSet, ViewSets
from anyview.training.data.photos import ImageSplit
from anyview.training.feature_bank import FeatureBank, GroupFeatures
from anyview.training.recipe import Recipe

_SHARPNESS = 20.0
_CORRECT_WITHIN = 5.0  # pixels
_EXTRACTOR_LEARNING_RATE = 3e-3
_HEAD_LEARNING_RATE = 5e-3
_WIDE_HEADS_LEARNING_RATES = {"gift-6": 7e-4, "gfc": 2e-3, "gas": 2e-3}
_EXTRACTOR_SHARE = 0.75
_EXTRACTOR_SCALES = 3  # coarser copies of its small views would be mostly border
_OPEN_GRID_ROTATION = math.radians(65)
_STEPS_A_SET = 5  # of the head, for each set of views in the bank
_MAX_SETS, _MAX_BANK_BYTES = 400, 3e9
_POINTS_A_SET = 768
_STEPS_A_VALIDATION_SET = 10
_MAX_VALIDATION_SETS = 24
_BEST_KEY = "best_losses"  # in a checkpoint


def contrast(descriptors: Tensor, points: Tensor) -> dict[str, Tensor]:
    """Return the InfoNCE loss and the PCK of descriptors (2, N, D) at the same points (2, N, 2) of two views.

    Points that lie within the PCK's radius in either view are not taught apart.
    """
    similarities = descriptors[0] @ descriptors[1].T
    is_same_place = torch.cdist(points, points).amin(0) < _CORRECT_WITHIN
    truth = torch.arange(len(similarities), device=similarities.device)
    logits = (_SHARPNESS * similarities).masked_fill(is_same_place & (truth[:, None] != truth), -math.inf)
    return {
        "loss": (F.cross_entropy(logits, truth) + F.cross_entropy(logits.T, truth)) / 2,
        "pck": is_same_place[truth, similarities.argmax(1)].float().mean(),
    }


def head_viewpoints(grid: Grid) -> Viewpoints:
    """Five views, as far apart as the grid can bear. They are large, so its coarse scales hold detail."""
    reach = min(1, grid.scales / Grid().scales)
    halvings = (0, 0), (0, 0.4), (0.3, 1.5), (1.2, 2.4), (1.2, 2.4)
    return Viewpoints(
        side=min(448, 64 * 2**grid.scales),
        max_rotation=math.pi if grid.full_circle else _OPEN_GRID_ROTATION,
        halvings=tuple((reach * low, reach * high) for low, high in halvings),
    )


def extractor_viewpoints(network: DenseGIFT) -> Viewpoints:
    """Two views that differ by what is left once their group features are shifted into line."""
    if network.architecture == "vcnn":  # it has no group, and must bear the whole change by itself
        return Viewpoints(256, _OPEN_GRID_ROTATION, ((0, 0.4), (0, 2)))
    max_rotation = min(0.3 * network.grid.rotation_step, _OPEN_GRID_ROTATION)
    return Viewpoints(160, max_rotation, ((-0.3, 0.3), (-0.3, 0.3)), max_shift=0.07, min_cropping=0.6)


class _Batches(Dataset[ViewSet | int]):
    """The extractor's views. The head's steps get only their number, as the run itself holds their data."""

    def __init__(self, sets: ViewSets, extractor_steps: int) -> None:
        self.sets, self.extractor_steps = sets, extractor_steps

    def __getitem__(self, step: int) -> ViewSet | int:
        return self.sets[step] if step < self.extractor_steps else step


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
        self.network, self.recipe = network, recipe
        self.extractor_steps = recipe.steps
        if any(True for _ in network.head.parameters()):
            usual = round(_EXTRACTOR_SHARE * recipe.steps)
            self.extractor_steps = usual if recipe.extractor_steps is None else recipe.extractor_steps
        self.best_losses: dict[str, float] = {}  # of each stage

        close, points = extractor_viewpoints(network), recipe.batch_size
        self.batches = _Batches(ViewSets(images.training, close, points, recipe.seed), self.extractor_steps)
        self.validation_views = ViewSets(images.validation, close, points, recipe.seed)

        wide, points = head_viewpoints(network.grid), max(_POINTS_A_SET, recipe.batch_size)
        set_bytes = 2 * len(wide.halvings) * points * 32 * network.grid.scales * network.grid.turns
        sets = min((self.steps - self.extractor_steps) / _STEPS_A_SET, _MAX_SETS, _MAX_BANK_BYTES / set_bytes)
        self.bank = FeatureBank(
            network, ViewSets(images.training, wide, points, recipe.seed), math.ceil(sets)
        )
        self.validation_bank = FeatureBank(
            network,
            ViewSets(images.validation, wide, points, recipe.seed),
            min(_MAX_VALIDATION_SETS, math.ceil(self.round_steps / _STEPS_A_VALIDATION_SET)),
        )

    def configure_optimizers(self) -> OptimizerLRScheduler:
        def stage(first: int, end: int) -> Callable[[int], float]:
            warm_up = 1 + 0.02 * (end - first)
            return lambda step: max(0, min((step - first + 1) / warm_up, (end - step) / max(end - first, 1)))

        head_rate = _WIDE_HEADS_LEARNING_RATES.get(self.network.architecture, _HEAD_LEARNING_RATE)
        parts = (self.network.extractor, _EXTRACTOR_LEARNING_RATE), (self.network.head, head_rate)
        optimizer = torch.optim.Adam(
            [{"params": list(part.parameters()), "lr": rate} for part, rate in parts]
        )
        stages = [stage(0, self.extractor_steps), stage(self.extractor_steps, self.steps)]
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, stages)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def measure_extractor(self, views: ViewSet) -> dict[str, Tensor]:
        """The views are rotated at random, so only the grid's unrotated copies need to be trained on."""
        features = []
        for image, points in zip(*self.transfer_batch_to_device(views, self.device, 0), strict=True):
            copies = islice(self.network.copies(image, [0.0]), _EXTRACTOR_SCALES)
            features.append(
                torch.cat([copy.read(places_of(points[None], extent(image))) for copy in copies], 2)
            )
        return contrast(F.normalize(torch.cat(features), dim=2), views.points.to(self.device))

    def describe(self, kept: GroupFeatures) -> Tensor:
        """Return the head's descriptors (views, N, D)."""
        groups = kept.features.flatten(0, 1).to(self.device, torch.float32, memory_format=torch.channels_last)
        return self.network.head(groups).unflatten(0, kept.features.shape[:2])

    def training_step(self, batch: ViewSet | int) -> Tensor:
        if isinstance(batch, ViewSet):
            return self.measure_extractor(batch)["loss"]
        pair = self.bank.batch(self.recipe.batch_size, np.random.default_rng([self.recipe.seed, batch, 1]))
        return contrast(self.describe(pair), pair.points.to(self.device))["loss"]

    @cached_property
    def _held_out_views(self) -> list[ViewSet]:
        return [self.validation_views[number] for number in range(4 * self.validation_bank.size)]

    def _validate_head(self) -> list[dict[str, Tensor]]:
        rows = []
        for number in range(self.validation_bank.size):
            kept = self.validation_bank[number]
            descriptors, points = self.describe(kept), kept.points.to(self.device)
            pairs = map(list, combinations(range(len(points)), 2))
            rows += [contrast(descriptors[pair], points[pair]) for pair in pairs]
        return rows

    def finish_round(self) -> Validation:
        if self.global_step > self.extractor_steps:
            stage, rows = "head", self._validate_head()
        else:
            stage, rows = "extractor", [self.measure_extractor(views) for views in self._held_out_views]
        means = {key: round(sum(row[key].item() for row in rows) / len(rows), 4) for key in rows[0]}
        if means["loss"] < self.best_losses.get(stage, math.inf):
            self.best_losses[stage] = means["loss"]
            save_model(self.network, self.folder.stage(MODEL_FILE), step=str(self.global_step))
        return Validation(means, f"{stage}'s validation loss {means['loss']:.3f}, PCK {means['pck']:.1%}")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint[_BEST_KEY] = self.best_losses

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        # A checkpoint without them was validated by a triplet loss, with which no later loss compares.
        self.best_losses = checkpoint.get(_BEST_KEY, {})
