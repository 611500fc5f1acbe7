"""Training a variant with the product's paired batches, losses and schedule, and teaching geometry."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anyview.action.inputs.augment import move_camera, retime
from anyview.action.inputs.cues import motion_cues
from anyview.action.options import Options
from anyview.action.training.batches import partners
from anyview.nn.action.video_resnet import VideoResNet
from cameras.clips import Clips
from cameras.figures import FRAMES, SIZE
from cameras.geometer import Geometer
from cameras.network import CUES, Geometry, Variant, build

_LEARNING_RATE = 4e-3
_WARM_UP_SHARE = 0.05
_WEIGHT_DECAY = 0.05
_LABEL_SMOOTHING = 0.1
_MAX_GRADIENT_NORM = 5.0


class Batch(NamedTuple):
    cues: Tensor  # (B, CUES, T, H, W)
    truth: Geometry | None


def batch_of(clips: Clips, rows: np.ndarray, rng: np.random.Generator | None, *, with_truth: bool) -> Batch:
    """Given a generator, the clips are augmented, and their true points move with their pixels."""
    frames = [retime(clips.frames[row], FRAMES // 2, rng) if rng else clips.frames[row, 1::2] for row in rows]
    frames = torch.from_numpy(np.stack(frames))
    channels = [frames[:, None, ..., 0] / 128, motion_cues(frames[..., :1])]
    if with_truth:
        presence, depth = frames[:, None, ..., 1] / 255, frames[:, None, ..., 2] / 255
        centres = (2 * torch.arange(SIZE) + 1) / SIZE - 1
        channels += [presence * centres, presence * centres[:, None], 2 * depth - presence, presence]
    # A mirror would leave a clip without a true camera.
    maps = move_camera(torch.cat(channels, 1), mirror=False) if rng else torch.cat(channels, 1)
    if not with_truth:
        return Batch(maps, None)
    points = (maps[:, CUES:-1] / (maps[:, -1:] + 1e-4)).movedim(1, -1)
    return Batch(maps[:, :CUES], Geometry(points, maps[:, -1], torch.from_numpy(clips.rotations[rows])))


def run(network: VideoResNet, batch: Batch, geometer: Geometer | None) -> tuple[Tensor, Tensor | None]:
    if network.view is not None:
        network.view.given = batch.truth if geometer is None else geometer.estimate(batch.cues)
    return network(batch.cues)


def _optimise(network: nn.Module, loss: Callable[[], Tensor], steps: int) -> None:
    optimizer = torch.optim.AdamW(
        network.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (1 + _WARM_UP_SHARE * steps), 1 - step / steps)
    )
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
        optimizer.step()
        schedule.step()


def teach(clips: Clips, steps: int) -> Geometer:
    torch.manual_seed(0)
    geometer, rng = Geometer(), np.random.default_rng(0)

    def loss() -> Tensor:
        rows = rng.integers(len(clips.labels), size=Options.batch_size)
        return geometer.loss(*batch_of(clips, rows, rng, with_truth=True))

    _optimise(geometer, loss, steps)
    return geometer.eval()


def train(variant: Variant, clips: Clips, steps: int, seed: int, geometer: Geometer | None) -> VideoResNet:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    network = build(variant, clips.labels.max() + 1)
    is_label = clips.labels[:, None] == np.unique(clips.labels)

    def loss() -> Tensor:
        rows = rng.integers(len(clips.labels), size=Options.batch_size // 2)
        rows = np.concatenate([rows, partners(rows, is_label, clips.cameras, rng)])
        batch = batch_of(clips, rows, rng, with_truth="true" in variant.geometry)
        logits, world = run(network, batch, geometer)
        labels = torch.from_numpy(clips.labels[rows])
        total = F.cross_entropy(logits, labels, label_smoothing=_LABEL_SMOOTHING)
        if variant.layer != "none":
            total = total + Options.consistency_weight * network.view.consistency_loss(world, labels)
            total = total + Options.spread_weight * network.view.spread_loss()
        return total

    _optimise(network, loss, steps)
    return network.eval()
