"""Sequences of 3-D joints, from .npy files or arrays."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

from anyview.errors import AnyviewError
from anyview.media.video import DEFAULT_FPS, Frame, VideoSource

SKELETON_SUFFIX = ".npy"


def stream_skeletons(source: VideoSource, joints: int | None, fps: float = DEFAULT_FPS) -> Iterator[Frame]:
    """(joints, 3) float32 frames. `joints` is the number required, if any."""
    name = str(source) if isinstance(source, str | os.PathLike) else "the skeleton"
    points: np.ndarray
    if isinstance(source, str | os.PathLike):
        try:
            points = np.lib.format.open_memmap(Path(source), "r")
        except (OSError, ValueError) as error:
            raise AnyviewError(f"{name}: not a readable .npy file of joints ({error})") from error
    else:
        points = (
            source.detach().float().cpu().numpy() if isinstance(source, torch.Tensor) else np.asarray(source)
        )
    if points.ndim != 3 or not points.size or points.shape[1:] != (joints or points.shape[1], 3):
        raise AnyviewError(f"{name}: must be (frames, {joints or 'joints'}, 3), not {points.shape}")
    if points.dtype.kind not in "iuf" or not np.isfinite(points).all():
        raise AnyviewError(f"{name}: joints must be finite numbers")
    if not fps > 0:
        raise AnyviewError(f"fps must be a positive number, not {fps}")
    return (
        Frame((index + 1) / fps, partial(np.array, pose, np.float32)) for index, pose in enumerate(points)
    )
