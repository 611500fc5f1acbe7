"""A trained descriptor of any architecture, made ready to run on one device."""

import copy
import hashlib
import math
import os
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from anyview.devices import choose_device
from anyview.nn.dense import Copy, DenseGIFT, places_of
from anyview.nn.descriptors import Descriptor
from anyview.nn.gift import GIFT
from anyview.nn.logpolar import log_polar_patches
from anyview.nn.pyramid import Pyramid
from anyview.nn.quantised import QuantisedLayers, has_onednn
from anyview.weights import load_model, model_file

ModelSource = str | os.PathLike[str]
# Points (N, 2) and frames (N, 2, 2) -> descriptors (N, D) and group features (N, C, 2, 8).
Reader = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
_DENSE_PIXELS = 700_000  # a dense model holds about 500 bytes of features for each
_DESCRIPTOR_SHARE = 0.85
_CHUNK = 512


class Describer:
    def __init__(self, trained: Descriptor, device: torch.device, folded_from: str | None = None) -> None:
        """`folded_from` is the fingerprint of weights whose batch norm, which 8 bits need, is lost."""
        weights = b"".join(tensor.cpu().numpy().tobytes() for tensor in trained.state_dict().values())
        if isinstance(trained, DenseGIFT):  # some architectures differ in no weight
            weights += f"{trained.architecture} {trained.grid}".encode()
        self.fingerprint = folded_from or hashlib.sha256(weights).hexdigest()[:12]
        self.device = device
        self._trained, self._folded_from = trained, folded_from
        self._quantised = None
        if isinstance(trained, GIFT) and has_onednn(device) and not folded_from:
            self._quantised = QuantisedLayers([*trained.trunk, trained.heads])
        self.network = copy.deepcopy(trained).eval().requires_grad_(False)
        for block in self.network.modules():
            if isinstance(block, nn.Sequential) and isinstance(block[1], nn.BatchNorm2d):
                block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()  # type: ignore[type-var]
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def on(self, device: str | torch.device) -> "Describer":
        return Describer(self._trained, choose_device(device), self._folded_from)

    def __reduce__(self) -> tuple[object, ...]:
        """Features travel between processes, and oneDNN's packed weights cannot."""
        return Describer, (self._trained, self.device, self._folded_from)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only the first release pickled a state: its network, with batch norm folded in."""
        network = GIFT()
        for old, new in zip(*([*one.trunk, one.heads] for one in (state["network"], network)), strict=True):
            new[0].weight, new[1].bias = old[0].weight, old[0].bias
            new[1].running_var -= new[1].eps
        Describer.__init__(self, network, state["device"], state["fingerprint"])

    def reader(self, grey: Tensor, pyramid: Pyramid) -> Reader:
        """Does the work that all of one picture's points share. On a CPU, gift-polar runs in 8 bits."""
        if not isinstance(self.network, DenseGIFT):
            return partial(self.network.describe, pyramid, layers=self._quantised)
        shrink = math.sqrt(grey.numel() / _DENSE_PIXELS)
        images = grey[None, None]
        if shrink > 1:
            size = [max(1, round(side / shrink)) for side in grey.shape]
            images = F.interpolate(images, size, mode="bilinear", antialias=True)
        return partial(_read_dense, self.network, list(self.network.copies(images)), pyramid)


def _read_dense(
    network: DenseGIFT, copies: list[Copy], pyramid: Pyramid, points: Tensor, frames: Tensor
) -> tuple[Tensor, Tensor]:
    """The published models tell no turn, so their group feature is the descriptor, the same at every
    turn, beside the picture's own log-polar patch, whose correlation peaks at the turn."""
    places = places_of(points, points.new_tensor([pyramid.width, pyramid.height]))
    descriptors = torch.cat([network.head(network.read(copies, xy[None])[0]) for xy in places.split(_CHUNK)])
    rings = F.avg_pool2d(log_polar_patches(pyramid, points, frames, 12), (1, 4))[:, 0]
    rings = F.normalize(rings - rings.mean(2, keepdim=True), dim=2, eps=0.01)
    rings = torch.stack([rings[:, :-1], rings[:, 1:]], dim=2)
    patch = F.normalize(rings.flatten(1), dim=1).view_as(rings) * math.sqrt(1 - _DESCRIPTOR_SHARE)
    constant = descriptors[..., None, None].expand(-1, -1, 2, 8) * math.sqrt(_DESCRIPTOR_SHARE / 16)
    return descriptors, torch.cat([constant, patch], dim=1)


def get_describer(model: ModelSource, device: str | torch.device | None) -> Describer:
    path = model_file(model)
    # Training rewrites its model file, so the file's age is part of the key.
    return _load(path.absolute(), path.stat().st_mtime_ns, choose_device(device))


@lru_cache(maxsize=4)
def _load(path: Path, written: int, device: torch.device) -> Describer:
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        return Describer(load_model(path), device)
