"""Training any descriptor architecture, from random weights or from trained ones."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from anyview.errors import AnyviewError
from anyview.matching.network.model_files import model_file
from anyview.matching.network.modules import load_model
from anyview.nn import GIFT
from anyview.nn.descriptors.build import build_descriptor
from anyview.nn.descriptors.dense import DenseGIFT
from anyview.nn.descriptors.heads import deepened
from anyview.nn.descriptors.protocol import Descriptor
from anyview.output import digest, file_hash
from anyview.progress import Listener, metered
from anyview.runs.checkpoints import RunIdentity
from anyview.runs.folders import MODEL_FILE, RUN_FILES, run_folder
from anyview.runs.hardware import Hardware
from anyview.runs.rounds import fit
from anyview.training.data.pairs import forget_images
from anyview.training.data.photos import hold_out
from anyview.training.dense_run import DenseRun
from anyview.training.polar_run import PolarRun
from anyview.training.recipe import Recipe
from anyview.weights import SHIPPED

_RUNS: dict[type, Callable[..., PolarRun | DenseRun]] = {GIFT: PolarRun, DenseGIFT: DenseRun}


def first_network(recipe: Recipe) -> Descriptor:
    """The network at step 0.

    From a model of another dense architecture it takes the extractor. A gift-6 takes a gift-1's head too.
    """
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
    if isinstance(network, DenseGIFT) and (trained.architecture, name) == ("gift-1", "gift-6"):
        network.head = deepened(trained.get_submodule("head"), network.grid)
    return network.train()


def _identity(images: Sequence[Path], recipe: Recipe, progress: Listener | None) -> RunIdentity:
    settings = asdict(recipe)
    if (
        first_network(recipe).architecture == SHIPPED
    ):  # checkpoints of the default architecture do not name it
        settings["architecture"] = None
    first_weights = None if recipe.start_from is None else file_hash(model_file(recipe.start_from))
    hashes = [file_hash(image) for image in metered(images, progress, "hashing photos")]
    return RunIdentity(settings, [image.name for image in images], digest(hashes, first_weights))


@contextmanager
def opened_run(
    images: Sequence[Path], out: Path, recipe: Recipe, hardware: Hardware, progress: Listener | None = None
) -> Iterator[PolarRun | DenseRun]:
    """Lock the folder `out`, and give the run that `fit` is to begin or carry on there."""
    inputs = [*images, None if recipe.start_from is None else model_file(recipe.start_from)]
    with run_folder(out, inputs, RUN_FILES, hardware, job="descriptor training") as home:
        stored, identity = home.stored_run(), _identity(images, recipe, progress)
        is_new = stored is not None and home.needs_new_model(stored, identity, "photos")
        forget_images()
        with home.replacement(identity.content) if is_new else nullcontext(home) as folder:
            network = first_network(recipe)
            yield _RUNS[type(network)](network, hold_out(images), folder, recipe, identity)


def train(
    images: Sequence[Path], out: Path, recipe: Recipe, hardware: Hardware, progress: Listener | None = None
) -> Path:
    """Train on at least two images, or carry on the run in `out`. Returns the best model's file."""
    with opened_run(images, out, recipe, hardware, progress) as run:
        fit(run, run.batches, hardware, progress)
    return out / MODEL_FILE
