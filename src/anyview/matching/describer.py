"""A trained descriptor, made ready to run on one device."""

import copy
import hashlib
import os
from functools import lru_cache
from pathlib import Path

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from anyview.devices import choose_device
from anyview.nn import GIFT
from anyview.weights import SHIPPED, load_model

ModelSource = str | os.PathLike[str]


class Describer:
    def __init__(self, trained: GIFT, device: torch.device) -> None:
        weights = b"".join(tensor.cpu().numpy().tobytes() for tensor in trained.state_dict().values())
        self.fingerprint = hashlib.sha256(weights).hexdigest()[:12]
        self.device = device
        self.network = copy.deepcopy(trained).eval().requires_grad_(False)
        for block in self.network.modules():
            if isinstance(block, nn.Sequential) and isinstance(block[1], nn.BatchNorm2d):
                block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()  # type: ignore[type-var]
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def on(self, device: str | torch.device) -> "Describer":
        moved = copy.deepcopy(self)
        moved.device = choose_device(device)
        moved.network.to(moved.device)
        return moved


def get_describer(model: ModelSource, device: str | torch.device | None) -> Describer:
    # Training rewrites its model file, so the file's age is part of the key.
    written = Path(model).stat().st_mtime_ns if model != SHIPPED and Path(model).is_file() else 0
    return _load(os.fspath(model), written, choose_device(device))


@lru_cache(maxsize=4)
def _load(model: str, written: int, device: torch.device) -> Describer:
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        return Describer(load_model(model), device)
