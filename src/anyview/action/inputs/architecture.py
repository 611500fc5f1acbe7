"""The choices that shape a classifier. They are stored with it."""

from dataclasses import dataclass
from typing import Literal

from anyview.action.options import ViewLayerName

Input = Literal["motion", "colour", "resnet", "dinov2", "skeleton", "pose"]


@dataclass(frozen=True, kw_only=True)
class Architecture:
    classes: int
    input: Input  # "resnet" and "dinov2" are colour, through a pretrained backbone
    view_layer: ViewLayerName
    cameras: int
    after_block: int
    depth: int
    width: int
    frames: int
    size: int  # pixels a side; for skeletons, joints
    cropped: bool = False  # to each person
    people: int = 1  # in a skeleton
    is_flat: bool = False  # whether a skeleton's joints are 2-D
    # The rest shape a pose model.
    has_committee: bool = True
    examples: int = 0  # that it keeps; format version 2 has none
    ridge_threshold: float | None = None  # in format version 2 only
