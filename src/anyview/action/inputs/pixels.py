"""Classifiers of pixels, in whole frames or in a steadied crop of each person."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from anyview.action.inputs import augment
from anyview.action.inputs.architecture import Architecture
from anyview.action.inputs.classifier import Classifier
from anyview.action.inputs.cues import colour_cues, motion_cues
from anyview.action.inputs.frozen import FrozenBackbone
from anyview.nn import CameraProjection, CameraRing
from anyview.nn.action.video_resnet import VideoResNet

_COMPACT_UP_TO = 96  # pixels
_LAYERS = {"paper": CameraProjection, "ring": CameraRing}


class ColourClassifier(Classifier):
    """A (2+1)D ResNet with a view layer. Its subclasses show it other cues."""

    has_image_weights = False  # whether the ResNet starts as a pretrained image network

    def __init__(self, architecture: Architecture, in_channels: int = 3, first_block: int = 1) -> None:
        super().__init__(architecture)
        layer = _LAYERS.get(architecture.view_layer)
        self.body = VideoResNet(
            classes=architecture.classes,
            in_channels=in_channels,
            depth=architecture.depth,
            width=architecture.width,
            compact=architecture.size <= _COMPACT_UP_TO and not self.has_image_weights,
            first_block=first_block,
            view_layer=partial(layer, cameras=architecture.cameras, keep_channels=self.has_image_weights)
            if layer
            else None,
            after_block=architecture.after_block,
        )

    @property
    def description(self) -> str:
        place = "a steadied crop of each person" if self.architecture.cropped else "whole frames"
        return f"{self.architecture.input}, in {place}"

    def sampling_key(self) -> tuple[object, ...]:
        return "pixels", self.architecture.size, self.architecture.frames

    def cues(self, batch: Tensor) -> Tensor:
        """Convert (B, T, H, W, C) to what the ResNet sees, (B, C, T, H, W)."""
        return colour_cues(batch)

    def forward(self, batch: Tensor, mirror: bool) -> tuple[Tensor, Tensor | None]:
        cues = self.cues(batch)
        if self.training:
            return self.body(augment.move_camera(cues, mirror))
        logits, _ = self.body(torch.cat([cues, cues.flip(-1)]) if mirror else cues)
        return logits.unflatten(0, (-1, len(cues))).mean(0), None


class MotionClassifier(ColourClassifier):
    """It sees frame changes and edges, which say little of the room or the clothes."""

    def cues(self, batch: Tensor) -> Tensor:
        return augment.drop_edges(motion_cues(batch)) if self.training else motion_cues(batch)


class ResNetClassifier(ColourClassifier):
    """It fine-tunes a pretrained image ResNet."""

    has_image_weights = True

    def is_pretrained(self, parameter_name: str) -> bool:
        return parameter_name.startswith(("conv", "bn", "layer"))


class DinoClassifier(ColourClassifier):
    """A frozen DINOv2 stands in for the first two blocks."""

    def __init__(self, architecture: Architecture, frozen: FrozenBackbone) -> None:
        super().__init__(architecture, frozen.channels, first_block=3)
        self.frozen = frozen

    def sampling_key(self) -> tuple[object, ...]:
        return *super().sampling_key(), self.frozen.fingerprint

    def embed(self, sample: Tensor) -> Tensor:
        return self.frozen.embed(sample.to(self.device))

    def cues(self, batch: Tensor) -> Tensor:
        return batch.float().movedim(-1, 1)

    def save_backbone(self, stage: Callable[[str], Path]) -> None:
        self.frozen.save(stage)
