"""A descriptor's weights as plain arrays, and the safetensors file that holds them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from anyview.errors import AnyviewError
from anyview.matching.sampling.pyramid import Pyramid
from anyview.media.tensors import read_arrays
from anyview.weights import FOLDER, SHIPPED, SHIPPED_NAMES

FORMAT = "anyview-descriptor"
VERSION = 1

# Points (N, 2) and frames (N, 2, 2), or None for bare points -> descriptors (N, D), groups (N, 8, 2, C).
Reader = Callable[[np.ndarray, np.ndarray | None], tuple[np.ndarray, np.ndarray]]


class Weights(NamedTuple):
    arrays: dict[str, np.ndarray]  # named as in the torch module's `state_dict`
    notes: dict[str, str]  # "architecture", and for the dense family its "grid" as JSON

    @property
    def architecture(self) -> str:
        return self.notes.get("architecture", SHIPPED)


class Network(Protocol):
    """A back end with weights loaded."""

    @property
    def fingerprint(self) -> str:
        """A hash of the weights, which is the same on every back end."""

    def reader(self, grey: np.ndarray, pyramid: Pyramid, *, exact: bool) -> Reader:
        """Do the work that one image's points share. Unless `exact`, the arithmetic may be in 8 bits."""


def model_file(model: object) -> Path:
    """A shipped model's name, or a path."""
    if model is None or (isinstance(model, str) and model in SHIPPED_NAMES):
        return FOLDER / f"{model or SHIPPED}.safetensors"
    if not isinstance(model, str | os.PathLike):
        raise AnyviewError(f"a model must be a name, a path or an anyview.nn descriptor, not {model!r}")
    if not Path(model).is_file():
        names = ", ".join(map(repr, SHIPPED_NAMES))
        raise AnyviewError(f"{model}: no such model; use {names} or a file from `anyview train`")
    return Path(model)


def read_weights(path: Path) -> Weights:
    arrays, notes = read_arrays(path, FORMAT, VERSION)
    return Weights(arrays, {key: notes[key] for key in ("architecture", "grid") if key in notes})
