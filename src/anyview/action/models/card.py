"""model.json: a classifier's architecture, and what it was trained on."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import get_args

from anyview.action.inputs.architecture import Architecture, Input
from anyview.action.options import DEPTHS, MAX_CAMERAS, MAX_FRAMES, MAX_SIZE, MAX_WIDTH, ViewLayerName
from anyview.errors import AnyviewError
from anyview.output import read_record

CARD_FILE = "model.json"
FORMAT = "anyview-action"
_VERSION = 3
_STORED_PERSON_THRESHOLD = "person_bar"  # that field's name in the file
_MAX_CARD_BYTES = 20 * 10**6
_MAX_COUNT = 100_000  # of classes, joints and people
MIN_CLIP_SECONDS = 1e-3
MULTI_LABEL_THRESHOLD = 0.5
_POSE_THRESHOLD_SHARE = 0.4  # of the way from chance to certainty
_MAX_NUMBER = 1e9


@dataclass(frozen=True, kw_only=True)
class Card:
    labels: list[str]
    multi_label: bool
    mirror: bool
    cameras: list[str]
    subjects: list[str]
    clip_seconds: float  # the median in training, and so the timeline's window
    longest_clip_seconds: float
    person_threshold: float | None = None  # None if the model does not follow people
    threshold: float = 0.0  # a clip is unknown if no label's probability reaches this
    held_out_accuracy: float | None = None
    held_out: str | None = None  # the clips of that accuracy, in words
    fused: bool = False  # with the pixel model in its subfolder


def above_chance(share: float, classes: int) -> float:
    """The probability that lies this share of the way from chance to certainty."""
    return share + (1 - share) / classes


def pose_threshold(classes: int) -> float:
    return above_chance(_POSE_THRESHOLD_SHARE, classes)


def write_card(architecture: Architecture, card: Card, path: Path) -> None:
    record = {"format": FORMAT, "version": _VERSION, **asdict(card), "architecture": asdict(architecture)}
    record[_STORED_PERSON_THRESHOLD] = record.pop("person_threshold")
    path.write_text(json.dumps(record, indent=1), "utf-8")


def read_card(path: Path) -> tuple[Architecture, Card]:
    """Every field is checked, so that nothing is built or decoded to a size that the file merely declares."""
    fields = read_record(path, FORMAT, _VERSION, max_bytes=_MAX_CARD_BYTES)
    del fields["format"]
    version, fields["person_threshold"] = fields.pop("version"), fields.pop(_STORED_PERSON_THRESHOLD, None)
    fields.setdefault("threshold", None)
    try:
        architecture, card = Architecture(**fields.pop("architecture")), Card(**fields)
    except (KeyError, TypeError) as error:
        raise AnyviewError(f"{path}: is damaged: a field is missing or unknown ({error})") from error
    checks = _check_architecture(architecture) | _check_card(card, architecture)
    checks["threshold"] = _is_number(card.threshold) or (card.threshold is None and version < _VERSION)
    for name, is_valid in checks.items():
        if not is_valid:
            raise AnyviewError(f"{path}: is damaged: its {name} is not valid, or is past the limit")
    return (architecture, card) if version == _VERSION else _migrated(architecture, card)


def _migrated(architecture: Architecture, card: Card) -> tuple[Architecture, Card]:
    """Before version 3 there might be no threshold, and a pose model's was on a ridge regression's score."""
    if card.threshold is None:
        return architecture, replace(card, threshold=MULTI_LABEL_THRESHOLD if card.multi_label else 0.0)
    if architecture.input != "pose":
        return architecture, card
    threshold = pose_threshold(architecture.classes)
    return replace(architecture, ridge_threshold=card.threshold), replace(card, threshold=threshold)


def _is_count(value: object, lowest: int, highest: int) -> bool:
    return type(value) is int and lowest <= value <= highest


def _is_number(value: object, lowest: float = -_MAX_NUMBER) -> bool:
    return isinstance(value, int | float) and lowest <= value <= _MAX_NUMBER


def _are_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _check_architecture(shape: Architecture) -> dict[str, bool]:
    max_size = _MAX_COUNT if shape.input == "skeleton" else MAX_SIZE
    return {
        "input": shape.input in get_args(Input),
        "view_layer": shape.view_layer in get_args(ViewLayerName),
        "classes": _is_count(shape.classes, 1, _MAX_COUNT),
        "cameras": _is_count(shape.cameras, 0 if shape.view_layer == "none" else 1, MAX_CAMERAS),
        "after_block": _is_count(shape.after_block, 1, 5),
        "depth": shape.depth in DEPTHS,
        "width": _is_count(shape.width, 1, MAX_WIDTH),
        "frames": _is_count(shape.frames, 2, MAX_FRAMES),
        "size": _is_count(shape.size, 0 if shape.input == "pose" else 1, max_size),
        "people": _is_count(shape.people, 1, _MAX_COUNT),
        "examples": _is_count(shape.examples, 0 if shape.has_committee else 1, _MAX_COUNT),
        "ridge_threshold": shape.ridge_threshold is None or _is_number(shape.ridge_threshold),
    }


def _check_card(card: Card, shape: Architecture) -> dict[str, bool]:
    follows_people = shape.input == "pose" or shape.cropped
    return {
        "list of labels": _are_names(card.labels) and len(card.labels) == shape.classes,
        "list of cameras": _are_names(card.cameras),
        "list of subjects": _are_names(card.subjects),
        "clip_seconds": _is_number(card.clip_seconds, MIN_CLIP_SECONDS),
        "longest_clip_seconds": _is_number(card.longest_clip_seconds, 0),
        _STORED_PERSON_THRESHOLD: _is_number(card.person_threshold)
        if follows_people
        else card.person_threshold is None,
        "fused": not card.fused or shape.input == "pose",
    }
