"""A trained descriptor of any architecture, made ready to run on one device."""

import copy
import hashlib
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from anyview.devices import choose_device
from anyview.matching.features.model_files import load_model, model_file
from anyview.matching.features.values import Described
from anyview.nn.descriptors.gift import GIFT
from anyview.nn.descriptors.protocol import Descriptor, Reader
from anyview.nn.sampling.pyramid import Pyramid

ModelSource = str | os.PathLike[str] | nn.Module


class Describer:
    def __init__(self, trained: Descriptor, device: torch.device, folded_from: str | None = None) -> None:
        """`folded_from` is the fingerprint of weights whose batch norm, which 8 bits need, is lost."""
        weights = b"".join(tensor.cpu().numpy().tobytes() for tensor in trained.state_dict().values())
        if trained.grid:  # some architectures differ in no weight
            weights += f"{trained.architecture} {trained.grid}".encode()
        self.fingerprint = folded_from or hashlib.sha256(weights).hexdigest()[:12]
        self.device = device
        self.trained, self.is_folded = trained, folded_from is not None
        self._quantised = trained.quantised() if device.type == "cpu" and not folded_from else None
        self.is_quantised = self._quantised is not None
        self.network = copy.deepcopy(trained).eval().requires_grad_(False)
        for block in self.network.modules():
            if isinstance(block, nn.Sequential) and isinstance(block[1], nn.BatchNorm2d):
                block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()  # type: ignore[type-var]
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def on(self, device: str | torch.device) -> "Describer":
        return Describer(self.trained, choose_device(device), self.fingerprint if self.is_folded else None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only the first release pickled a state: its network, with batch norm folded in."""
        network = GIFT()
        for old, new in zip(*([*one.trunk, one.heads] for one in (state["network"], network)), strict=True):
            new[0].weight, new[1].bias = old[0].weight, old[0].bias
            new[1].running_var -= new[1].eps
        Describer.__init__(self, network, state["device"], state["fingerprint"])

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)

    def pyramid(self, pixels: np.ndarray) -> Pyramid:
        grey = self.tensor(pixels)
        return Pyramid(grey, _shrink_on_cpu) if grey.is_cpu else Pyramid(grey)

    def reader(self, pixels: np.ndarray, pyramid: Pyramid) -> Reader:
        """For matching: in 8 bits where it can be."""
        return self.network.reader(self.tensor(pixels), pyramid, self._quantised)

    def exactly(self, pixels: np.ndarray, points: Tensor, frames: Tensor | None) -> np.ndarray:
        """For users: descriptors in float32, as the plain module and ONNX give them."""
        grey = self.tensor(pixels)
        return self.network.reader(grey, Pyramid(grey))(points, frames)[0].cpu().numpy()


def describe_at(reader: Reader, points: Tensor, frames: Tensor) -> Described:
    return Described(points, frames, *reader(points, frames))


def _shrink_on_cpu(picture: Tensor, size: list[int]) -> Tensor:
    """The blur of torch's antialiased resize, in a fifth of its time."""
    pixels = picture[0, 0].numpy()
    side = min(max(pixels.shape) ** 2 / max(size) ** 2 - 1, 3) / 12
    kernel = np.array([side, 1 - 2 * side, side], np.float32)
    return torch.from_numpy(cv2.resize(cv2.sepFilter2D(pixels, -1, kernel, kernel), size[::-1]))[None, None]


def get_describer(model: ModelSource | None, device: str | torch.device | None) -> Describer:
    if isinstance(model, Descriptor):  # a copy, since its owner may train it on
        return Describer(copy.deepcopy(model).cpu().eval(), choose_device(device))
    path = model_file(model)
    # Training rewrites its model file, so the file's age is part of the key.
    return _load(path.absolute(), path.stat().st_mtime_ns, choose_device(device))


@lru_cache(maxsize=4)
def _load(path: Path, written: int, device: torch.device) -> Describer:
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        return Describer(load_model(path), device)
