"""The thresholds of dense stereo. A name that ends in `_px` is in the pixels of a depth map."""

from dataclasses import dataclass

DEFAULT_MAX_SIZE = 1000  # the longer side of a depth map


@dataclass(frozen=True)
class NeighbourOptions:
    """Which images a depth map is made from, and checked against."""

    num_sources: int = 4
    num_checking_views: int = 8
    min_num_shared_points: int = 8
    # A shared point counts fully between these triangulation angles. Beyond them it counts less and less.
    min_best_angle_deg: float = 10.0
    max_best_angle_deg: float = 25.0
    wide_angle_std_deg: float = 15.0
    # A pair whose points are seen under less than this gives no depth.
    min_angle_deg: float = 1.5
    # Each source that sees a point leaves this share of its score, so that the sources cover the whole image.
    repeated_point_ratio: float = 0.5


@dataclass(frozen=True)
class SweepOptions:
    """The plane sweep that gives rough depth. Pixels here are its own."""

    # It compares the reference with this many images.
    num_sources: int = 6
    # Their longer side is at most this, and smaller than a depth map's by at least that factor.
    max_side_px: int = 200
    min_reduction: float = 3.0
    # It seeks surfaces this many times nearer or further than the sparse points, which miss trees and poles.
    max_nearness_ratio: float = 1.9
    max_distance_ratio: float = 1.2
    min_num_planes: int = 16
    max_num_planes: int = 80
    # Contrast is normalised in a Gaussian window. Sky and calm water have less than this, in logarithms.
    normalisation_sigma_px: float = 2.0
    min_texture: float = 0.015
    # Costs are averaged in a window of this side. A step of one plane, and a larger one, cost this much.
    window_px: int = 3
    small_step_penalty: float = 1.5
    large_step_penalty: float = 18.0
    # A chance resemblance costs this quantile of a pixel's planes, and no image adds more than that to it.
    chance_quantile: float = 0.2
    max_contradiction: int = 12
    # A surface is solid if the mean image gives this much less than chance. Foliage does not.
    min_clear_evidence: float = 8.0


@dataclass(frozen=True)
class MatchingOptions:
    """Semi-global matching of one rectified pair, and the refinement of its disparities."""

    # Contrast is normalised in a Gaussian window. Detail below this many grey levels is not amplified.
    normalisation_sigma_px: float = 3.0
    noise_level: float = 2.5
    # Rays that are closer than this to the baseline have too little parallax.
    min_epipole_angle_deg: float = 6.0
    # The search spans the sparse points and solid rough depths, less this share at either end, and a margin.
    range_quantile: float = 0.004
    range_margin_px: float = 6.0
    # A pair that needs more disparities than this is matched at a smaller scale.
    max_num_disparities: int = 256
    # These are OpenCV's, with the penalties given for each pixel of a block.
    block_size: int = 5
    small_step_penalty: int = 16
    large_step_penalty: int = 96
    uniqueness_ratio: int = 5
    speckle_window_size: int = 80
    # Lucas-Kanade refines each disparity in a Gaussian window, and may move it this far.
    refinement_sigma_px: float = 1.7
    num_refinements: int = 2
    max_refinement_px: float = 1.0
    # A match needs this normalised cross-correlation (NCC) in a window of this side.
    ncc_window_px: int = 7
    min_ncc: float = 0.4
    # Two pairs agree on a depth if they differ by less than this disparity.
    agreement_px: float = 1.0
    # The rough depths stand in where less than this share of a window of that side has a match.
    rough_max_matched_share: float = 0.6
    rough_window_px: int = 15
    # They may be this many times as far as the furthest match within that share of the image's side.
    max_sunken_ratio: float = 1.01
    background_window_ratio: float = 0.15
    sweep: SweepOptions = SweepOptions()


@dataclass(frozen=True)
class FusionOptions:
    """The check of depth maps against one another."""

    # Two views agree on a point if their distances to it differ by less than this many pixels' footprints.
    agreement_px: float = 5.0
    # They are averaged if they differ by less than this many.
    averaging_px: float = 1.5
    # A view leaves a point to another whose pixels are this many times as dense on the surface there.
    finer_view_density_ratio: float = 1.1
    # Where either has only a rough depth, they may differ by this many.
    rough_agreement_px: float = 20.0
    # A point needs this many other views to confirm it, and more than see through it;
    min_num_confirmations: int = 2
    # or one, if no view sees through it and its NCC is this high, or it is part of a rough patch that large.
    two_view_min_ncc: float = 0.7
    two_view_min_rough_area_px: int = 600
    # Rough depths give a point at every so many pixels along a row or column.
    rough_spacing_px: int = 2
    # An island of fewer confirmed pixels is noise.
    min_island_area_px: int = 20
    # A normal is that of the surface in a window of this side.
    normal_window_px: int = 5


@dataclass(frozen=True)
class StereoOptions:
    """The user's choice of size, and the thresholds of every stage."""

    max_size: int = DEFAULT_MAX_SIZE
    neighbours: NeighbourOptions = NeighbourOptions()
    matching: MatchingOptions = MatchingOptions()
    fusion: FusionOptions = FusionOptions()
