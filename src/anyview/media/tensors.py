"""The versioned safetensors files that hold models and checkpoints, as torch's tensors or NumPy's arrays."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from anyview.devices import use_one_thread_if_forked
from anyview.errors import AnyviewError
from anyview.media.arrays import Tensor


def write_tensors(path: Path, kind: str, version: int, tensors: Mapping[str, Tensor], **notes: str) -> None:
    from safetensors.torch import save

    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(save(plain, {"format": kind, "version": str(version), **notes}))


def read_tensors(path: Path, kind: str, version: int) -> tuple[dict[str, Tensor], dict[str, str]]:
    tensors, notes = _read(path, kind, version, "pt")
    use_one_thread_if_forked()
    return {name: tensor.clone() for name, tensor in tensors.items()}, notes  # off the mapped file


def read_arrays(path: Path, kind: str, version: int) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    return _read(path, kind, version, "np")


def _read(path: Path, kind: str, version: int, framework: str) -> tuple[dict[str, Any], dict[str, str]]:
    try:
        with safetensors.safe_open(path, framework) as file:
            notes = file.metadata() or {}
            if notes.get("format") != kind:
                raise AnyviewError(f"{path}: not an {kind} file")
            if notes.get("version") != str(version):
                raise AnyviewError(f"{path}: format version {notes.get('version')} needs a newer anyview")
            return {name: file.get_tensor(name) for name in file.keys()}, notes  # noqa: SIM118
    except (OSError, TypeError, safetensors.SafetensorError) as error:  # NumPy has no bfloat16
        raise AnyviewError(f"{path}: not a readable safetensors file ({error})") from error
