"""What an effort or a job chooses about matching. A number that none chooses is a constant of its stage.

Pixels are those of the working image.
"""

from dataclasses import dataclass
from typing import Literal

Effort = Literal["fast", "auto", "thorough"]
WORKING_PIXELS = 2_000_000  # larger images are shrunk to this; their coordinates are not
DEFAULT_KEYPOINTS = 4096


@dataclass(frozen=True)
class FeatureOptions:
    finest_blur: float = 0.8  # sigma, pixels; the image is not doubled, so nothing finer is there
    min_contrast: float = 0.001  # of the range 0 to 1: low, since the strongest are taken first
    max_elongation: float = 12.0  # ratio of principal curvatures: past it, a point slides along its edge
    max_scored_scale: float = 8.0  # pixels; up to here larger blobs rank higher, as they repeat better
    crowd_cells: int = 240  # across the image; in each, a busy texture's weaker blobs are damped
    first_keypoints: int = 1024  # so many come from the coarse octaves: an easy pair needs no others
    pixels_per_first: int = 250  # a small image has fewer coarse blobs worth taking
    tilt: float = 4.0  # squeeze of the simulated views; the descriptor bears those between
    tilt_directions: int = 8  # over half a circle
    min_tilt: float = 1.4  # the descriptor bears less without help
    max_tilt: float = 12.0  # a view squeezed more holds too few pixels


@dataclass(frozen=True)
class Tilts:
    pixels: int  # the image is shrunk to this before its slanted views are simulated
    keypoints: int  # in each view
    upright: int  # keypoints of the image as it is, matched with them
    hint: int = 0  # matches that some hypothesis must have by then, for these to be worth simulating


@dataclass(frozen=True)
class Growth:
    rounds: int  # at least 2, for rival surfaces to be settled
    cells: int  # across the largest overlap that the zoom allows; one keypoint is tried in each
    enough: float = float("inf")  # so many seeds are left as they are


@dataclass(frozen=True)
class MatchOptions:
    first_keypoints: int = 1024  # in the quick first attempt
    first_growth: Growth = Growth(3, 1200, enough=250)
    escalates: bool = True  # whether weak evidence leads to the later attempts
    exhaustive: bool = False  # whether ample evidence does too
    growth: Growth = Growth(4, 2000)  # of those
    tilts: tuple[Tilts, ...] = (Tilts(150_000, 160, 768), Tilts(600_000, 448, 1024, hint=5))  # a glance first
    tries_mirror: bool = True  # whether image 1 is also matched flipped


EFFORTS: dict[Effort, MatchOptions] = {
    "fast": MatchOptions(768, Growth(2, 500, enough=100), escalates=False),
    "auto": MatchOptions(),
    "thorough": MatchOptions(
        exhaustive=True, growth=Growth(6, 2000), tilts=(Tilts(WORKING_PIXELS, 448, 1024),)
    ),
}
