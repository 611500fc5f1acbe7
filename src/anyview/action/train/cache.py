"""Clips decoded once, into small arrays on disk."""

import hashlib
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from rich.console import Console
from rich.progress import track

from anyview.action.data.clips import Clip
from anyview.action.data.sampling import WholeClip
from anyview.action.models.classifier import Classifier
from anyview.errors import AnyviewError
from anyview.media import list_images
from anyview.storage import write_atomically

_VERSION = 1
Result = TypeVar("Result")


class CachedClip(NamedTuple):
    file: Path
    seconds: float

    def read(self) -> np.ndarray:
        """Twice the network's frames, so that training can vary the timing."""
        with np.load(self.file) as archive:
            return archive["samples"]


def sample_clip(network: Classifier, path: Path, fps: float) -> tuple[np.ndarray, float]:
    """Twice the network's frames, evenly timed, and the clip's length in seconds."""
    whole = WholeClip(network.stream(path, fps))
    return whole.sample(2 * network.architecture.frames), whole.seconds


def visit_clips(clips: Sequence[Clip], verb: str, visit: Callable[[Clip], Result]) -> list[Result]:
    """Visit every clip even if some fail, so that one run names all the unreadable ones."""
    results, problems = [], []
    for clip in track(
        clips, verb, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ):
        try:
            results.append(visit(clip))
        except AnyviewError as error:
            problems.append(str(error))
    if problems:
        raise AnyviewError(f"{len(problems)} of {len(clips)} clips cannot be read: {'; '.join(problems)}")
    return results


def cache_clips(clips: Sequence[Clip], network: Classifier, folder: Path, fps: float) -> list[CachedClip]:
    recipe = (_VERSION, fps, network.sampling_key())

    def cached(clip: Clip) -> CachedClip:
        parts = list_images(clip.path) if clip.path.is_dir() else [clip.path] * clip.path.exists()
        state = [(part.name, part.stat().st_size, part.stat().st_mtime_ns) for part in parts]
        file = (
            folder
            / f"{hashlib.sha256(repr((recipe, clip.path.resolve(), state)).encode()).hexdigest()[:32]}.npz"
        )
        if not file.exists():
            samples, seconds = sample_clip(network, clip.path, fps)
            samples = network.embed(torch.from_numpy(samples)).cpu().numpy()
            buffer = io.BytesIO()
            np.savez(buffer, samples=samples, seconds=seconds, version=_VERSION)
            write_atomically(file, buffer.getvalue())
        with np.load(file) as archive:
            return CachedClip(file, float(archive["seconds"]))

    return visit_clips(clips, "Decoding clips", cached)
