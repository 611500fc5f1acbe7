"""From sampled frames to class scores, for each kind of input."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from anyview.action.models import augment
from anyview.action.models.architecture import Architecture
from anyview.action.models.cues import colour_cues, motion_cues
from anyview.action.models.frozen import FrozenBackbone
from anyview.media.skeletons import stream_skeletons
from anyview.media.video import Frame, VideoSource, stream_frames
from anyview.nn import CameraProjection, CameraRing
from anyview.nn.action.skeleton import SkeletonNet, level
from anyview.nn.action.video_resnet import VideoResNet

_COMPACT_UP_TO = 96  # pixels
_LAYERS = {"paper": CameraProjection, "ring": CameraRing}


class Classifier(nn.Module):
    """`stream` reads frames; `embed` is the part that never learns, and is cached; `forward` is the rest."""

    def __init__(self, architecture: Architecture, frozen: FrozenBackbone | None = None) -> None:
        super().__init__()
        self.architecture = a = architecture
        self.frozen = frozen
        self.body: SkeletonNet | VideoResNet
        if a.input == "skeleton":
            cameras = None if a.view_layer == "none" else a.cameras
            self.body = SkeletonNet(classes=a.classes, joints=a.size, cameras=cameras)
            return
        layer = _LAYERS.get(a.view_layer)
        self.body = VideoResNet(
            classes=a.classes,
            in_channels=3 if frozen is None else frozen.channels,
            depth=a.depth,
            width=a.width,
            compact=a.size <= _COMPACT_UP_TO and a.input != "resnet",
            first_block=1 if self.frozen is None else 3,
            view_layer=partial(layer, cameras=a.cameras, keep_channels=a.input == "resnet")
            if layer
            else None,
            after_block=a.after_block,
        )

    @property
    def device(self) -> torch.device:
        return next(self.body.parameters()).device

    def stream(self, source: VideoSource, fps: float) -> Iterator[Frame]:
        reader = stream_skeletons if self.architecture.input == "skeleton" else stream_frames
        return reader(source, self.architecture.size, fps)

    def sampling_key(self) -> str:
        """Differs whenever `stream` and `embed` would give something else."""
        return (
            f"{self.architecture.size} {self.architecture.frames} {self.frozen and self.frozen.fingerprint}"
        )

    def embed(self, samples: Tensor) -> Tensor:
        """(T, ...) as streamed -> the same, or (T, h, w, C) features of the frozen backbone."""
        return samples if self.frozen is None else self.frozen.embed(samples.to(self.device))

    def forward(self, embedded: Tensor, mirror: bool = False) -> tuple[Tensor, Tensor | None]:
        """(B, T, ...) -> logits. Training moves the camera, and gives the published layer's world points too.

        `mirror` says that an action's mirror image is the same action.
        """
        kind = self.architecture.input
        if kind == "skeleton":
            return self.body(augment.move_skeleton(level(embedded)) if self.training else level(embedded))
        if kind == "dinov2":
            cues = embedded.float().movedim(-1, 1)
        else:
            cues = motion_cues(embedded) if kind == "motion" else colour_cues(embedded)
        if self.training:
            return self.body(
                augment.move_camera(augment.drop_edges(cues) if kind == "motion" else cues, mirror)
            )
        logits, _ = self.body(torch.cat([cues, cues.flip(-1)]) if mirror else cues)
        return logits.unflatten(0, (-1, len(cues))).mean(0), None
