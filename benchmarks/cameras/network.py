"""The classifier on trial: our ResNet and camera layer, with ways to see and to replace its geometry."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anyview.action.options import Options
from anyview.nn import CameraProjection
from anyview.nn.action.camera_projection import euler_rotation
from anyview.nn.action.video_resnet import VideoResNet

CUES = 4  # the grey image, and the three motion cues
_RING_SCALE = 1.6  # of cameras whose points are in true units: tanh then spreads a figure over the frame


@dataclass(frozen=True)
class Variant:
    # "gather" is the published layer. "splat" puts each feature where its point projects, as a camera would.
    layer: Literal["none", "gather", "splat"] = "gather"
    cameras: int = 4
    after_block: int = 3
    # Where the points and the real camera come from: the labels, the truth, or a `Geometer`.
    geometry: Literal["labels", "true points", "true", "taught", "taught tilt"] = "labels"


class Geometry(NamedTuple):
    points: Tensor  # (B, T, H, W, 3) in the real camera's frame
    presence: Tensor  # (B, T, H, W): the share of each location that the figure covers
    rotation: Tensor  # (B, 3, 3) from that camera to the world

    def pooled(self, like: Tensor) -> "Geometry":
        """Average over the cells of features (B, T, H, W, C)."""
        weighted = (
            torch.cat([self.points, torch.ones_like(self.points[..., :1])], 4) * self.presence[..., None]
        )
        cells = F.adaptive_avg_pool3d(weighted.movedim(-1, 1), like.shape[1:4]).movedim(1, -1)
        return Geometry(cells[..., :3] / (cells[..., 3:] + 1e-4), cells[..., 3], self.rotation)


class TrialLayer(CameraProjection):
    """With the default `Variant`, this computes exactly what `CameraProjection` does."""

    def __init__(self, channels: int, variant: Variant) -> None:
        super().__init__(channels, variant.cameras)
        self.variant = variant
        self.given: Geometry | None = None  # for the next batch: the truth, or a geometer's estimate
        self.estimate: Geometry | None = None  # of the last batch
        if variant.geometry != "labels":
            # The world has an up and a size, so the cameras start as a level ring.
            bearings = torch.arange(variant.cameras) * math.pi / variant.cameras
            self.angles.data = bearings[:, None] * torch.tensor([0, 1, 0])
            nn.init.constant_(self.scales, _RING_SCALE)
            nn.init.zeros_(self.offsets)

    def forward_with_world(self, features: Tensor) -> tuple[Tensor, Tensor]:
        frames = self._as_frames(features)
        hidden = self.camera_features(frames)
        rotation, translation = euler_rotation(self.head_angles(hidden)), self.head_translation(hidden)
        used = own = Geometry(frames[..., -3:], torch.ones_like(frames[..., 0]), rotation)
        if self.variant.geometry == "true points":
            used = self.given.pooled(frames)._replace(rotation=rotation)
        elif self.variant.geometry != "labels":
            used, translation = self.given.pooled(frames), 0 * translation
        if self.variant.geometry == "taught tilt":
            used = used._replace(rotation=_without_bearing(used.rotation))
        self.estimate = self.given if "taught" in self.variant.geometry else own

        world = used.points.flatten(1, 3) @ used.rotation.mT + translation[:, None]
        world = world.unflatten(1, frames.shape[1:4])
        if self.variant.layer == "gather":
            views = self.gather(frames[..., :-3], self.project(world))
        else:
            views = _splat(
                frames[..., :-3] * (4 * used.presence[..., None]).clamp(max=1), self.project(world)
            )
        return self._as_output(views, features), world


def _without_bearing(rotations: Tensor) -> Tensor:
    """Turn each camera about the vertical until it stands in front, so that only its tilt is undone."""
    bearings = torch.atan2(rotations[:, 2, 0], rotations[:, 0, 0])
    return euler_rotation(bearings[:, None] * torch.tensor([0, 1, 0])) @ rotations


def _splat(frames: Tensor, places: Tensor) -> Tensor:
    """The transpose of `gather`: add each location's features bilinearly to the cells about its place."""
    side = frames.shape[2]
    across, down = F.relu(1 - ((places[..., None] + 1) * (side - 1) / 2 - torch.arange(side)).abs()).unbind(3)
    shares = (down[..., None] * across[..., None, :]).flatten(3)  # (B T, N, locations, cells)
    views = shares.mT @ frames.flatten(2, 3).flatten(0, 1)[:, None]
    return views.transpose(1, 2).reshape(*frames.shape[:4], -1)


def build(variant: Variant, classes: int) -> VideoResNet:
    """The network that `anyview action train --whole-frames` builds by default, with a grey channel too."""
    return VideoResNet(
        classes=classes,
        in_channels=CUES,
        depth=Options.depth,
        width=Options.width,
        compact=True,
        view_layer=None if variant.layer == "none" else partial(TrialLayer, variant=variant),
        after_block=variant.after_block,
    )
