"""A frozen DINOv2, stored as Hugging Face's own files: transformers' names for its weights change."""

import hashlib
from pathlib import Path

import torch
from safetensors import SafetensorError
from torch import Tensor

from anyview.action.models.cues import colour_cues
from anyview.errors import AnyviewError, require
from anyview.storage import write_atomically

BACKBONE_FILES = ("config.json", "model.safetensors")


class FrozenBackbone:
    def __init__(self, folder: Path) -> None:
        require("pretrained", "transformers")
        from transformers import Dinov2Model

        try:
            self._files = {name: (folder / name).read_bytes() for name in BACKBONE_FILES}
            self._model, report = Dinov2Model.from_pretrained(
                folder, use_safetensors=True, output_loading_info=True
            )
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise AnyviewError(f"{folder}: not a readable DINOv2 backbone ({error})") from error
        if report["missing_keys"]:
            raise AnyviewError(f"{folder}: its weights do not fit its architecture")
        self.channels: int = self._model.config.hidden_size
        self.patch_size: int = self._model.config.patch_size
        self.fingerprint = hashlib.sha256(b"".join(self._files.values())).hexdigest()

    @torch.no_grad()
    def embed(self, frames: Tensor) -> Tensor:
        """(T, S, S, 3) uint8 -> (T, h, w, channels) in half precision."""
        tokens = self._model.to(frames.device)(colour_cues(frames)).last_hidden_state[:, 1:]
        return tokens.unflatten(1, (frames.shape[1] // self.patch_size, -1)).half()

    def save(self, folder: Path) -> None:
        for name, content in self._files.items():
            write_atomically(folder / name, content)
