"""Clips decoded once, into small arrays on disk."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from anyview.action.data.clips import Clip
from anyview.action.data.stored import ClipCache
from anyview.action.data.streams import ClipReader
from anyview.action.data.visits import visit_clips
from anyview.action.inputs.classifier import Classifier
from anyview.action.options import Options
from anyview.action.tracks.cache import ClipTracker, read_crops
from anyview.action.tracks.samples import duration
from anyview.errors import NobodyError
from anyview.progress import Listener

_VERSION = 3


class CachedClip(NamedTuple):
    file: Path
    seconds: float

    def read(self) -> np.ndarray:
        with np.load(self.file) as archive:
            return archive["samples"]


def cache_clips(
    clips: Sequence[Clip], network: Classifier, cache: ClipCache, options: Options, progress: Listener | None
) -> list[CachedClip | None]:
    """Each clip's embedded sample, or None if it shows nobody, or no sure pose to a pose model."""
    fps, threshold = options.fps, options.person_threshold
    tracker = None if threshold is None else ClipTracker(fps, cache, threshold)
    reader = ClipReader(fps, None if tracker else network.stream)
    recipe = "samples", _VERSION, fps, network.sampling_key(), threshold

    def sampled(clip: Clip) -> dict[str, Any]:
        if tracker is None:
            sample, seconds = network.sample_frames(reader.frames(clip))
        else:
            track = tracker.actor(clip)
            found = network.sample_track(
                track, partial(read_crops, reader, clip, network.crop_size or 0, track)
            )
            if found is None or not network.can_name_action(track):
                raise NobodyError(f"{clip}: shows no sure pose")
            sample, seconds = found, duration(track)
        embedded = network.embed(torch.from_numpy(sample)).cpu().numpy()
        return {"samples": embedded, "seconds": seconds, "version": _VERSION}

    def cached(clip: Clip) -> CachedClip:
        entry = cache.entry(clip, recipe, partial(sampled, clip))
        return CachedClip(entry.file, float(entry.arrays["seconds"]))

    return visit_clips(clips, cached, progress, "decoding clips" if tracker is None else "following people")
