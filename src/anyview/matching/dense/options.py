"""The thresholds of dense matching.

A name that ends in `_px` is in working pixels: those of the image at the size at which it is matched. NCC is
normalised cross-correlation, from -1 to 1.
"""

from dataclasses import dataclass

from anyview.matching.options import Growth


@dataclass(frozen=True)
class GridOptions:
    """Matching a regular grid. Its pixels are those of the shrunk images."""

    # The images are shrunk at least so many times, and to about this many pixels at most.
    min_shrink: float = 2.5
    num_pixels: int = 80_000
    # The image with less detail is described on a grid of about this many points.
    num_coarse_points: int = 2000
    # The other image's grid is finer, so that each of those points has a partner.
    num_fine_points: int = 8000
    # In a small image the grid's points stay this far apart.
    min_spacing_px: float = 2.0
    # A grid point has no detected scale, and is described at this one.
    scale_px: float = 1.0


@dataclass(frozen=True)
class StripSearch:
    """What is tried about a guess, along its epipolar line. The unit is one of a patch's columns."""

    reach: int  # to either side
    shears: tuple[float, ...]  # how far each row slides past the one before
    stretches: tuple[float, ...]  # along the rows


@dataclass(frozen=True)
class GrazingOptions:
    """Finding a plane that is seen at a grazing angle."""

    # In an image with more pixels than this, every length below grows in proportion.
    num_pixels: int = 600_000
    # The scene is rigid if this share of its anchors lie so near their epipolar lines.
    min_rigid_ratio: float = 0.7
    epipolar_error_px: float = 0.7
    # The ground's texture is fine and faint, so it is normalised more closely than for optical flow.
    antialiasing_sigma_px: float = 0.6
    contrast_sigma_px: float = 3.0
    min_contrast: float = 0.002
    # A point is tried in each cell of this side whose normalised variance is at least this.
    cell_px: float = 10.0
    min_variance: float = 0.25
    # First, this many of the points are sought blindly.
    num_probes: int = 500
    blind: StripSearch = StripSearch(
        200, tuple(step / 4 for step in range(-16, 17)), (0.82, 0.91, 1, 1.1, 1.22)
    )
    # Chance seldom reaches this NCC, in a patch of 500 samples.
    min_ncc: float = 0.3
    # Those whose affine matrix has singular values in at least this ratio vote for a plane.
    min_tilt: float = 2.0
    # Its homography needs this many inliers, in both transfer error and local affine matrix.
    min_votes: int = 6
    plane_error_px: float = 8.0
    max_map_error_ratio: float = 0.25
    # Then all points are sought near the plane, since the ground is not quite flat.
    guided: StripSearch = StripSearch(14, (-0.4, -0.2, 0, 0.2, 0.4), (1,))


@dataclass(frozen=True)
class AnchorOptions:
    """Finding the anchors: subpixel matches that cover the overlap."""

    # No global geometry verifies an anchor, so its patch must reach this NCC.
    min_ncc: float = 0.75
    # The anchors grow for enough rounds to reach the edges of the overlap.
    growth: Growth = Growth(rounds=14, cells=9000)  # noqa: RUF009 (frozen)
    # Outliers are removed this many times, since at first they support each other.
    num_outlier_passes: int = 2


@dataclass(frozen=True)
class RepetitionOptions:
    """Telling a repeated pattern from texture that has one match only."""

    # About this many anchors are probed, each by a patch of this radius.
    num_probes: int = 600
    patch_radius_px: int = 7
    # The patch repeats where its NCC with its own image peaks above this, after a dip of this depth.
    min_period_px: float = 3.0
    max_period_px: int = 60
    min_ncc: float = 0.6
    min_dip: float = 0.3
    # The best of those periods give rival matches. One is as good if its 1 - NCC is within this ratio.
    num_rivals: int = 4
    max_error_ratio: float = 1.5
    # An anchor is ambiguous if, of this many nearest probes, more than this share have such a rival.
    num_voters: int = 32
    min_rival_share: float = 0.45


@dataclass(frozen=True)
class InterpolationOptions:
    """Fitting a local quadratic warp at each anchor, and voting among those warps."""

    # Two predictions from one surface may differ by this much, and by more the further they reach.
    max_residual_px: float = 1.5
    # An anchor's warp is fitted over this share of all anchors, of which about this many are sampled.
    warp_support_ratio: float = 0.05
    num_warp_samples: int = 40
    # Ridge regression pulls its linear terms to the neighbours' median affine matrix, and the others to zero.
    linear_ridge_px2: float = 50.0
    quadratic_ridge_px2: float = 500.0
    # In each round of IRLS, a neighbour's residual may grow by this share of its distance.
    irls_residual_ratios: tuple[float, ...] = (0.1, 0.03, 0.01)
    # An anchor is an outlier unless, of this many neighbours, more than this share predict it.
    num_outlier_neighbours: int = 24
    min_agreeing_ratio: float = 0.25
    # There, a prediction's residual may grow by this share of its distance.
    outlier_residual_ratio: float = 0.02
    # This many of the nearest anchors vote on each position.
    num_voters: int = 12
    # Their votes may differ by this share more of the distance to the nearest one.
    vote_residual_ratio: float = 0.03
    # A vote's weight is the inverse of its anchor's squared distance plus the square of this.
    vote_softening_px: float = 4.0
    # Votes are taken on a grid of about this many nodes, between which the flow is bilinear.
    num_nodes: int = 30_000
    min_node_spacing_px: int = 2


@dataclass(frozen=True)
class OpticalFlowOptions:
    """Comparing the aligned images, and correcting the interpolated flow by DIS optical flow."""

    # Both images are blurred by this sigma, in the pixels of the one with less detail.
    antialiasing_sigma_px: float = 0.6
    # Their contrast is normalised in a Gaussian window of this sigma.
    contrast_sigma_px: float = 7.0
    # A standard deviation of grey values (from 0 to 1) below this is noise, and is not amplified.
    min_contrast: float = 0.012
    # NCC is computed in a Gaussian window of this sigma.
    ncc_sigma_px: float = 3.5
    # The detail that the images share is measured in a window of this sigma.
    detail_sigma_px: float = 1.5
    # This is added to each normalised image's variance, so that NCC fades to 0 where there is no texture.
    ncc_variance_floor: float = 0.02
    # Optical flow overrules the anchors where it lifts NCC over this threshold, and by at least this much.
    good_ncc: float = 0.7
    min_ncc_gain: float = 0.15
    # That must hold in this share of the window.
    min_improved_ratio: float = 0.4


@dataclass(frozen=True)
class ConfidenceOptions:
    """Rating each correspondence from 0 to 1."""

    # Photometric confidence rises from 0 to 1 over this range of NCC.
    ncc_range: tuple[float, float] = (0.25, 0.7)
    # On grass and gravel, NCC is low even where the flow is right. Amid anchors, this range is enough, if the
    # NCC is alike all over a window of this sigma.
    faint_ncc_range: tuple[float, float] = (0.15, 0.4)
    faint_sigma_px: float = 6.0
    # Far from every anchor, and on a repeated pattern, this share of it remains.
    unanchored_weight: float = 0.4
    # An anchor's support fades over this many cells, of a grid with this many cells over the image.
    anchor_radius_cells: float = 2.0
    num_cells: int = 4000
    # Where both normalised images together have less variance than this, only the anchors' support counts.
    textureless_variance: float = 0.3
    # A pixel is plain where the detail that the images share has less contrast than this.
    plain_contrast: float = 0.003
    # Its confidence rises from 0 to 1 as the anchors' mean support for the plain pixels around it crosses
    # this range. That mean is taken in a window of this sigma.
    enclosure_range: tuple[float, float] = (0.45, 0.7)
    enclosure_sigma_cells: float = 4.0
    # An edge lends detail to the plain pixels within this distance.
    edge_reach_px: int = 5
    # Confidence is halved where the flow there and back ends this far from its start.
    forward_backward_error_px: float = 2.25


@dataclass(frozen=True)
class DenseOptions:
    """The thresholds of every stage."""

    grid: GridOptions = GridOptions()
    anchors: AnchorOptions = AnchorOptions()
    grazing: GrazingOptions = GrazingOptions()
    repetition: RepetitionOptions = RepetitionOptions()
    interpolation: InterpolationOptions = InterpolationOptions()
    optical_flow: OpticalFlowOptions = OpticalFlowOptions()
    confidence: ConfidenceOptions = ConfidenceOptions()
