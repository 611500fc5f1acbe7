"""The torch back end: the dense family anywhere, and gift-polar on a GPU."""

import hashlib
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from anyview.devices import full_precision_inference
from anyview.matching.network.model_files import Reader, Weights
from anyview.matching.network.modules import module_from
from anyview.matching.sampling.logpolar import log_polar_patches
from anyview.matching.sampling.pyramid import Pyramid
from anyview.nn.descriptors.dense import DenseGIFT
from anyview.nn.descriptors.gift import GIFT
from anyview.threads import chunks

_CHUNK = 1024  # points a pass; `cv2.remap` takes fewer than 32,767 rings


class TorchNetwork:
    def __init__(self, weights: Weights, device: str, name: object) -> None:
        module = module_from(weights, name)
        content = b"".join(tensor.numpy().tobytes() for tensor in module.state_dict().values())
        if module.grid:  # some architectures differ in no weight
            content += f"{module.architecture} {module.grid}".encode()
        self.fingerprint = hashlib.sha256(content).hexdigest()[:12]
        with torch.inference_mode(False):
            for block in module.requires_grad_(False).modules():
                if isinstance(block, nn.Sequential) and isinstance(block[1], nn.BatchNorm2d):
                    block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()  # type: ignore[type-var]
            self._module = module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._tensor = partial(torch.tensor, dtype=torch.float32, device=device)

    @full_precision_inference()
    def reader(self, grey: np.ndarray, pyramid: Pyramid, *, exact: bool) -> Reader:
        module: GIFT | DenseGIFT = self._module
        dense = module.reader(self._tensor(grey)) if isinstance(module, DenseGIFT) else None

        def encode(points: np.ndarray, frames: np.ndarray | None) -> tuple[Tensor, Tensor]:
            patches = self._tensor(log_polar_patches(pyramid, points, frames))[:, None]
            return self._module.encode(patches) if dense is None else dense(self._tensor(points), patches)

        @full_precision_inference()
        def read(points: np.ndarray, frames: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
            parts = chunks(len(points), _CHUNK)
            encoded = (encode(points[part], None if frames is None else frames[part]) for part in parts)
            descriptors, groups = map(torch.cat, zip(*encoded, strict=True))
            return descriptors.cpu().numpy(), groups.permute(0, 3, 2, 1).contiguous().cpu().numpy()

        return read
