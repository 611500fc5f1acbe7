"""The clips of a training run, and what tells that run from another."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from anyview.action.data.clips import Clip
from anyview.action.data.datasets import Split
from anyview.action.data.stored import ClipCache
from anyview.action.inputs.building import build_classifier
from anyview.action.options import Options
from anyview.action.training.cache import cache_clips
from anyview.errors import AnyviewError
from anyview.output import digest, file_hash
from anyview.progress import Listener, metered
from anyview.runs.checkpoints import RunIdentity


@dataclass(frozen=True)
class TrainingSet:
    training: Sequence[Clip]
    validation: Sequence[Clip]
    cache: ClipCache
    content: str  # a digest of the clips' bytes and labels, and of a local backbone

    @property
    def clips(self) -> list[Clip]:
        return [*self.training, *self.validation]

    @property
    def labels(self) -> list[str]:
        return sorted({label for clip in self.clips for label in clip.labels})

    def identity(self, options: Options) -> RunIdentity:
        """`options` have been through `settled`."""
        settings = asdict(options)
        del settings["whole_frames"]  # `person_threshold` tells
        rows = [(clip.path.name, *_annotations(clip), clip.start, clip.end) for clip in self.clips]
        return RunIdentity(settings, digest(rows), self.content)


def _annotations(clip: Clip) -> tuple[object, ...]:
    return clip.labels, clip.camera, clip.subject


def read_training_set(
    split: Split, backbone: Sequence[Path], cache: ClipCache, progress: Listener | None
) -> TrainingSet:
    """Hash the clips, and those of the backbone's files that are on this disk."""
    rows = []
    for clip in metered([*split.training, *split.validation], progress, "hashing clips"):
        try:
            rows.append((cache.fingerprint(clip), *_annotations(clip)))
        except AnyviewError:
            continue  # unreadable clips are reported later, together
    content = digest(rows, len(split.training), [file_hash(file) for file in backbone if file.is_file()])
    return TrainingSet(split.training, split.validation, cache, content)


def _as_once_ordered(clips: TrainingSet, seed: int) -> list[Clip]:
    """Earlier releases listed a random tenth of each class last, for validation."""
    classes = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(clips.training)):
        classes[clips.training[index].labels].append(clips.training[index])
    last = set(clips.validation) or {clip for own in classes.values() for clip in own[: len(own) // 10]}
    return sorted(clips.clips, key=last.__contains__)


def listing_with_lengths(clips: TrainingSet, options: Options, progress: Listener | None) -> str:
    """The digest by which the checkpoints of earlier releases know their clips."""
    network, listed = (
        build_classifier(clips.training, len(clips.labels), options),
        _as_once_ordered(clips, options.seed),
    )
    cached = cache_clips(listed, network, clips.cache, options, progress)
    rows = [
        (clip.path.name, *_annotations(clip), one.seconds, *([clip.start] if clip.start else []))
        for clip, one in zip(listed, cached, strict=True)
        if one is not None
    ]
    return hashlib.sha256(repr(rows).encode()).hexdigest()
