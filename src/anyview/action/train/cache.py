"""Clips decoded once, into small arrays on disk."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from anyview.action.data.clips import Clip
from anyview.action.data.stored import cache_file, cached_arrays
from anyview.action.data.visits import visit_clips
from anyview.action.models.classifier import Classifier
from anyview.action.models.sampler import Sampler
from anyview.action.people.cache import ClipTracker

_VERSION = 1


class CachedClip(NamedTuple):
    file: Path
    seconds: float

    def read(self) -> np.ndarray:
        """Twice the network's frames, so that training can vary the timing."""
        with np.load(self.file) as archive:
            return archive["samples"]


def cache_clips(
    clips: Sequence[Clip], network: Classifier, folder: Path, fps: float, bar: float | None
) -> list[CachedClip | None]:
    """None for a clip that shows nobody."""
    sampler, tracker = Sampler(network, fps), None if bar is None else ClipTracker(fps, folder, bar)
    recipe = _VERSION, fps, network.sampling_key(), *([] if bar is None else [bar])

    def cached(clip: Clip) -> CachedClip:
        def sample() -> dict[str, Any]:
            samples, seconds = sampler.sample(clip, None if tracker is None else tracker.actor(clip))
            samples = network.embed(torch.from_numpy(samples)).cpu().numpy()
            return {"samples": samples, "seconds": seconds, "version": _VERSION}

        file = cache_file(folder, recipe, clip)
        return CachedClip(file, float(cached_arrays(file, sample)["seconds"]))

    return visit_clips(clips, "Decoding clips" if tracker is None else "Following people", cached)
