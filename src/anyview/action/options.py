"""The choices for a training run, and their defaults. Light enough for --help."""

from dataclasses import dataclass
from typing import Literal, get_args

from anyview.errors import AnyviewError

ViewLayerName = Literal["none", "paper", "ring"]
InputName = Literal["auto", "pose", "fused", "motion", "colour"]
SmarthomeSplit = Literal["cv1", "cv2"]
USUAL_FRAMES = 12
POSE_FRAMES = 24
FIND_THRESHOLD = 0.6  # the least cosine between the embeddings of an example and its match
# Training takes no more than these, and a model that declares more is refused.
MAX_CAMERAS = 64
MAX_FRAMES = 64
MAX_SIZE = 1024  # pixels a side
MAX_WIDTH = 1024  # channels
DEPTHS = (10, 18, 34, 50)
_COUNTS = {
    "cameras": (1, MAX_CAMERAS),
    "after_block": (1, 5),
    "width": (4, MAX_WIDTH),
    "size": (32, MAX_SIZE),
    "frames": (2, MAX_FRAMES),
    "steps": (1, 2**31 - 1),
    "batch_size": (2, 2**31 - 1),
    "seed": (0, 2**31 - 1),
}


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

    def __post_init__(self) -> None:
        """The command line checks its own values, but a Python caller may give any."""
        choices = {"view_layer": get_args(ViewLayerName), "input": get_args(InputName), "depth": DEPTHS}
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise AnyviewError(
                    f"{name} must be one of {', '.join(map(str, allowed))}, not {getattr(self, name)!r}"
                )
        for name, (lowest, highest) in _COUNTS.items():
            value = getattr(self, name)
            if value is not getattr(Options, name) and not (
                type(value) is int and lowest <= value <= highest
            ):
                raise AnyviewError(f"{name} must be a whole number from {lowest} to {highest}, not {value!r}")
