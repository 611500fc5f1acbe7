"""Every number that steers matching, one frozen dataclass a stage. An effort is a `MatchOptions`.

Pixels are those of the working picture, and angles are degrees.
"""

from dataclasses import dataclass
from typing import Literal

Effort = Literal["fast", "auto", "thorough"]
WORKING_PIXELS = 2_000_000  # larger pictures are shrunk to this; their coordinates are not
DEFAULT_KEYPOINTS = 4096


@dataclass(frozen=True)
class FeatureOptions:
    finest_blur: float = 0.8  # sigma, pixels; the picture is not doubled, so nothing finer is there
    min_contrast: float = 0.001  # of the range 0 to 1: low, since the strongest are taken first
    max_elongation: float = 12.0  # ratio of principal curvatures: past it, a point slides along its edge
    max_scored_scale: float = 8.0  # pixels; up to here larger blobs rank higher, as they repeat better
    crowd_cells: int = 240  # across the picture; in each, a busy texture's weaker blobs are damped
    first_keypoints: int = 1024  # so many come from the coarse octaves: an easy pair needs no others
    pixels_per_first: int = 250  # a small picture has fewer coarse blobs worth taking
    tilt: float = 4.0  # squeeze of the simulated views; the descriptor bears those between
    tilt_directions: int = 8  # over half a circle
    tilt_keypoints: int = 448  # in each simulated view
    min_tilt: float = 1.4  # the descriptor bears less without help
    max_tilt: float = 12.0  # a view squeezed more holds too few pixels


@dataclass(frozen=True)
class TentativeOptions:
    shortlist: int = 6  # candidates a keypoint, among which the dearer group feature chooses
    same_spot: float = 4.0  # pixels; a runner-up this close is the same detail at another scale
    max_ratio: float = 0.97  # Lowe's ratio: loose, since the neighbours do the filtering
    duplicate: float = 2.0  # pixels; matches this close would support each other falsely
    neighbours: int = 24  # asked about each match
    min_support: int = 3  # of them must agree: the fewest that fix an affine map with one to spare
    max_rotation: float = 30.0  # degrees between neighbours that agree
    max_log_zoom: float = 0.45  # likewise; the detector's scales are no more repeatable
    residuals: tuple[float, ...] = (0.6, 0.3, 0.15)  # of the distance; a similarity first, so loose
    pixel_residual: float = 2.0  # pixels on top of those, for the detector's noise
    perspective_latitude: float = 2.0  # times what neighbours may differ by, across a whole picture
    hypothesis_matches: int = 400  # the best so many are compared, each with each
    hypothesis_residual: tuple[float, float] = (0.25, 4.0)  # of two matches' distance, plus pixels
    hypothesis_map_gap: float = 0.9  # Frobenius distance from the identity, of one map undone by another
    min_hypothesis: tuple[int, float] = (4, 1 / 3)  # matches, and share of the largest hypothesis
    guide_spread: tuple[float, float] = (0.18, 1.2)  # of the extent, and log scale: outweighs any likeness
    guide_residual: float = 0.03  # of the extent, in fitting the guide's affine map
    guide_rotation: float = 20.0  # degrees by which a guided match may differ from its guide


@dataclass(frozen=True)
class RefineOptions:
    reach: int = 6  # a patch has 2 * reach + 1 samples a side
    iterations: int = 4  # of Lucas-Kanade; the start is within a pixel or two
    stiffness: float = 0.05  # of the patch's gradient energy: holds the map where the patch says little
    max_shift: float = 4.0  # samples; further, and the patch has found something else
    max_log_zoom: float = 0.5  # likewise
    min_cornerness: float = 0.2  # from 0 to 0.5: under it, the patch could slide along an edge
    min_correlation: float = 0.8  # of a grown match, which no descriptor vouches for
    min_cell: float = 4.0  # pixels between grown matches; closer patches repeat each other
    coarse_cell: float = 14.0  # pixels; a cell this large holds a coarse keypoint
    max_scale: float = 4.0  # pixels; larger blobs are placed too loosely to grow
    growth_reach: int = 4  # cells from a match in each round, as far as its affine map holds
    parents: int = 8  # nearest matches that may predict a keypoint, or join a surface
    same_guess: float = 2.0  # pixels; a guess this near an earlier one would end as it did
    max_guesses: float = 0.6  # for each cell, in a round: bounds the time
    stalled: float = 0.08  # growth by less than this share is not worth another round
    max_contested: float = 0.4  # of a surface; past it, the surface is a repeated pattern's false copy


@dataclass(frozen=True)
class Growth:
    rounds: int  # at least 2, for rival surfaces to be settled
    cells: int  # across the largest overlap that the zoom allows; one keypoint is tried in each
    enough: float = float("inf")  # so many seeds are left as they are


@dataclass(frozen=True)
class GeometryOptions:
    tolerance: float = 0.75  # epipolar pixels, for refined matches in a picture of up to half a megapixel
    transfer_per_epipolar: float = 2.5  # a transfer error has two dimensions, and both pictures' noise
    planar_share: float = 0.9  # a homography wins when it explains this much of what a fundamental does
    iterations: tuple[int, int] = (300, 3000)  # of RANSAC, for each; the matches are filtered already
    seed_correlation: float = 0.7  # at which the pictures confirm a descriptor's match
    same_appearance: float = 0.95  # median correlation past which unconfirmed matches are outliers
    enough_confirmed: int = 150  # matches; with fewer, the unconfirmed ones are fitted too
    duplicate: float = 1.5  # pixels; closer matches would count twice in the fit
    same_match: float = 4.0  # pixels that refinement may have moved a match
    shared: float = 0.3  # of two fits' inliers, for them to be the same overlap
    min_support: int = 5  # separate places where the descriptor by itself found an inlier
    min_inliers: int = 15  # what COLMAP asks of a pair
    confirmed_per_support: int = 8  # grown matches count for less: one lucky seed breeds several
    threshold: tuple[float, float, float] = (15, 2.5, 5)  # support; more for each doubling, and for tilts
    guided_factor: float = 2.35  # on the threshold: even a wrong guide finds some matches
    many_confirmed: int = 100  # lookalikes, such as two faces, stay below this
    min_places: tuple[int, float] = (28, 16.0)  # so many, so many pixels apart: wrong guides crowd
    ample: tuple[int, int, int] = (44, 120, 100)  # weight and confirmed, or support: enough to stop


@dataclass(frozen=True)
class IndexOptions:
    guides: int = 2  # nearest inliers that predict each keypoint's partner
    candidates: int = 3  # keypoints nearest to each prediction
    guide_reach: float = 0.06  # of the longer side, as far as an inlier's map holds
    residual: tuple[float, float] = (0.3, 0.08)  # of the keypoint's scale, and of the guide's distance
    max_log_zoom: float = 0.5  # between the keypoints' scales and the guide's zoom
    min_cosine: float = 0.5  # of the group features: low, since the place is known
    max_epipolar: float = 1.5  # pixels; keypoints are not refined


@dataclass(frozen=True)
class MatchOptions:
    first: tuple[int, Growth] | None = (1024, Growth(3, 1000))  # keypoints and growth of the quick attempt
    growth: Growth | None = Growth(4, 2000)  # of the later attempts; None makes none
    wide_keypoints: tuple[int, int] = (2048, 190)  # the fewest in the second attempt, and pixels for each
    tilts: bool = True  # whether to simulate slanted views
    hypotheses: int = 3  # weak ones followed by guided matching
    exhaustive: bool = False  # go on when the evidence is ample
    features: FeatureOptions = FeatureOptions()
    tentative: TentativeOptions = TentativeOptions()
    refine: RefineOptions = RefineOptions()
    geometry: GeometryOptions = GeometryOptions()
    indices: IndexOptions = IndexOptions()


EFFORTS: dict[Effort, MatchOptions] = {
    "fast": MatchOptions(first=(768, Growth(2, 500, enough=100)), growth=None),
    "auto": MatchOptions(),
    "thorough": MatchOptions(first=None, growth=Growth(6, 2000), exhaustive=True),
}
