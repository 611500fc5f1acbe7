"""A descriptor to and from its file."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import torch

from anyview.errors import AnyviewError
from anyview.media.tensors import read_tensors, write_tensors
from anyview.nn.descriptors.build import build_descriptor
from anyview.nn.descriptors.protocol import Descriptor
from anyview.weights import FOLDER, SHIPPED, SHIPPED_NAMES

_FORMAT, _VERSION = "anyview-descriptor", 1


def save_model(model: Descriptor, path: Path, **notes: str) -> None:
    if model.grid:
        notes["grid"] = json.dumps(asdict(model.grid))
    write_tensors(path, _FORMAT, _VERSION, model.state_dict(), architecture=model.architecture, **notes)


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
    """A trained descriptor in evaluation mode: a shipped model's name, or a file from `anyview train`."""
    path = model_file(model)
    tensors, notes = read_tensors(path, _FORMAT, _VERSION)
    architecture = notes.get("architecture", SHIPPED)
    try:
        with torch.random.fork_rng(devices=[]):  # building draws weights, which the file's replace
            network = build_descriptor(architecture, **json.loads(notes.get("grid", "{}")))
    except (TypeError, ValueError) as error:
        raise AnyviewError(f"{path}: {error}") from error
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    if {name: tensor.shape for name, tensor in tensors.items()} != shapes:
        raise AnyviewError(f"{path}: its weights do not fit {architecture}")
    network.load_state_dict(tensors)
    return network.eval()
