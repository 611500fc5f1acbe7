"""Lightning checkpoints as safetensors, so that resuming never unpickles anything."""

import json
from pathlib import Path
from typing import Any

from lightning.pytorch.plugins import CheckpointIO
from torch import Tensor

from anyview.media.tensors import read_tensors, write_tensors

_FORMAT, _VERSION = "anyview-checkpoint", 1


def _pack(value: Any, tensors: dict[str, Tensor]) -> Any:
    """JSON for a nested value, with its tensors moved out. Keys may be integers, so dicts become pairs."""
    if isinstance(value, Tensor):
        name = str(len(tensors))
        tensors[name] = value
        return {"tensor": name}
    if isinstance(value, dict):
        return {"dict": [[key, _pack(item, tensors)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return [_pack(item, tensors) for item in value]
    return value


def _unpack(value: Any, tensors: dict[str, Tensor]) -> Any:
    if isinstance(value, list):
        return [_unpack(item, tensors) for item in value]
    if not isinstance(value, dict):
        return value
    if "tensor" in value:
        return tensors[value["tensor"]]
    return {key: _unpack(item, tensors) for key, item in value["dict"]}


class SafeCheckpoints(CheckpointIO):
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        tensors: dict[str, Tensor] = {}
        structure = json.dumps(_pack(checkpoint, tensors))
        write_tensors(Path(path), _FORMAT, _VERSION, tensors, structure=structure)

    def load_checkpoint(
        self, path: str | Path, map_location: Any = None, weights_only: bool | None = None
    ) -> dict[str, Any]:
        tensors, notes = read_tensors(Path(path), _FORMAT, _VERSION)
        return _unpack(json.loads(notes["structure"]), tensors)

    def remove_checkpoint(self, path: str | Path) -> None:
        Path(path).unlink(missing_ok=True)
