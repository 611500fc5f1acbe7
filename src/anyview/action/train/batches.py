"""Which clips a step sees."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from anyview.action.data.clips import Clip
from anyview.action.models.augment import retime
from anyview.action.train.cache import CachedClip


class Batch(NamedTuple):
    samples: Tensor
    truth: Tensor  # (B, classes) of 0 and 1
    seed: int


def held_out_by(clips: Sequence[Clip], members: int, seed: int) -> np.ndarray:
    """Assign the clips to cross-validation folds, as (members, clips) bool.

    One subject's takes of an action stay together, and no member loses a class.
    """
    classes: dict[object, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index in np.random.default_rng(seed).permutation(len(clips)):
        classes[clips[index].labels][clips[index].subject or index].append(index)
    held, turn = np.zeros((members, len(clips)), bool), 0
    for subjects in classes.values():
        groups = list(subjects.values())
        groups = groups if len(groups) > 2 else [[index] for group in groups for index in group]
        for group in groups if len(groups) > 1 else []:
            held[turn % members, group], turn = True, turn + 1
    return held


class Batches(Dataset[Batch]):
    """Each class is drawn equally often. A batch depends only on the seed and its number.

    It holds `size` clips for each row of `held_out`, and none of those that the row marks.
    """

    def __init__(
        self,
        clips: Sequence[CachedClip],
        truth: np.ndarray,
        held_out: np.ndarray,
        size: int,
        frames: int,
        seed: int,
    ) -> None:
        self.clips, self.truth, self.size, self.frames, self.seed = clips, truth, size, frames, seed
        self.held_out, allowed = held_out, truth & ~held_out[..., None]
        weights = (allowed / np.maximum(allowed.sum(1, keepdims=True), 1)).max(2)
        self.chances = weights / weights.sum(1, keepdims=True)
        self._poses = [clip.read() for clip in clips] if len(held_out) > 1 else None  # small, and much read

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng([self.seed, number])
        chosen = np.concatenate([rng.choice(len(self.clips), self.size, p=own) for own in self.chances])
        stored = (self._poses[index] if self._poses else self.clips[index].read() for index in chosen)
        samples = np.stack([retime(one, self.frames, rng) for one in stored])
        return Batch(
            torch.from_numpy(samples), torch.from_numpy(self.truth[chosen]).float(), int(rng.integers(2**31))
        )
