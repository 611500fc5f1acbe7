"""Between a descriptor's weights and its torch module."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from anyview.devices import building_modules
from anyview.errors import AnyviewError, require
from anyview.matching.network.model_files import FORMAT, VERSION, Weights, model_file, read_weights
from anyview.media.arrays import as_array
from anyview.media.tensors import write_tensors
from anyview.weights import SHIPPED

if TYPE_CHECKING:
    from anyview.nn.descriptors.protocol import Descriptor


def weights_of(module: "Descriptor") -> Weights:
    """A copy, since the module's owner may train it on."""
    arrays = {name: as_array(tensor).copy() for name, tensor in module.state_dict().items()}
    return Weights(arrays, _notes(module))


def _notes(module: "Descriptor") -> dict[str, str]:
    grid = {"grid": json.dumps(asdict(module.grid))} if module.grid else {}
    return {"architecture": module.architecture, **grid}


def module_from(weights: Weights, name: object) -> "Descriptor":
    """A module with these weights, in evaluation mode. `name` stands for their file in errors."""
    require("torch", "torch")
    import torch

    from anyview.nn.descriptors.build import build_descriptor
    from anyview.nn.sampling.grid import Grid

    try:
        grid = Grid(**json.loads(weights.notes.get("grid", "{}")))
        with building_modules():
            module = build_descriptor(
                weights.architecture, scales=grid.scales, rotations=grid.turns, full_circle=grid.full_circle
            )
    except (TypeError, ValueError, RecursionError) as error:
        raise AnyviewError(f"{name}: {error}") from error
    shapes = {key: tuple(tensor.shape) for key, tensor in module.state_dict().items()}
    if {key: array.shape for key, array in weights.arrays.items()} != shapes:
        raise AnyviewError(f"{name}: its weights do not fit {weights.architecture}")
    module.load_state_dict({key: torch.tensor(array) for key, array in weights.arrays.items()})
    return module.eval()


def save_model(module: "Descriptor", path: Path, **notes: str) -> None:
    write_tensors(path, FORMAT, VERSION, module.state_dict(), **_notes(module), **notes)


def load_model(model: str | os.PathLike[str] | None = SHIPPED) -> "Descriptor":
    """Load a trained descriptor as a torch module. It needs the torch extra.

    Args:
        model: A shipped model's name ("gift-polar", "gift-1", "gift-6", "gift-dense" or "gift-polar-v1"),
            or a file from `anyview train`.

    Returns:
        The module, on the CPU and in evaluation mode. It takes (B, 3 or 1, H, W) images from 0 to 1 and
        (B, N, 2) points, and gives (B, N, D) descriptors.

    Raises:
        AnyviewError: There is no such model, or its file is damaged.

    Examples:
        >>> gift = anyview.load_model()
        >>> descriptors = gift(torch.rand(1, 1, 96, 128), 95 * torch.rand(1, 10, 2))
    """
    path = model_file(model)
    return module_from(read_weights(path), path)
