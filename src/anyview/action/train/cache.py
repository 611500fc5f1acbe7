"""Clips decoded once, into small arrays on disk."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from anyview.action.data.clips import Clip
from anyview.action.data.stored import ClipCache
from anyview.action.data.visits import visit_clips
from anyview.action.models.classifier import Classifier
from anyview.action.models.sampler import Sampler
from anyview.action.options import Options
from anyview.action.people.cache import ClipTracker
from anyview.progress import Listener

_VERSION = 2


class CachedClip(NamedTuple):
    file: Path
    seconds: float

    def read(self) -> np.ndarray:
        """Twice the network's frames, so that training can vary the timing."""
        with np.load(self.file) as archive:
            return archive["samples"]


def cache_clips(
    clips: Sequence[Clip], network: Classifier, cache: ClipCache, options: Options, progress: Listener | None
) -> list[CachedClip | None]:
    """What the network is shown of each clip, or None for a clip that shows nobody."""
    fps, threshold = options.fps, options.person_threshold
    sampler, tracker = (
        Sampler(network, fps),
        None if threshold is None else ClipTracker(fps, cache, threshold),
    )
    recipe = "samples", _VERSION, fps, network.sampling_key(), threshold

    def cached(clip: Clip) -> CachedClip:
        def sample() -> dict[str, Any]:
            samples, seconds = sampler.sample(clip, None if tracker is None else tracker.actor(clip))
            samples = network.embed(torch.from_numpy(samples)).cpu().numpy()
            return {"samples": samples, "seconds": seconds, "version": _VERSION}

        entry = cache.entry(clip, recipe, sample)
        return CachedClip(entry.file, float(entry.arrays["seconds"]))

    return visit_clips(clips, cached, progress, "decoding clips" if tracker is None else "following people")
