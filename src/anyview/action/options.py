"""The choices for a training run, and their defaults. Light enough for --help."""

from dataclasses import dataclass
from typing import Literal

ViewLayerName = Literal["none", "paper", "ring"]
InputName = Literal["auto", "pose", "fused", "motion", "colour"]
SmarthomeSplit = Literal["cv1", "cv2"]
USUAL_FRAMES = 12
POSE_FRAMES = 24
# Training takes no more than these, and a model that declares more is refused.
MAX_CAMERAS = 64
MAX_FRAMES = 64
MAX_SIZE = 1024  # pixels a side
MAX_WIDTH = 1024  # channels


@dataclass(frozen=True, kw_only=True)
class Options:
    """None means "whatever suits the clips and the other choices"."""

    view_layer: ViewLayerName = "ring"
    cameras: int | None = None
    after_block: int = 3
    depth: int = 10
    width: int = 12
    backbone: str | None = None
    input: InputName = "auto"
    whole_frames: bool = False
    person_threshold: float | None = None  # how much like a person a figure must be; training sets it
    size: int | None = None
    frames: int | None = None
    mirror: bool = True
    steps: int | None = None
    batch_size: int = 16
    consistency_weight: float = 0.1
    spread_weight: float = 0.1
    fps: float = 25.0
    seed: int = 0
