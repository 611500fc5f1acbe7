"""The shipped weights, and the versioned safetensors files that hold models and checkpoints."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from anyview.errors import AnyviewError
from anyview.nn.dense import DenseGIFT
from anyview.nn.descriptors import Descriptor, build_descriptor
from anyview.storage import write_atomically

SHIPPED, SHIPPED_DENSE = _SHIPPED_NAMES = "gift-polar", "gift-dense"
_MODEL_FORMAT, _MODEL_VERSION = "anyview-descriptor", 1


def write_tensors(path: Path, kind: str, version: int, tensors: Mapping[str, Tensor], **notes: str) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, safetensors.torch.save(plain, {"format": kind, "version": str(version), **notes}))


def read_tensors(path: Path, kind: str, version: int) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            notes = file.metadata() or {}
            if notes.get("format") != kind:
                raise AnyviewError(f"{path}: not an {kind} file")
            if notes.get("version") != str(version):
                raise AnyviewError(f"{path}: format version {notes.get('version')} needs a newer anyview")
            return {name: file.get_tensor(name).clone() for name in file.keys()}, notes  # noqa: SIM118
    except (OSError, safetensors.SafetensorError) as error:
        raise AnyviewError(f"{path}: not a readable safetensors file ({error})") from error


def save_model(model: Descriptor, path: Path, **notes: str) -> None:
    if isinstance(model, DenseGIFT):
        notes["grid"] = json.dumps(asdict(model.grid))
    write_tensors(
        path, _MODEL_FORMAT, _MODEL_VERSION, model.state_dict(), architecture=model.architecture, **notes
    )


def model_file(model: str | os.PathLike[str]) -> Path:
    path = Path(__file__).with_name(f"{model}.safetensors") if model in _SHIPPED_NAMES else Path(model)
    if not path.is_file():
        raise AnyviewError(
            f"{model}: neither a model file nor the name of a shipped model ({', '.join(_SHIPPED_NAMES)})"
        )
    return path


def load_model(model: str | os.PathLike[str] = SHIPPED) -> Descriptor:
    """A trained descriptor in evaluation mode: "gift-polar", "gift-dense", or a file from `anyview train`."""
    path = model_file(model)
    tensors, notes = read_tensors(path, _MODEL_FORMAT, _MODEL_VERSION)
    architecture = notes.get("architecture", SHIPPED)
    try:
        network = build_descriptor(architecture, **json.loads(notes.get("grid", "{}")))
    except (TypeError, ValueError) as error:
        raise AnyviewError(f"{path}: {error}") from error
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    if {name: tensor.shape for name, tensor in tensors.items()} != shapes:
        raise AnyviewError(f"{path}: its weights do not fit {architecture}")
    network.load_state_dict(tensors)
    return network.eval()
