"""From sampled frames to class scores, for each kind of input."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from anyview.action.models import augment
from anyview.action.models.architecture import Architecture
from anyview.action.models.cues import colour_cues, motion_cues
from anyview.action.models.frozen import FrozenBackbone
from anyview.action.models.poses import Committee
from anyview.media.video import Frame, VideoSource, stream_frames, stream_skeletons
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
        self.body: SkeletonNet | VideoResNet | Committee
        cameras = None if a.view_layer == "none" else a.cameras
        if a.input == "skeleton":
            self.body = SkeletonNet(classes=a.classes, joints=a.people * a.size, cameras=cameras)
            return
        if a.input == "pose":
            self.body = Committee(a.classes, cameras)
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
        if (a := self.architecture).input == "skeleton":
            return stream_skeletons(source, a.size, fps, a.people, a.is_flat)
        return stream_frames(source, a.size, fps)

    def sampling_key(self) -> tuple[object, ...]:
        """Differs whenever `stream` and `embed` would give something else."""
        a = self.architecture
        kind = a.input if a.input in ("pose", "skeleton") else "pixels"
        return kind, a.size, a.frames, a.people, a.is_flat, self.frozen and self.frozen.fingerprint

    def embed(self, samples: Tensor) -> Tensor:
        """(T, ...) as streamed -> the same, or (T, h, w, C) features of the frozen backbone."""
        return samples if self.frozen is None else self.frozen.embed(samples.to(self.device))

    def forward(self, embedded: Tensor, mirror: bool = False) -> tuple[Tensor, Tensor | None]:
        """(B, T, ...) -> logits. Training moves the camera, and gives the published layer's world points too.

        `mirror` says that an action's mirror image is the same action.
        """
        kind = self.architecture.input
        if kind == "pose":
            return self.body(embedded, mirror), None
        if kind == "skeleton":
            joints = level(embedded, self.architecture.people)
            return self.body(augment.move_skeleton(joints) if self.training else joints)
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
