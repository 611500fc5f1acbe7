"""A trained classifier with what it was trained on, and its folder: model.json and model.safetensors."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from anyview.action.inputs.architecture import Architecture
from anyview.action.inputs.building import classifier_maker
from anyview.action.inputs.classifier import Classifier, CropReader, Scores
from anyview.action.models.card import CARD_FILE, FORMAT, Card, read_card, write_card
from anyview.action.verdict import Verdict
from anyview.devices import building_modules, choose_device, full_precision_inference
from anyview.errors import AnyviewError
from anyview.media.tensors import read_tensors, write_tensors
from anyview.output import undo_interrupted_commit

WEIGHTS_FILE = "model.safetensors"
BACKBONE_FOLDER = "backbone"
PARTNER_FOLDER = "pixels"  # of the second model of a fused pair
_WEIGHTS_VERSION = 1
Logits = TypeVar("Logits", np.ndarray, Tensor)


def fused_logits(joints: Logits, pixels: Logits) -> Logits:
    return (joints + pixels) / 2


def probabilities_of(scores: Scores, multi_label: bool) -> Tensor:
    """Where the likeliest label is not trusted, the probabilities even out; of several labels, each falls."""
    logits, trust = scores
    if multi_label:
        return logits.sigmoid() * (1 if trust is None else trust)
    share = 1 if trust is None else trust.gather(0, logits.argmax(0, keepdim=True))
    return share * logits.softmax(0) + (1 - share) / len(logits)


class ActionModel:
    """A trained classifier, as `train` and `load_model` return it. Pass it to `predict` or `follow`.

    Attributes:
        labels: The names of the actions that it was taught, in alphabetical order.
        threshold: A clip is `unknown` if no label's probability reaches this.
        held_out_accuracy: From 0 to 1, on clips that training did not see. None if there were too few.
        held_out: Which clips those were, in words.

    Examples:
        >>> model = action.load_model("model")
        >>> model.labels
        ['squat', 'wave']
    """

    def __init__(self, network: Classifier, card: Card, partner: Classifier | None = None) -> None:
        self._network, self._card, self._partner = network, card, partner

    @property
    def labels(self) -> list[str]:
        return list(self._card.labels)

    @property
    def threshold(self) -> float:
        return self._card.threshold

    @property
    def held_out_accuracy(self) -> float | None:
        return self._card.held_out_accuracy

    @property
    def held_out(self) -> str | None:
        return self._card.held_out

    @property
    def _networks(self) -> list[Classifier]:
        return [self._network] if self._partner is None else [self._network, self._partner]

    @property
    def _crop_size(self) -> int | None:
        return self._networks[-1].crop_size

    @full_precision_inference()
    def _judge(self, samples: Sequence[np.ndarray]) -> Verdict:
        """Classify one clip, from what each of the networks is shown of it."""
        scores, *other = (
            network.scores(network.embed(torch.from_numpy(shown)).to(network.device), self._card.mirror)
            for network, shown in zip(self._networks, samples, strict=True)
        )
        if other:
            scores = scores._replace(logits=fused_logits(scores.logits, other[0].logits))
        probabilities = probabilities_of(scores, self._card.multi_label).double().cpu().numpy()
        return Verdict(probabilities, bool(probabilities.max() >= self.threshold))

    def _judge_track(self, track: np.ndarray, read_crops: CropReader) -> Verdict:
        """Classify what one person does."""
        shown = [network.sample_track(track, read_crops) for network in self._networks]
        samples = [
            network.for_prediction(one)
            for network, one in zip(self._networks, shown, strict=True)
            if one is not None
        ]
        if len(samples) == len(shown):
            verdict = self._judge(samples)
        elif self._partner:  # which gives the probabilities alone
            verdict = ActionModel(self._partner, self._card)._judge(samples)
        else:
            verdict = Verdict(np.full(len(self.labels), 1 / len(self.labels)), False, is_blank=True)
        return verdict if self._network.can_name_action(track) else verdict._replace(is_taught=False)


ModelSource = ActionModel | str | os.PathLike[str]


def as_model(model: ModelSource, threshold: float | None = None, device: str | None = None) -> ActionModel:
    """The model or its folder's, with the caller's threshold in place of its own."""
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise AnyviewError(f"threshold must be a probability, from 0 to 1, not {threshold!r}")
    model = model if isinstance(model, ActionModel) else load_model(model, device=device)
    if threshold is None:
        return model
    return ActionModel(model._network, replace(model._card, threshold=threshold), model._partner)


def save_model(network: Classifier, card: Card, stage: Callable[[str], Path]) -> None:
    """`stage` gives the path at which to write each file of the folder."""
    network.save_backbone(lambda name: stage(f"{BACKBONE_FOLDER}/{name}"))
    write_tensors(stage(WEIGHTS_FILE), FORMAT, _WEIGHTS_VERSION, network.state_dict())
    write_card(network.architecture, card, stage(CARD_FILE))


def model_files(model: ModelSource) -> list[Path]:
    """What a run that uses this model must not overwrite."""
    patterns = "*.json", "*.safetensors", f"{PARTNER_FOLDER}/*", f"{BACKBONE_FOLDER}/*"
    if isinstance(model, ActionModel):
        return []
    return [path for pattern in patterns for path in Path(model).glob(pattern)]


def _load_network(folder: Path, architecture: Architecture) -> Classifier:
    weights, _ = read_tensors(folder / WEIGHTS_FILE, FORMAT, _WEIGHTS_VERSION)
    misfit = AnyviewError(f"{folder / WEIGHTS_FILE}: its weights do not fit {CARD_FILE}")
    with building_modules():
        make = classifier_maker(architecture, folder / BACKBONE_FOLDER)
        try:
            with torch.device("meta"):  # so that nothing is allocated for sizes that the file lacks
                outline = make()
        except (ValueError, TypeError, RuntimeError) as error:
            raise misfit from error
        declared, weights = outline.state_dict(), outline.migrated(weights)
        if declared.keys() != weights.keys() or any(
            declared[name].shape != weights[name].shape for name in weights
        ):
            raise misfit
        network = make()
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

    Examples:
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
