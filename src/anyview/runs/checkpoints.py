"""Lightning checkpoints as safetensors, so that resuming never unpickles anything."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from lightning.pytorch.plugins import CheckpointIO
from torch import Tensor

from anyview.errors import AnyviewError
from anyview.media.tensors import read_tensors, write_tensors

_FORMAT = "anyview-checkpoint"
_VERSION = 1
_RENAMED_SETTINGS = {"turns": "rotations", "person_bar": "person_threshold"}  # from earlier releases' names
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass(frozen=True)
class RunIdentity:
    """Everything that decides a run's weights. Its values are those of JSON."""

    settings: dict[str, Any]
    listing: object  # the names of the files that it trains on, or a digest of them
    content: str | None  # a digest of their bytes and labels; None in the checkpoints of earlier releases


class StoredRun(NamedTuple):
    """What a checkpoint says of the run that wrote it."""

    identity: RunIdentity
    step: int
    is_finished: bool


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
        try:
            return _unpack(json.loads(notes["structure"]), tensors)
        except _DAMAGE as error:
            raise _damaged(path) from error

    def remove_checkpoint(self, path: str | Path) -> None:
        Path(path).unlink(missing_ok=True)


def _damaged(path: str | Path) -> AnyviewError:
    return AnyviewError(f"{path}: is a damaged checkpoint; choose another folder")


def write_finished_run(path: Path, identity: RunIdentity) -> None:
    """Write the checkpoint of a run that took no steps, so that its folder is known like any other's."""
    checkpoint = {**asdict(identity), "global_step": 0, "optimizer_states": [{"param_groups": []}]}
    SafeCheckpoints().save_checkpoint(checkpoint, path)


def read_stored_run(path: Path) -> StoredRun:
    checkpoint = SafeCheckpoints().load_checkpoint(path)
    try:
        settings = {
            _RENAMED_SETTINGS.get(name, name): value for name, value in checkpoint["settings"].items()
        }
        listing = checkpoint.get("listing", settings.get("photos", settings.get("clips")))
        # Every schedule brings the learning rate to zero at the last step, and no sooner.
        is_finished = not any(group["lr"] for group in checkpoint["optimizer_states"][0]["param_groups"])
        identity = RunIdentity(settings, listing, checkpoint.get("content"))
        return StoredRun(identity, int(checkpoint["global_step"]), is_finished)
    except (*_DAMAGE, OverflowError) as error:
        raise _damaged(path) from error
