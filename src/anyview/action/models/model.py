"""A trained classifier with what it was trained on, and its folder: model.json and model.safetensors."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from scipy.special import expit

from anyview.action.models.architecture import Architecture
from anyview.action.models.card import CARD_FILE, FORMAT, Card, read_card, write_card
from anyview.action.models.classifier import Classifier
from anyview.action.models.frozen import FrozenBackbone
from anyview.action.models.poses import Committee
from anyview.action.verdict import Verdict
from anyview.devices import building_modules, choose_device, full_precision_inference
from anyview.errors import AnyviewError
from anyview.media.tensors import read_tensors, write_tensors
from anyview.output import undo_interrupted_commit

WEIGHTS_FILE = "model.safetensors"
BACKBONE_FOLDER = "backbone"
PARTNER_FOLDER = "pixels"  # of the second model of a fused pair
_WEIGHTS_VERSION = 1
_RIDGE_TEMPERATURE = 0.15  # the probabilities even out over this range of ridge scores about the threshold
Logits = TypeVar("Logits", np.ndarray, torch.Tensor)


def fused_logits(joints: Logits, pixels: Logits) -> Logits:
    return (joints + pixels) / 2


class ActionModel:
    """A trained classifier, as `load_model` returns it. Pass it to `predict` for each of many videos.

    Attributes:
        labels: The names of the actions that it was taught, in alphabetical order.

    Example:
        >>> model = action.load_model("model")
        >>> model.labels
        ['squat', 'wave']
    """

    _partner: Classifier | None = None

    def __init__(self, network: Classifier, card: Card, partner: Classifier | None = None) -> None:
        self._network, self._card, self._partner = network, card, partner

    @property
    def labels(self) -> list[str]:
        return list(self._card.labels)

    @property
    def _networks(self) -> list[Classifier]:
        return [self._network] if self._partner is None else [self._network, self._partner]

    @full_precision_inference()
    def _judge(self, samples: Sequence[np.ndarray]) -> Verdict:
        """Classify one clip, from what each of the networks is shown of it."""
        own, *other = (
            network(network.embed(torch.from_numpy(shown)).to(network.device)[None], self._card.mirror)[0][0]
            for network, shown in zip(self._networks, samples, strict=True)
        )
        logits = fused_logits(own, *other) if other else own
        probabilities = (
            (logits.sigmoid() if self._card.multi_label else logits.softmax(0)).double().cpu().numpy()
        )
        if (threshold := self._card.threshold) is None:
            return Verdict(probabilities, True)
        if not isinstance(committee := self._network.body, Committee):
            return Verdict(probabilities, bool(probabilities.max() >= threshold))
        joints = torch.from_numpy(samples[0]).to(self._network.device)[None]
        margin = float(committee.ridge_scores(joints)[:, 0, logits.argmax()].mean()) - threshold
        trust = expit(margin / _RIDGE_TEMPERATURE)
        return Verdict(trust * probabilities + (1 - trust) / len(probabilities), margin >= 0)


def save_model(network: Classifier, card: Card, stage: Callable[[str], Path]) -> None:
    """`stage` gives the path at which to write each file of the folder."""
    if network.frozen:
        network.frozen.save(lambda name: stage(f"{BACKBONE_FOLDER}/{name}"))
    write_tensors(stage(WEIGHTS_FILE), FORMAT, _WEIGHTS_VERSION, network.state_dict())
    write_card(network.architecture, card, stage(CARD_FILE))


def model_files(folder: Path) -> list[Path]:
    """What a run that uses this model must not overwrite."""
    patterns = "*.json", "*.safetensors", f"{PARTNER_FOLDER}/*", f"{BACKBONE_FOLDER}/*"
    return [path for pattern in patterns for path in folder.glob(pattern)]


def _load_network(folder: Path, architecture: Architecture) -> Classifier:
    weights, _ = read_tensors(folder / WEIGHTS_FILE, FORMAT, _WEIGHTS_VERSION)
    misfit = AnyviewError(f"{folder / WEIGHTS_FILE}: its weights do not fit {CARD_FILE}")
    with building_modules():
        frozen = FrozenBackbone(folder / BACKBONE_FOLDER) if architecture.input == "dinov2" else None
        try:
            with torch.device(
                "meta"
            ):  # so that nothing is allocated for sizes that the file does not bear out
                declared = Classifier(architecture, frozen).state_dict()
        except (ValueError, TypeError, RuntimeError) as error:
            raise misfit from error
        if declared.keys() != weights.keys() or any(
            declared[name].shape != weights[name].shape for name in weights
        ):
            raise misfit
        network = Classifier(architecture, frozen)
    network.load_state_dict(weights)
    return network


def load_model(folder: str | os.PathLike[str], *, device: str | torch.device | None = None) -> ActionModel:
    """Open a model that `anyview action train` wrote.

    Args:
        folder: The folder that holds model.json and model.safetensors.
        device: "cpu", "cuda" or "cuda:N". By default, a GPU when there is one.

    Returns:
        The model, for `predict`.

    Raises:
        AnyviewError: The folder holds no model, or one that is damaged or from a later release.

    Example:
        >>> model = action.load_model("model")
        >>> labels = [action.predict(model, video).label for video in ("a.mp4", "b.mp4")]
    """
    if not isinstance(folder, str | os.PathLike):
        raise AnyviewError(f"expected a folder from `anyview action train`, not {type(folder).__name__}")
    folder, chosen = Path(folder), choose_device(device)
    undo_interrupted_commit(folder)
    if not (folder / CARD_FILE).is_file():
        raise AnyviewError(
            f"{folder}: not a model folder from `anyview action train` (it has no {CARD_FILE})"
        )
    architecture, card = read_card(folder / CARD_FILE)
    network, partner = _load_network(folder, architecture).to(chosen).eval(), None
    if card.fused:
        partner_architecture, partner_card = read_card(folder / PARTNER_FOLDER / CARD_FILE)
        if partner_card.labels != card.labels or not partner_architecture.cropped:
            raise AnyviewError(f"{folder / PARTNER_FOLDER}: is not the pixel model of {folder}")
        partner = _load_network(folder / PARTNER_FOLDER, partner_architecture).to(chosen).eval()
    return ActionModel(network, card, partner)
