"""A descriptor to and from its file."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor

from anyview.errors import AnyviewError
from anyview.media.tensors import read_tensors, write_tensors
from anyview.nn.descriptors.build import build_descriptor
from anyview.nn.descriptors.protocol import Descriptor
from anyview.nn.sampling.grid import Grid
from anyview.weights import FOLDER, SHIPPED, SHIPPED_NAMES

_FORMAT, _VERSION = "anyview-descriptor", 1


def describe_architecture(model: Descriptor) -> dict[str, str]:
    """The notes from which `network_from` builds the same architecture again."""
    return {"architecture": model.architecture} | (
        {"grid": json.dumps(asdict(model.grid))} if model.grid else {}
    )


def network_from(tensors: Mapping[str, Tensor], notes: Mapping[str, str], name: object) -> Descriptor:
    """A network with these weights, in evaluation mode. `name` stands for their file in errors."""
    architecture = notes.get("architecture", SHIPPED)
    try:
        grid = Grid(**json.loads(notes.get("grid", "{}")))
        with torch.random.fork_rng(devices=[]):  # building draws weights, which the file's replace
            network = build_descriptor(
                architecture, scales=grid.scales, rotations=grid.turns, full_circle=grid.full_circle
            )
    except (TypeError, ValueError, RecursionError) as error:
        raise AnyviewError(f"{name}: {error}") from error
    shapes = {key: tensor.shape for key, tensor in network.state_dict().items()}
    if {key: tensor.shape for key, tensor in tensors.items()} != shapes:
        raise AnyviewError(f"{name}: its weights do not fit {architecture}")
    network.load_state_dict(tensors)
    return network.eval()


def save_model(model: Descriptor, path: Path, **notes: str) -> None:
    write_tensors(path, _FORMAT, _VERSION, model.state_dict(), **describe_architecture(model), **notes)


def model_file(model: object) -> Path:
    model = SHIPPED if model is None else model
    if not isinstance(model, str | os.PathLike):
        raise AnyviewError(f"model must be a shipped model's name or a file, not a {type(model).__name__}")
    path = FOLDER / f"{model}.safetensors" if model in SHIPPED_NAMES else Path(model)
    if not path.is_file():
        raise AnyviewError(
            f"{model}: neither a model file nor the name of a shipped model ({', '.join(SHIPPED_NAMES)})"
        )
    return path


def load_model(model: str | os.PathLike[str] | None = SHIPPED) -> Descriptor:
    """Load a trained descriptor as a torch module.

    Args:
        model: A shipped model's name ("gift-polar", "gift-polar-v1" or "gift-dense"), or a file from
            `anyview train`.

    Returns:
        The module, on the CPU and in evaluation mode. It takes (B, 3 or 1, H, W) images from 0 to 1 and
        (B, N, 2) points, and gives (B, N, D) descriptors.

    Raises:
        AnyviewError: There is no such model, or its file is damaged.

    Example:
        >>> gift = anyview.load_model()
        >>> descriptors = gift(torch.rand(1, 1, 96, 128), 95 * torch.rand(1, 10, 2))
    """
    path = model_file(model)
    return network_from(*read_tensors(path, _FORMAT, _VERSION), path)
