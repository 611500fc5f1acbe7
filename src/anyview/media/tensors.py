"""The versioned safetensors files that hold models and checkpoints."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor

from anyview.errors import AnyviewError


def write_tensors(path: Path, kind: str, version: int, tensors: Mapping[str, Tensor], **notes: str) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(safetensors.torch.save(plain, {"format": kind, "version": str(version), **notes}))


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
