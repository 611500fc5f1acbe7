"""Every number that steers matching, one frozen dataclass a stage. An effort is a `MatchOptions`.

Pixels are those of the working image, and angles are degrees.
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
    perspective_latitude: float = 2.0  # times what neighbours may differ by, across a whole image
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
class BlockOptions:
    samples: int = 110_000  # over the overlap: coarse enough to forgive speckle and a rough guide
    cell: int = 8  # samples; the unit of the next two
    side: int = 4  # cells in a block's side: two sensors share only some of its edges
    stride: int = 3  # cells between blocks; more overlap, and neighbours would agree by chance
    search: int = 12  # samples either way
    flat: float = 0.001  # gradient, from 0 to 1 a sample, under which orientation is noise
    max_ratio: float = 0.92  # of the runner-up to the peak: along a straight edge they are equal
    agreement: float = 1.5  # samples by which neighbouring blocks' shifts may differ
    min_support: int = 2  # of 8 neighbours; chance gives that to about 1 block in 100
    min_blocks: int = 5  # for another pass
    min_for_homography: int = 20  # blocks; fewer guide the next pass by an affine map
    passes: int = 4  # each guided by the last, and reaching further
    growth: float = 1.2  # times as many blocks, or there is no further pass


@dataclass(frozen=True)
class AgreementOptions:
    samples: int = 130_000  # over the overlap: a page's words stay legible
    cell: int = 12  # samples a side; unrelated cells then correlate by about 0.25
    flat: float = 0.0025  # gradient, from 0 to 1 a sample, under which a cell has no texture
    noise_factor: float = 4.0  # times the energy of the image's plainest tenth, which may be noise
    alike: float = 0.6  # correlation, of either sign
    reach: float = 2.5  # cells from an inlier, as far as its affine map holds


@dataclass(frozen=True)
class OverlayOptions:
    residual: tuple[float, float] = (0.4, 1.0)  # of the keypoint's scale, plus pixels: has not moved
    max_rotation: float = 20.0  # degrees, likewise
    nearly: float = 3.0  # times that residual: has barely moved
    min_matches: int = 4  # fewer cannot be verified, nor sway a fit
    samples: int = 200_000  # over the image: the scene must show between letters and specks
    fixed: float = 0.65  # correlation of a cell that has not changed; a watermark is half transparent
    most: float = 0.72  # of the textured cells: more than a dashboard covers
    min_solid: float = 0.3  # of them, in wide unchanged parts, for those to be a background
    min_gain: float = 0.035  # in correlation over chance, for the rest of the image to be static too
    significance: float = 3.5  # standard errors, likewise
    compact: float = 0.3  # of the image: matches that keep their place within so little are one object
    around_matches: float = 1.5  # cells from those, that the object is taken to cover
    stamp_size: float = 0.12  # of each image, at most, for a copy that lies elsewhere in the frame
    stamp_share: float = 0.25  # of the inliers, that must be exactly the same in such a copy
    stamp_rigidity: float = 0.8  # of those, that a shift and a zoom alone must explain
    penalty: float = 3.5  # log odds on every fit beside an overlay, whose faint or repeated parts remain
    shift_only: float = 0.15  # by which the inliers' maps may differ from the identity, in a mere shift
    min_tile: float = 60.0  # pixels; a shorter shift is a nudged camera
    tiles_alike: float = 0.4  # of the cells round the inliers: a true shift gives more, and tiles fewer
    beyond_tiles: int = 40  # support or blocks, with which it is another sensor instead
    explains: float = 0.5  # of a fit's inliers, for it to be the overlay found again
    reach: float = 0.75  # cells from an unchanged cell's centre, within which no match is used


@dataclass(frozen=True)
class GeometryOptions:
    tolerance: float = 0.75  # epipolar pixels, for refined matches in an image of up to half a megapixel
    transfer_per_epipolar: float = 2.5  # a transfer error has two dimensions, and both images' noise
    planar_share: float = 0.9  # a homography wins when it explains this much of what a fundamental does
    iterations: tuple[int, int] = (300, 3000)  # of RANSAC, for each; the matches are filtered already
    seed_correlation: float = 0.7  # at which the images confirm a descriptor's match
    same_appearance: float = 0.95  # median correlation past which unconfirmed matches are outliers
    enough_confirmed: int = 150  # matches; with fewer, the unconfirmed ones are fitted too
    most_confirmed: float = 0.4  # of the seeds; with fewer, the light or the sensor has changed
    enough_blocks: int = 40  # with so many, the less precise unconfirmed matches are not needed
    place: float = 24.0  # pixels; the matches of a false fit crowd on one window or word
    duplicate: float = 1.5  # pixels; closer matches would count twice in the fit
    same_match: float = 4.0  # pixels that refinement may have moved a match
    shared: float = 0.3  # of two fits' inliers, for them to be the same overlap
    min_seeds: int = 5  # consistent matches; fewer are not worth refining
    still: tuple[float, float] = (0.6, 4.0)  # pixels: not moved, and clearly moved
    parallax: float = 0.1  # of the moved inliers lie between those, when it was the camera that moved
    exact: float = 0.95  # correlation that only the same thing, in the same light, reaches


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
class MirrorOptions:
    never_above: float = 0.4  # of the keypoints: symmetric details alone give fewer direct matches
    weak: int = 25  # direct matches; with fewer, a mirror would be a hard pair too
    probes: tuple[int, int] = (192, 512)  # keypoints described flipped: as a rule, and for such a pair
    min_matches: int = 9  # of those; chance seldom gives more
    advantage: float = 6.0  # times the direct matches: a symmetric facade matches both ways from anywhere
    unverified_advantage: float = 3.0  # likewise, for trying the mirror when no direct fit is believed
    clean: float = 0.7  # share of cells alike, with which a mirrored fit needs no such advantage
    penalty: float = 3.0  # log odds, on any other: mirrored pairs are the rarer


@dataclass(frozen=True)
class DecisionOptions:
    verified: float = 2.2  # log odds: a confidence of 0.9
    settled: float = 4.0  # log odds past which looking further would not change the answer
    ample: tuple[int, int] = (140, 50)  # confirmed matches, or blocks, that make a fit precise enough
    min_inliers: int = 15  # what COLMAP asks of a pair
    support_worth: int = 3  # inliers, for each that the descriptor found by itself, in ranking rival fits


@dataclass(frozen=True)
class MatchOptions:
    first_keypoints: int = 1024  # in the quick first attempt
    first_growth: Growth = Growth(3, 1200, enough=250)
    escalates: bool = True  # whether weak evidence leads to the later attempts
    exhaustive: bool = False  # whether ample evidence does too
    growth: Growth = Growth(4, 2000)  # of those
    wide_keypoints: tuple[int, int] = (2048, 190)  # the fewest in the second attempt, and pixels for each
    tilts: tuple[Tilts, ...] = (Tilts(150_000, 160, 768), Tilts(600_000, 448, 1024, hint=5))  # a glance first
    hypotheses: int = 3  # the most that are followed by guided matching
    min_hypothesis: int = 6  # matches in one that is worth it; chance gives up to about 8
    mirror: MirrorOptions = MirrorOptions()
    decision: DecisionOptions = DecisionOptions()
    features: FeatureOptions = FeatureOptions()
    tentative: TentativeOptions = TentativeOptions()
    refine: RefineOptions = RefineOptions()
    blocks: BlockOptions = BlockOptions()
    agreement: AgreementOptions = AgreementOptions()
    overlay: OverlayOptions = OverlayOptions()
    geometry: GeometryOptions = GeometryOptions()
    indices: IndexOptions = IndexOptions()


EFFORTS: dict[Effort, MatchOptions] = {
    "fast": MatchOptions(768, Growth(2, 500, enough=100), escalates=False),
    "auto": MatchOptions(),
    "thorough": MatchOptions(
        exhaustive=True, growth=Growth(6, 2000), tilts=(Tilts(WORKING_PIXELS, 448, 1024),)
    ),
}
