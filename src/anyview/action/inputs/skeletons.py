"""The classifier of files of joints, from a depth sensor, motion capture or another pose estimator."""

from collections.abc import Iterator

from torch import Tensor

from anyview.action.inputs.architecture import Architecture
from anyview.action.inputs.augment import move_skeleton
from anyview.action.inputs.classifier import Classifier
from anyview.media.video import Frame, VideoSource, stream_skeletons
from anyview.nn.action.skeleton import SkeletonNet, level


class SkeletonClassifier(Classifier):
    has_images = False
    passes = 60  # since they are far cheaper

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        joints = architecture.people * architecture.size
        self.body = SkeletonNet(classes=architecture.classes, joints=joints, cameras=self.cameras)

    @property
    def description(self) -> str:
        return "skeletons"

    def stream(self, source: VideoSource, fps: float) -> Iterator[Frame]:
        shape = self.architecture
        return stream_skeletons(source, shape.size, fps, shape.people, shape.is_flat)

    def sampling_key(self) -> tuple[object, ...]:
        shape = self.architecture
        return "skeleton", shape.size, shape.frames, shape.people, shape.is_flat

    def forward(self, batch: Tensor, mirror: bool) -> tuple[Tensor, None]:
        joints = level(batch, self.architecture.people)
        return self.body(move_skeleton(joints) if self.training else joints)
