"""What a classifier is shown of a whole clip."""

import numpy as np

from anyview.action.data.clips import Clip
from anyview.action.data.sampling import WholeClip
from anyview.action.data.streams import ClipReader
from anyview.action.models.classifier import Classifier
from anyview.action.people.regions import FramePyramid
from anyview.action.people.samples import sampled_poses, sampled_rows, steadied_crop


class Sampler:
    def __init__(self, network: Classifier, fps: float) -> None:
        self.architecture = network.architecture
        self.reader = ClipReader(fps, None if self.architecture.cropped else network.stream)

    def sample(self, clip: Clip, track: np.ndarray | None = None) -> tuple[np.ndarray, float]:
        """Twice the network's frames, evenly timed, and their span in seconds. `track` is the actor's."""
        count = 2 * self.architecture.frames
        if track is None:
            whole = WholeClip(self.reader.frames(clip))
            return whole.sample(count), whole.seconds
        seconds = float(track["end"][-1] - track["start"][0])
        if self.architecture.input == "pose":
            return sampled_poses(track, count), seconds
        chosen, crops = track[sampled_rows(track, count)], list[np.ndarray]()
        for frame in self.reader.frames(clip):
            while len(crops) < count and chosen["end"][len(crops)] <= frame.end:
                crops.append(
                    steadied_crop(FramePyramid(frame.read()), chosen[len(crops)], self.architecture.size)
                )
        return np.stack(crops), seconds
