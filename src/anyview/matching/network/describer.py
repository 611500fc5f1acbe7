"""A trained descriptor of any architecture, made ready to run on one device."""

import os
import sys
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from anyview.devices import Device, device_name
from anyview.errors import require
from anyview.matching.network.model_files import Network, Reader, Weights, model_file, read_weights
from anyview.matching.network.modules import weights_of
from anyview.matching.network.on_onnx import OnnxNetwork
from anyview.matching.sampling.pyramid import Pyramid, shrink_as_in_training
from anyview.weights import SHIPPED

if TYPE_CHECKING:
    from torch.nn import Module
else:

    class Module:
        """Stands for `torch.nn.Module` in annotations."""


ModelSource: TypeAlias = str | os.PathLike[str] | Module


class Describer:
    """Chooses the back end: ONNX Runtime for gift-polar on a CPU, and torch for all else.

    Args:
        weights: The model.
        device: "cpu", "cuda" or "cuda:N".
        name: Stands for the model in errors.
        folded_from: For weights whose batch norm is folded in, the fingerprint that they had before.
    """

    def __init__(self, weights: Weights, device: str, name: object, folded_from: str | None = None) -> None:
        self.weights, self.device, self.folded_from = weights, device, folded_from
        is_on_onnx = weights.architecture == SHIPPED and device == "cpu"
        self.is_quantised = is_on_onnx and folded_from is None
        self._network: Network
        if is_on_onnx:
            self._network = OnnxNetwork(weights, name, has_batch_norm=folded_from is None)
        else:
            require("torch", "torch")
            from anyview.matching.network.on_torch import TorchNetwork

            self._network = TorchNetwork(weights, device, name)
        self.fingerprint = folded_from or self._network.fingerprint

    def on(self, device: Device) -> "Describer":
        """The same model on that device."""
        name = device_name(device)
        return self if name == self.device else Describer(self.weights, name, "model", self.folded_from)

    def __reduce__(self) -> tuple[object, ...]:
        """A back end's session cannot travel to a worker."""
        return Describer, (self.weights, self.device, "model", self.folded_from)

    def reader(self, grey: np.ndarray, pyramid: Pyramid) -> Reader:
        """The function that describes this image's points for matching, in 8 bits where the back end can."""
        return self._network.reader(grey, pyramid, exact=False)

    def exactly(self, grey: np.ndarray, points: np.ndarray, frames: np.ndarray | None) -> np.ndarray:
        """For users: descriptors in float32, as the torch module and `anyview export` give them."""
        return self._network.reader(grey, Pyramid(grey, shrink_as_in_training), exact=True)(points, frames)[0]


def get_describer(model: ModelSource | None, device: Device | None) -> Describer:
    protocol = sys.modules.get("anyview.nn.descriptors.protocol")  # until it is imported, nothing is a module
    if protocol is not None and isinstance(model, protocol.Descriptor):
        return Describer(weights_of(model), device_name(device), "model")
    path = model_file(model)
    status = path.stat()  # training replaces its model file
    return _load(path.absolute(), (status.st_mtime_ns, status.st_ino), device_name(device))


@lru_cache(maxsize=4)
def _load(path: Path, version: object, device: str) -> Describer:
    """`version` only keys the cache, so that a replaced file is read again."""
    return Describer(read_weights(path), device, path)
