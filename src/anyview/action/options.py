"""The choices for a training run, and their defaults. Light enough for --help."""

from dataclasses import dataclass
from typing import Literal

ViewLayerName = Literal["none", "paper", "ring"]
InputName = Literal["auto", "pose", "fused", "motion", "colour"]
USUAL_FRAMES, POSE_FRAMES = 12, 24
SmarthomeSplit = Literal["cv1", "cv2"]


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
    person_bar: float | None = None  # how much like a person a figure must look; training sets it
    size: int | None = None
    frames: int | None = None
    mirror: bool = True
    steps: int | None = None
    batch_size: int = 16
    consistency_weight: float = 0.1
    spread_weight: float = 0.1
    fps: float = 25.0
    seed: int = 0
