"""How the images of a view graph are described."""

import math
from dataclasses import dataclass

from anyview.errors import AnyviewError
from anyview.matching.network.describer import Describer, get_describer
from anyview.matching.options import WORKING_PIXELS

MIN_MATCHES = 15  # what COLMAP asks of a pair


class WorkerError(AnyviewError):
    """A worker lacks what the run began with. It is never the fault of one image among many."""


@dataclass(frozen=True)
class Settings:
    """What every task is sent."""

    model: str | Describer  # a shipped model's name or an absolute path; a describer only in this process
    weights: str  # the fingerprint that `model` had when the run began
    device: str | None
    max_keypoints: int
    max_size: int | None  # the longer side at which images are read, in pixels
    seed: int

    def describer(self) -> Describer:
        if isinstance(self.model, Describer):
            return self.model
        describer = get_describer(self.model, self.device)
        if describer.fingerprint != self.weights:
            raise WorkerError(f"{self.model}: a worker finds other weights there than the run began with")
        return describer

    def working_pixels(self, shape: tuple[int, ...]) -> int:
        """The number of pixels to which an image of this shape is shrunk, if it has more."""
        if self.max_size is None:
            return WORKING_PIXELS
        return math.ceil(self.max_size**2 * min(shape[:2]) / max(shape[:2]))
