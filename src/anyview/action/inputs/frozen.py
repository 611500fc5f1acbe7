"""A frozen DINOv2, stored as Hugging Face's own files: transformers' names for its weights change."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError
from torch import Tensor

from anyview.action.inputs.cues import colour_cues
from anyview.errors import AnyviewError, require

BACKBONE_FILES = ("config.json", "model.safetensors")
_MAX_LAYERS = 100  # the largest DINOv2 has 40


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """It draws bars and prints reports on standard error as it loads a model."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(logging.CRITICAL)
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def _check_declared_size(config_text: bytes, weight_bytes: int) -> None:
    from transformers import Dinov2Config, Dinov2Model

    fields = json.loads(config_text)
    if fields.get("num_hidden_layers", 0) > _MAX_LAYERS:
        raise ValueError(f"it declares more than {_MAX_LAYERS} layers")
    with torch.device("meta"):  # which allocates nothing
        declared = Dinov2Model(Dinov2Config(**fields))
    if declared.num_parameters() > weight_bytes:
        raise ValueError("it declares more weights than its file holds")


class FrozenBackbone:
    def __init__(self, folder: Path) -> None:
        require("pretrained", "transformers")
        from transformers import Dinov2Model

        try:
            self._files = {name: (folder / name).read_bytes() for name in BACKBONE_FILES}
            with _quiet_transformers():
                _check_declared_size(self._files["config.json"], len(self._files["model.safetensors"]))
                self._model, report = Dinov2Model.from_pretrained(
                    folder, use_safetensors=True, output_loading_info=True
                )
        except (
            OSError,
            ValueError,
            TypeError,
            AttributeError,
            ArithmeticError,
            RuntimeError,
            SafetensorError,
        ) as error:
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

    def save(self, stage: Callable[[str], Path]) -> None:
        for name, content in self._files.items():
            stage(name).write_bytes(content)
