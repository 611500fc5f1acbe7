"""The classifier of the joints that the pose network finds in video."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import Tensor

from anyview.action.inputs.architecture import Architecture
from anyview.action.inputs.classifier import Classifier, CropReader, Scores
from anyview.action.tracks.samples import is_mostly_unsure, landmarks_of
from anyview.devices import building_modules, full_precision_inference
from anyview.media.tensors import read_tensors
from anyview.nn.action.committee import MEMBERS, Committee
from anyview.nn.action.examples import ExampleClassifier, RidgeTrust
from anyview.nn.action.landmarks import joints_in_place
from anyview.nn.action.motion import JOINTS, MotionEmbedding
from anyview.weights import FOLDER

MOTION_FILE = FOLDER / "motion.safetensors"
MOTION_FORMAT = "anyview-motion"
MOTION_VERSION = 1
_EVEN_VOTE_CLIPS = 15  # a class, with which the examples and the committee weigh the same
_STORED_RIDGE = "body.witnesses"  # the name of the ridge coefficients in format version 2


def load_shipped_weights(embedding: MotionEmbedding) -> MotionEmbedding:
    embedding.load_state_dict(read_tensors(MOTION_FILE, MOTION_FORMAT, MOTION_VERSION)[0])
    return embedding


@cache
def _shipped_embedding() -> MotionEmbedding:
    with building_modules():
        return load_shipped_weights(MotionEmbedding()).eval()


@full_precision_inference()
def embedding_of(track: np.ndarray) -> np.ndarray:
    """The shipped encoder's embedding of a track that has some sure poses."""
    return _shipped_embedding()(torch.as_tensor(landmarks_of(track))[None], mirror=True)[0].numpy()


class PoseClassifier(Classifier):
    """It matches a movement's embedding to its examples. Given enough clips, a trained committee votes too.

    Its sample is the track's landmarks (T, 33, 6). A stored model holds its own copy of the encoder, so that
    it outlasts the shipped one.
    """

    body: Committee

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        classes, threshold = architecture.classes, architecture.ridge_threshold
        if architecture.has_committee:
            self.body = Committee(classes, self.cameras)
        self.by_example = ExampleClassifier(classes, architecture.examples) if architecture.examples else None
        self.ridge = None if threshold is None else RidgeTrust(MEMBERS, JOINTS, classes, threshold)

    @property
    def description(self) -> str:
        return "each person's joints (pose)"

    @property
    def example_share(self) -> float:
        """The examples' weight in the vote. The more clips there are, the more the committee knows."""
        shape = self.architecture
        if not shape.has_committee or not shape.examples:
            return float(shape.examples > 0)
        return 1 / (1 + (shape.examples / shape.classes / _EVEN_VOTE_CLIPS) ** 2)

    def keep_examples(self, by_example: ExampleClassifier) -> None:
        self.by_example = by_example
        self.architecture = replace(self.architecture, examples=len(by_example.examples))

    def sampling_key(self) -> tuple[object, ...]:
        return ("landmarks",)

    def sample_track(self, track: np.ndarray, read_crops: CropReader) -> np.ndarray | None:
        return landmarks_of(track)

    def can_name_action(self, track: np.ndarray) -> bool:
        return not is_mostly_unsure(track)

    def for_training(self, sample: np.ndarray) -> np.ndarray:
        """The joints in twice the committee's frames."""
        return joints_in_place(torch.from_numpy(sample)[None], 2 * self.architecture.frames)[0].numpy()

    def for_prediction(self, sample: np.ndarray) -> np.ndarray:
        return sample

    def forward(self, batch: Tensor, mirror: bool) -> tuple[Tensor, None]:
        return self.body(batch, mirror), None

    def scores(self, embedded: Tensor, mirror: bool) -> Scores:
        logits, trust = embedded.new_zeros(self.architecture.classes), None
        if self.architecture.has_committee:
            joints = joints_in_place(embedded[None], 2 * self.architecture.frames)[:, 1::2]
            logits = (1 - self.example_share) * self.body(joints, mirror)[0]
            trust = self.ridge(joints)[0] if self.ridge else None
        if self.by_example:
            embedding = self.by_example.embedding(embedded[None], mirror)
            logits = logits + self.example_share * self.by_example.logits(embedding)[0]
            trust = self.by_example.trust(embedding)[0]
        return Scores(logits, trust)

    def migrated(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        kept = {name: value for name, value in weights.items() if name != _STORED_RIDGE}
        if self.ridge and _STORED_RIDGE in weights:
            kept["ridge.coefficients"] = weights[_STORED_RIDGE]
        return kept
