"""What training and prediction ask of a classifier, whatever its input."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from anyview.action.data.sampling import WholeClip
from anyview.action.inputs.architecture import Architecture
from anyview.action.tracks.samples import sampled_rows
from anyview.media.video import Frame, VideoSource, stream_frames

# It takes row numbers in a person's track, and gives the crops of the person at those rows.
CropReader = Callable[[np.ndarray], np.ndarray]


class Scores(NamedTuple):
    logits: Tensor  # (classes,)
    trust: Tensor | None = None  # (classes,) from 0 to 1, where the classifier can tell untaught movement


class Classifier(nn.Module):
    """A clip becomes a sample, which is cached. Training and prediction each take their part of the sample.

    By default a sample holds twice the network's frames, so that training can vary the timing.
    """

    body: nn.Module
    has_images = True
    passes = 20  # through the clips, in a training of the default length

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture

    @property
    def description(self) -> str:
        """The input, in words."""
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        return next(self.parameters(), torch.empty(0)).device

    @property
    def cameras(self) -> int | None:
        return None if self.architecture.view_layer == "none" else self.architecture.cameras

    @property
    def crop_size(self) -> int | None:
        """The side of the crop of each person that it reads, if any."""
        return self.architecture.size if self.architecture.cropped else None

    def stream(self, source: VideoSource, fps: float) -> Iterator[Frame]:
        """The frames that it reads when it follows no people."""
        return stream_frames(source, self.architecture.size, fps)

    def sampling_key(self) -> tuple[object, ...]:
        """A value that differs whenever the samples would."""
        raise NotImplementedError

    def sample_frames(self, frames: Iterable[Frame]) -> tuple[np.ndarray, float]:
        """The sample of a whole clip, and the clip's length in seconds."""
        whole = WholeClip(frames)
        return whole.sample(2 * self.architecture.frames), whole.seconds

    def sample_track(self, track: np.ndarray, read_crops: CropReader) -> np.ndarray | None:
        """The sample of one person, or None if their track holds nothing that this classifier reads."""
        return read_crops(sampled_rows(track, 2 * self.architecture.frames))

    def can_name_action(self, track: np.ndarray) -> bool:
        return True

    def for_prediction(self, sample: np.ndarray) -> np.ndarray:
        return sample[1::2]

    def embed(self, sample: Tensor) -> Tensor:
        """Apply the part that never learns. Its result is what the cache keeps."""
        return sample

    def forward(self, batch: Tensor, mirror: bool) -> tuple[Tensor, Tensor | None]:
        """Give the logits of embedded clips (B, T, ...), and in training the published layer's world points.

        `mirror` says that an action's mirror image is the same action.
        """
        raise NotImplementedError

    def scores(self, embedded: Tensor, mirror: bool) -> Scores:
        """Classify one clip."""
        return Scores(self(embedded[None], mirror)[0][0])

    def is_pretrained(self, parameter_name: str) -> bool:
        return False

    def save_backbone(self, stage: Callable[[str], Path]) -> None:
        """Write the files that it needs beside its weights, if any."""

    def migrated(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Give stored weights the names that they have today."""
        return weights
