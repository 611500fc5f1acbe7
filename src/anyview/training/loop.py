"""Training any descriptor architecture, from random weights or from trained ones."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from anyview.errors import AnyviewError
from anyview.matching.features.model_files import load_model
from anyview.nn import GIFT
from anyview.nn.descriptors.build import build_descriptor
from anyview.nn.descriptors.dense import DenseGIFT
from anyview.nn.descriptors.protocol import Descriptor
from anyview.runs.rounds import MODEL_FILE, Hardware, fit
from anyview.training.dense_run import DenseRun
from anyview.training.polar_run import PolarRun
from anyview.training.recipe import Recipe
from anyview.weights import SHIPPED

_HELD_OUT_EVERY = 20
_RUNS: dict[type, Callable[..., PolarRun | DenseRun]] = {GIFT: PolarRun, DenseGIFT: DenseRun}


def first_network(recipe: Recipe) -> Descriptor:
    """The network at step 0. From a model of another dense architecture it takes the extractor alone."""
    trained = None if recipe.start_from is None else load_model(recipe.start_from)
    grid: dict[str, Any] = {}
    if trained and (stored := trained.grid):
        grid = {"scales": stored.scales, "rotations": stored.turns, "full_circle": stored.full_circle}
    if recipe.full_circle not in (None, grid.get("full_circle")):
        grid.pop("rotations", None)
    given = {"scales": recipe.scales, "rotations": recipe.rotations, "full_circle": recipe.full_circle}
    given = {name: value for name, value in given.items() if value is not None}
    name = recipe.architecture or (SHIPPED if trained is None else trained.architecture)
    if name in (SHIPPED, "vcnn") and (given or recipe.extractor_steps is not None):
        raise AnyviewError(f"{name} has no grid of rotations and scales, and trains in one stage")
    torch.manual_seed(recipe.seed)
    try:
        network = build_descriptor(name, **{**grid, **given})
    except ValueError as error:
        raise AnyviewError(str(error)) from error
    if trained is None:
        return network
    if trained.architecture == name and trained.grid == network.grid:
        return trained.train()
    if type(getattr(trained, "extractor", None)) is not type(getattr(network, "extractor", None)):
        raise AnyviewError(f"{recipe.start_from}: a {trained.architecture} model has no weights for {name}")
    network.extractor = trained.extractor
    return network.train()


def prepare_run(photos: Sequence[Path], out: Path, recipe: Recipe) -> PolarRun | DenseRun:
    network = first_network(recipe)
    training = [photo for index, photo in enumerate(photos) if index % _HELD_OUT_EVERY]
    split = training, photos[::_HELD_OUT_EVERY]
    settings = {**asdict(recipe), "photos": [photo.name for photo in photos]}
    if network.architecture == SHIPPED:  # checkpoints of the default architecture do not name it
        settings["architecture"] = None
    return _RUNS[type(network)](network, split, out, recipe, settings)


def train(photos: Sequence[Path], out: Path, recipe: Recipe, hardware: Hardware) -> Path:
    """Train on at least two photos, or carry on the run in `out`. Returns the best model's file."""
    run = prepare_run(photos, out, recipe)
    fit(run, run.batches, hardware)
    return out / MODEL_FILE
