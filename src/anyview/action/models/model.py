"""A trained classifier with what it was trained on, and its folder: model.json and model.safetensors."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from scipy.special import expit

from anyview.action.models.architecture import Architecture
from anyview.action.models.classifier import Classifier
from anyview.action.models.frozen import FrozenBackbone
from anyview.action.models.poses import Committee
from anyview.devices import choose_device
from anyview.errors import AnyviewError
from anyview.media.tensors import read_tensors, write_tensors
from anyview.storage import write_atomically

_FORMAT, _VERSION, _WEIGHTS_VERSION = "anyview-action", 2, 1  # version 1 lacks the fields that have defaults
CARD_FILE, WEIGHTS_FILE = "model.json", "model.safetensors"
BACKBONE_FOLDER, PARTNER_FOLDER = "backbone", "pixels"
_DOUBT = 0.15  # of backing, over which the probabilities even out
Logits = TypeVar("Logits", np.ndarray, torch.Tensor)


@dataclass(frozen=True, kw_only=True)
class Card:
    labels: list[str]
    multi_label: bool
    mirror: bool
    cameras: list[str]
    subjects: list[str]
    clip_seconds: float  # the median in training, and so the timeline's window
    longest_clip_seconds: float
    person_bar: float | None = None  # None if it does not follow people
    threshold: float | None = (
        None  # of the likeliest label's backing, or else its probability; unknown is below
    )
    held_out_accuracy: float | None = None
    fused: bool = False  # with the pixel model in its subfolder


class Verdict(NamedTuple):
    probabilities: np.ndarray  # (classes,)
    is_taught: bool


def fused_logits(joints: Logits, pixels: Logits) -> Logits:
    return (joints + pixels) / 2


class ActionModel:
    """What `load_model` returns. Pass it to `predict`, to load the model once for many videos."""

    _partner: Classifier | None = None

    def __init__(self, network: Classifier, card: Card, partner: Classifier | None = None) -> None:
        self._network, self._card, self._partner = network, card, partner

    @property
    def labels(self) -> list[str]:
        return list(self._card.labels)

    @property
    def _networks(self) -> list[Classifier]:
        return [self._network] if self._partner is None else [self._network, self._partner]

    @torch.no_grad()
    def _judge(self, samples: Sequence[np.ndarray]) -> Verdict:
        """From what each of its networks is shown of one clip."""
        own, *other = (
            network(network.embed(torch.from_numpy(shown)).to(network.device)[None], self._card.mirror)[0][0]
            for network, shown in zip(self._networks, samples, strict=True)
        )
        logits = fused_logits(own, *other) if other else own
        chances = (logits.sigmoid() if self._card.multi_label else logits.softmax(0)).double().cpu().numpy()
        if (threshold := self._card.threshold) is None:
            return Verdict(chances, True)
        if not isinstance(committee := self._network.body, Committee):
            return Verdict(chances, bool(chances.max() >= threshold))
        joints = torch.from_numpy(samples[0]).to(self._network.device)[None]
        margin = float(committee.backing(joints)[:, 0, logits.argmax()].mean()) - threshold
        trust = expit(margin / _DOUBT)
        return Verdict(trust * chances + (1 - trust) / len(chances), margin >= 0)


def write_card(architecture: Architecture, card: Card, folder: Path) -> None:
    description = {
        "format": _FORMAT,
        "version": _VERSION,
        **asdict(card),
        "architecture": asdict(architecture),
    }
    write_atomically(folder / CARD_FILE, json.dumps(description, indent=1).encode())


def save_model(network: Classifier, card: Card, folder: Path) -> None:
    if network.frozen:
        network.frozen.save(folder / BACKBONE_FOLDER)
    write_tensors(folder / WEIGHTS_FILE, _FORMAT, _WEIGHTS_VERSION, network.state_dict())
    write_card(network.architecture, card, folder)


def load_model(folder: str | os.PathLike[str], *, device: str | torch.device | None = None) -> ActionModel:
    """Open a folder that `anyview action train` wrote."""
    if not isinstance(folder, str | os.PathLike):
        raise AnyviewError(f"expected a folder from `anyview action train`, not {type(folder).__name__}")
    folder, chosen = Path(folder), choose_device(device)
    try:
        description = json.loads((folder / CARD_FILE).read_text(encoding="utf-8-sig"))
        if description.pop("format") != _FORMAT:
            raise ValueError(f"{CARD_FILE} is another tool's")
        if (version := description.pop("version")) not in (1, _VERSION):
            raise AnyviewError(f"{folder}: format version {version} needs a newer anyview")
        architecture, card = Architecture(**description.pop("architecture")), Card(**description)
        with torch.random.fork_rng(devices=[]):
            frozen = FrozenBackbone(folder / BACKBONE_FOLDER) if architecture.input == "dinov2" else None
            network = Classifier(architecture, frozen)
        network.load_state_dict(read_tensors(folder / WEIGHTS_FILE, _FORMAT, _WEIGHTS_VERSION)[0])
        partner = load_model(folder / PARTNER_FOLDER, device=chosen)._network if card.fused else None
        return ActionModel(network.to(chosen).eval(), card, partner)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise AnyviewError(f"{folder}: not a model folder from `anyview action train` ({cause})") from error
