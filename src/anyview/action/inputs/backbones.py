"""Pretrained image backbones, from Hugging Face by name or from a folder. Safetensors only."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor, nn

from anyview.action.inputs.architecture import Architecture
from anyview.action.inputs.classifier import Classifier
from anyview.action.inputs.frozen import BACKBONE_FILES, FrozenBackbone
from anyview.action.inputs.pixels import DinoClassifier, ResNetClassifier
from anyview.errors import AnyviewError, require

_RESNETS = {"resnet18": 18, "resnet34": 34, "resnet50": 50}

_logger = logging.getLogger(__name__)


def _folder(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    require("pretrained", "huggingface_hub")
    from huggingface_hub import hf_hub_download, utils

    _logger.info("Fetching the backbone %s", name)
    had_bars = not utils.are_progress_bars_disabled()
    utils.disable_progress_bars()
    try:
        downloaded = [Path(hf_hub_download(name, file)) for file in BACKBONE_FILES]
    except (OSError, ValueError) as error:
        raise AnyviewError(
            f"{name}: not a folder, and cannot be downloaded ({type(error).__name__})"
        ) from error
    finally:
        if had_bars:
            utils.enable_progress_bars()
    return downloaded[0].parent


def pretrained_classifier(name: str, wanted: Architecture) -> Classifier:
    """`wanted`, with the backbone's weights and whatever shape they dictate."""
    folder = _folder(name)
    try:
        config = dict(json.loads((folder / "config.json").read_bytes()))
        weights = safetensors.torch.load_file(folder / "model.safetensors")
    except (OSError, ValueError, TypeError, RecursionError, SafetensorError) as error:
        raise AnyviewError(f"{name}: needs a readable {' and '.join(BACKBONE_FILES)} ({error})") from error
    if config.get("model_type") == "dinov2":
        if wanted.after_block < 3 and wanted.view_layer != "none":
            raise AnyviewError(f"{name}: stands in for blocks 1 and 2, so --after-block must be 3, 4 or 5")
        frozen = FrozenBackbone(folder)
        size = max(1, round(wanted.size / frozen.patch_size)) * frozen.patch_size
        return DinoClassifier(replace(wanted, input="dinov2", size=size), frozen)
    if config.get("architecture") not in _RESNETS:
        raise AnyviewError(f"{name}: a backbone must be DINOv2, or timm's {', '.join(_RESNETS)}")
    network = ResNetClassifier(
        replace(wanted, input="resnet", depth=_RESNETS[config["architecture"]], width=64)
    )
    _inflate(name, network.body, {key: value for key, value in weights.items() if not key.startswith("fc.")})
    return network


def _inflate(name: str, resnet: nn.Module, weights: dict[str, Tensor]) -> None:
    """Make a (2+1)D ResNet treat each frame as the image network would."""
    shapes = {key: value.shape for key, value in resnet.state_dict().items() if "temporal" not in key}
    places = {key: shape for key, shape in shapes.items() if key.startswith(("conv", "bn", "layer"))}
    if places != {key: value.shape for key, value in weights.items()}:
        raise AnyviewError(f"{name}: its weights do not fit its architecture")
    resnet.load_state_dict(weights, strict=False)
    for key, weight in resnet.named_parameters():
        if "temporal" in key:
            nn.init.dirac_(weight)
