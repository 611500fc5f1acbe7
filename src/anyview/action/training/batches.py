"""Which clips a step sees."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from anyview.action.inputs.augment import retime

# It gives a clip in twice the network's frames, and must survive pickling, for the workers.
SampleMaker = Callable[[np.random.Generator], np.ndarray]


class Batch(NamedTuple):
    samples: Tensor
    truth: Tensor  # (B, classes) of 0 and 1
    seed: int


class Batches(Dataset[Batch]):
    """Each class is drawn equally often. A batch depends only on the seed and its number.

    It holds `size` clips for each row of `held_out`, and none of those that the row marks. From the batch
    `first_with_all` on, no clip is held out. Given each clip's `cameras`, it holds the clips in pairs.
    """

    def __init__(
        self,
        samples: Sequence[SampleMaker],
        truth: np.ndarray,
        held_out: np.ndarray,
        first_with_all: float,
        *,
        size: int,
        frames: int,
        seed: int,
        cameras: np.ndarray | None = None,
    ) -> None:
        self.samples, self.truth, self.size, self.frames, self.seed = samples, truth, size, frames, seed
        self.first_with_all, self.cameras = first_with_all, cameras
        self.chances, self.later_chances = _chances(truth, held_out), _chances(truth, np.zeros_like(held_out))

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng([self.seed, number])
        chances = self.chances if number < self.first_with_all else self.later_chances
        chosen = np.concatenate([self._choose(own, rng) for own in chances])
        samples = np.stack([retime(self.samples[index](rng), self.frames, rng) for index in chosen])
        return Batch(
            torch.from_numpy(samples), torch.from_numpy(self.truth[chosen]).float(), int(rng.integers(2**31))
        )

    def _choose(self, chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        chosen = rng.choice(len(self.samples), self.size, p=chances)
        if self.cameras is not None:
            chosen[1::2] = partners(chosen[:-1:2], self.truth & (chances > 0)[:, None], self.cameras, rng)
        return chosen


def partners(
    clips: np.ndarray, truth: np.ndarray, cameras: np.ndarray, rng: np.random.Generator
) -> list[int]:
    """For each clip, draw one that shares a label with it, from another camera if there is one."""
    drawn = []
    for clip in clips:
        shares_label = truth[:, truth[clip]].any(1)
        is_elsewhere = shares_label & (cameras != cameras[clip])
        drawn.append(int(rng.choice(np.flatnonzero(is_elsewhere if is_elsewhere.any() else shares_label))))
    return drawn


def _chances(truth: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    allowed = truth & ~held_out[..., None]
    weights = (allowed / np.maximum(allowed.sum(1, keepdims=True), 1)).max(2)
    return weights / weights.sum(1, keepdims=True)
