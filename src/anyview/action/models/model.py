"""A trained classifier with what it was trained on, and its folder: model.json and model.safetensors."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from anyview.action.models.architecture import Architecture
from anyview.action.models.classifier import Classifier
from anyview.action.models.frozen import FrozenBackbone
from anyview.devices import choose_device
from anyview.errors import AnyviewError
from anyview.media.tensors import read_tensors, write_tensors
from anyview.storage import write_atomically

_FORMAT, _VERSION = "anyview-action", 1
CARD_FILE, WEIGHTS_FILE, BACKBONE_FOLDER = "model.json", "model.safetensors", "backbone"


@dataclass(frozen=True, kw_only=True)
class Card:
    labels: list[str]
    multi_label: bool
    mirror: bool
    cameras: list[str]
    subjects: list[str]
    clip_seconds: float  # the median in training, and so the timeline's window
    longest_clip_seconds: float


class ActionModel:
    """What `load_model` returns. Pass it to `predict`, to load the model once for many videos."""

    def __init__(self, network: Classifier, card: Card) -> None:
        self._network, self._card = network, card

    @property
    def labels(self) -> list[str]:
        return list(self._card.labels)

    @torch.no_grad()
    def _probabilities(self, samples: np.ndarray) -> np.ndarray:
        """One clip's frames, as streamed -> (classes,)."""
        embedded = self._network.embed(torch.from_numpy(samples)).to(self._network.device)
        logits = self._network(embedded[None], self._card.mirror)[0][0]
        return (logits.sigmoid() if self._card.multi_label else logits.softmax(0)).double().cpu().numpy()


def save_model(network: Classifier, card: Card, folder: Path) -> None:
    if network.frozen:
        network.frozen.save(folder / BACKBONE_FOLDER)
    write_tensors(folder / WEIGHTS_FILE, _FORMAT, _VERSION, network.state_dict())
    description = {
        "format": _FORMAT,
        "version": _VERSION,
        **asdict(card),
        "architecture": asdict(network.architecture),
    }
    write_atomically(folder / CARD_FILE, json.dumps(description, indent=1).encode())


def load_model(folder: str | os.PathLike[str], *, device: str | torch.device | None = None) -> ActionModel:
    """Open a folder that `anyview action train` wrote."""
    folder, chosen = Path(folder), choose_device(device)
    try:
        description = json.loads((folder / CARD_FILE).read_text(encoding="utf-8-sig"))
        if (description.pop("format"), version := description.pop("version")) != (_FORMAT, _VERSION):
            raise AnyviewError(f"{folder}: format version {version} needs a newer anyview")
        architecture = Architecture(**description.pop("architecture"))
        with torch.random.fork_rng(devices=[]):
            frozen = FrozenBackbone(folder / BACKBONE_FOLDER) if architecture.input == "dinov2" else None
            network = Classifier(architecture, frozen)
        network.load_state_dict(read_tensors(folder / WEIGHTS_FILE, _FORMAT, _VERSION)[0])
        return ActionModel(network.to(chosen).eval(), Card(**description))
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise AnyviewError(f"{folder}: not a model folder from `anyview action train` ({cause})") from error
