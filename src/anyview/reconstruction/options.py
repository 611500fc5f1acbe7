"""What users choose about a reconstruction, and the thresholds that steer it.

A name that ends in `_px` is in working pixels: those of the image at the size at which it was matched. A
threshold therefore means the same for a 24-megapixel image as for a small one.
"""

from dataclasses import dataclass
from typing import Any

DEFAULT_CONTROL_ACCURACY_M = 0.02


@dataclass(frozen=True)
class PairOptions:
    """Which verified pairs and matches the mapper is given, and when they are taken to hold no depth."""

    # The mapper sees each image's strongest pairs only, since repeated windows give false weaker ones.
    num_pairs_per_image: int = 6
    # It sees this many matches of each pair, which is enough for a pose and quick to adjust.
    max_num_matches: int = 400
    # A match that moved less than this shows a static background or a fixed overlay.
    min_displacement_px: float = 1.0
    # A pair is static unless more than this share of its matches moved.
    min_moving_match_ratio: float = 0.5
    # When fewer of a group's pairs than this moved, the static background is blamed for any failure.
    min_moving_pair_ratio: float = 0.5


@dataclass(frozen=True)
class PureRotationOptions:
    """The test for a camera that only rotated, and so gives no baseline."""

    # The test samples this many pairs, spread over the group, and this many matches of each.
    num_pairs: int = 30
    num_matches: int = 150
    # The camera only rotated if, at this quantile of the pairs, the median parallax is only keypoint noise.
    pair_quantile: float = 0.8
    max_parallax_px: float = 0.7
    # Without EXIF, focal lengths in this range are tried, as multiples of the image's longer side.
    min_focal_length_factor: float = 0.35
    max_focal_length_factor: float = 3.0
    num_focal_lengths: int = 12
    # With EXIF, they are multiples of its focal length.
    min_prior_focal_length_ratio: float = 0.7
    max_prior_focal_length_ratio: float = 1.4
    num_prior_focal_lengths: int = 5
    # The best is refined together with a radial distortion, if it leaves no more parallax than this.
    refine_max_parallax_px: float = 7.0
    refine_max_radial_distortion: float = 0.3
    refine_max_num_evaluations: int = 50


@dataclass(frozen=True)
class MapperOptions:
    """Settings of COLMAP's incremental mapper. Those that COLMAP has too keep its names."""

    # A model needs this many registered images.
    min_model_size: int = 3
    # This many initial pairs are tried.
    init_num_trials: int = 30
    # A focal length may be this many times the image's longer side, as a long telephoto lens is.
    max_focal_length_ratio: float = 100.0
    # With this many images to a camera, the mapper's bundle adjustments may be coarse. With fewer they drift.
    coarse_ba_min_images_per_camera: int = 4
    # A coarse adjustment ends when the cost falls by less than this share.
    coarse_ba_function_tolerance: float = 1e-3
    # It is repeated, after filtering and completing the tracks, at most this many times.
    coarse_ba_local_max_refinements: int = 1
    coarse_ba_global_max_refinements: int = 2
    # The whole model is adjusted each time its images or its points have grown by this factor.
    coarse_ba_global_growth_ratio: float = 1.3


@dataclass(frozen=True)
class TrackOptions:
    """The refinement of tracks by aligning each point's patch in the images that see it."""

    # A patch is sought in the images that matched it, and in this many of the most covisible ones.
    num_covisible_images: int = 12
    # Each image seeds at most this many new tracks from keypoints that matched nothing.
    max_num_seeds: int = 200
    # A seed borrows its depth from the nearest observation, which must lie in this range of distances.
    min_seed_distance_px: float = 4.0
    max_seed_distance_px: float = 20.0
    # No descriptor match supports a seed, so its track must reach this length.
    min_seed_track_length: int = 3
    # A patch's normal is that of the plane through this many of the nearest points.
    num_normal_neighbours: int = 12
    # A patch is seen edge-on when the cosine between its normal and the viewing ray is below this.
    min_viewing_cosine: float = 0.2
    # A patch is not sought in an image that did not match it, if its scale there differs by this factor.
    max_scale_ratio: float = 3.0
    # It is sought nowhere if its area there is below this share, since the affine matrix is degenerate.
    min_area_ratio: float = 1e-3
    # An aligned patch needs this normalised cross-correlation (NCC) to add an observation.
    min_ncc: float = 0.8
    # It needs less to confirm an observation that a descriptor match supports.
    min_matched_ncc: float = 0.7
    # It may lie this far from the point's projection.
    max_displacement_px: float = 3.0
    # An image in which fewer observations are confirmed, as at night or in blur, keeps them as detected.
    min_confirmed_ratio: float = 0.3
    # Two tracks are duplicates if they come this close in this many images.
    max_duplicate_distance_px: float = 1.5
    min_num_duplicate_images: int = 2


@dataclass(frozen=True)
class BundleOptions:
    """Bundle adjustment of the refined tracks, and the filtering of what it cannot fit."""

    # The scale of the soft L1 loss, which is about the noise of an aligned patch.
    loss_function_scale_px: float = 0.3
    max_num_iterations: int = 30
    # The adjustment ends when the cost falls by less than this share.
    function_tolerance: float = 1e-4
    # EXIF's focal length has this standard deviation, as a share of itself.
    focal_length_prior_std_ratio: float = 0.03
    # Against that prior, all of one camera's observations weigh as much as this many independent ones.
    num_independent_errors: int = 200
    # A problem with fewer residuals is solved on one thread.
    min_num_residuals_for_multi_threading: int = 5000
    # An observation is dropped when its error exceeds both this and that multiple of its image's median.
    filter_max_reproj_error_px: float = 1.0
    filter_max_median_error_ratio: float = 5.0
    # A point is dropped when its rays span a smaller triangulation angle.
    filter_min_tri_angle_deg: float = 1.5


@dataclass(frozen=True)
class CameraOptions:
    """The cameras that mapping starts from, and when it starts again from others."""

    # A 35 mm equivalent focal length in EXIF that is outside this range is a placeholder.
    min_focal_length_35mm: float = 7.0
    max_focal_length_35mm: float = 3000.0
    # Without EXIF, the focal length starts at this multiple of the longer side, as in COLMAP.
    default_focal_length_factor: float = 1.2
    # A fisheye's starts at this multiple, which is a field of view of 150 degrees.
    fisheye_focal_length_factor: float = 0.38
    # Images without EXIF are not assumed to share a lens, if one shows the scene this many times as large as
    # another. A focal length that is this many times the usual one is a close-up's.
    close_up_min_magnification: float = 2.0
    # An image's aspect ratio may differ by this share from the one that its camera requires.
    max_aspect_ratio_error: float = 0.005
    # A group of at most this many images is mapped again when its median error exceeds this angle. The limit
    # is an angle because a long lens turns ripples and moving leaves into more pixels.
    retry_max_num_images: int = 40
    retry_min_error_rad: float = 0.0004
    # Any group is mapped again when less than this share of it is registered.
    retry_min_registered_ratio: float = 0.8
    # It is mapped again as a fisheye when distortion moves a corner by this share of its radius.
    fisheye_min_distortion_ratio: float = 0.15
    # The new model wins if its error is below this share of the old one's, and its size is comparable.
    retry_max_error_ratio: float = 0.8
    # Two models are of comparable size when one has at least this share of the other's images.
    comparable_size_ratio: float = 0.8


@dataclass(frozen=True)
class IntrinsicsOptions:
    """Self-calibration: which images share a camera, and where its principal point lies."""

    # Each trial is a bundle adjustment of about this many points in each image.
    num_points_per_image: int = 250
    # This many images of one size may share a camera, if the logarithms of their focal lengths are so close.
    merge_min_num_images: int = 3
    merge_max_log_focal_length_ratio: float = 0.04
    # They were different cameras after all if sharing raises the error by this factor.
    merge_max_error_ratio: float = 1.2
    # An image is tried with a camera of its own when its error is this multiple of that quantile of all.
    split_min_error_ratio: float = 1.8
    split_error_quantile: float = 0.4
    # It keeps that camera if its error falls below this share of what a homography would leave,
    split_max_error_ratio: float = 0.8
    # and its distance from its GPS fix grows by no more than this.
    split_max_gps_increase_m: float = 2.0
    # A second radial term is kept if the error falls below this share.
    second_radial_term_max_error_ratio: float = 0.97
    # That term and the principal point are tried when this many images share the camera.
    principal_point_min_num_images: int = 6
    # The result is kept if the error falls below this share.
    principal_point_max_error_ratio: float = 0.98
    # The scene did not determine it if it moved from the centre by this share of the longer side.
    principal_point_max_offset_ratio: float = 0.03


@dataclass(frozen=True)
class LinkOptions:
    """When a link contradicts a model, and which of the two is then taken to be false."""

    # A match agrees with two poses when its Sampson error is below this.
    max_epipolar_error_px: float = 3.0
    # A link agrees with the model when this share of its matches does.
    min_epipolar_inlier_ratio: float = 0.5
    # A model is rejected when, of this many of each image's strongest links, a greater share disagrees.
    num_checked_pairs_per_image: int = 3
    max_inconsistent_pair_ratio: float = 0.1
    # An image is left out when the matches against its pose exceed this share of those in favour.
    max_contradicting_match_ratio: float = 0.75
    # A model may be folded if more than this share of its cameras are far from their GPS,
    max_wild_fix_ratio: float = 0.2
    # or one that is has a link against it. Another model wins if it brings this share of them to their GPS.
    unfolding_min_gain_ratio: float = 0.5
    # It takes the links of up to this many steps between photos, or that many spacings between strips.
    short_link_steps: float = 2.5
    short_link_strip_spacings: float = 1.5
    # A model is mended at most this many times, and only while it contradicts at most this share of the tree.
    max_num_mendings: int = 3
    max_cut_ratio: float = 0.25


@dataclass(frozen=True)
class ValidationOptions:
    """The checks that a model, and each image in it, must pass."""

    # A model is rejected when its median reprojection error exceeds this angle.
    max_error_rad: float = 0.0012
    # No limit on the median error is set below this, the noise of aligned patches.
    noise_floor_px: float = 0.3
    # An image with this many observations is accepted without further checks.
    trusted_num_observations: int = 150
    # An image with fewer than this is rejected.
    min_num_observations: int = 15
    # So is one that is this many times as far from its points as the other cameras that see them.
    max_distance_ratio: float = 4.0
    # So is one whose rays to its points make a greater angle than this with theirs.
    max_viewing_angle_deg: float = 110.0
    # So is one whose position has a standard deviation above this share of that distance, at this noise.
    max_position_std_ratio: float = 0.15
    observation_std_px: float = 0.5


@dataclass(frozen=True)
class UpOptions:
    """The hints at a model's up direction, and how far each can be trusted."""

    # The standard deviations of up as a gimbal's pitch, level horizons, parallel optical axes, the plane of
    # the ground or of a wall, and cameras that look about level give it.
    gimbal_std_deg: float = 1.5
    horizon_std_deg: float = 2.0
    nadir_std_deg: float = 2.0
    plane_std_deg: float = 5.0
    level_std_deg: float = 15.0
    # A gimbal's pitches say nothing if all are smaller than this: some drones write 0 wherever they look.
    min_gimbal_pitch_deg: float = 1.0
    # Nor do they if the up directions of the single images scatter by more than this.
    max_gimbal_scatter_deg: float = 10.0
    # A hand-held camera's pitch scatters this many times as much as its roll.
    pitch_to_roll_ratio: float = 10.0
    # Horizons fix up if the headings vary so much: the second eigenvalue of the x axes' mean outer product.
    min_heading_spread: float = 0.05
    # The third eigenvalue must be below this share of the second.
    max_roll_spread_ratio: float = 0.25
    # Cameras look straight down if their mean optical axis is this long and their mean y axis this short.
    nadir_min_axis_length: float = 0.95
    nadir_max_heading_length: float = 0.8
    # A plane counts if this share of the points lies within that share of the viewing distance from it.
    plane_min_inlier_ratio: float = 0.6
    plane_max_distance_ratio: float = 0.05
    plane_num_trials: int = 200
    plane_max_num_points: int = 2000
    # It may be the ground if the cameras' x axes make at most this angle with it,
    ground_max_roll_deg: float = 25.0
    # and it surely is if their optical axes make at most this one.
    ground_max_grazing_deg: float = 45.0
    # A plane that the cameras face is the ground if its distance is within this factor of the flying height,
    ground_max_height_factor: float = 1.5
    # or, without that tag, if a wall would reach further than this below a person's camera.
    wall_max_depth_m: float = 6.0
    # Cameras lie along one line if they spread across it by less than this share of their spread along it.
    line_max_width_ratio: float = 0.1
    # Ground that leans across that line by so much, as the cameras see it, is a hillside. Past that, it is
    # the camera that is aimed to the side.
    slope_min_deg: float = 3.0
    slope_max_deg: float = 25.0
    # That holds for cameras that look down: within this angle of the ground's normal.
    slope_max_obliquity_deg: float = 45.0
    # A plane is taken for a wall if it leans by no more than this from the vertical of level cameras.
    wall_max_lean_deg: float = 35.0
    # Positions contradict a hint when heeding it raises their chi-square by more than this.
    max_chi_square: float = 12.0
    # With no hint that agrees, the positions alone must fix the tilt to this standard deviation.
    max_unaided_tilt_std_deg: float = 5.0


@dataclass(frozen=True)
class GpsOptions:
    """Which GPS fixes are believed, how much, and which of them share an altitude offset."""

    # A fix is an outlier when its residual exceeds both this and that many standard deviations.
    outlier_min_residual_m: float = 3.0
    outlier_min_stds: float = 5.0
    # GPS gives no scale unless the fixes spread over this distance, and over this multiple of their residual.
    min_spread_m: float = 1.0
    min_spread_ratio: float = 2.0
    # With this many fixes their residuals show their accuracy. With fewer it is taken to be the default.
    min_num_fixes_for_accuracy: int = 6
    default_std_m: float = 1.0
    # In the bundle adjustment, no accuracy that was estimated is taken as better than this,
    min_estimated_std_m: float = 0.1
    # and none that was stated as better than this, to allow for the antenna's place and the shutter's lag.
    min_stated_std_m: float = 0.02
    # A stated horizontal accuracy is multiplied by this where no vertical one is stated.
    vertical_std_ratio: float = 2.0
    # Fixes that are stated to be better than this are differential. Other fixes drift, by at least that much.
    differential_max_std_m: float = 0.3
    min_drift_m: float = 0.1
    # A stated accuracy is not believed if the adjusted cameras lie this many times as far from their fixes.
    max_stated_std_ratio: float = 3.0
    # A new flight starts after a pause this long, or when the altitude of the take-off changes by this much.
    flight_min_pause_s: float = 180.0
    flight_min_takeoff_change_m: float = 2.0
    # Without tags, it may start at one of this many jumps in altitude of at least that size.
    num_tried_jumps: int = 5
    min_jump_m: float = 1.5
    # It does if an offset from there on lowers the cost of the fit below this share.
    jump_max_cost_ratio: float = 0.6
    # The offset must be this share of the jump. Less is a true climb, seen through a wrong focal length.
    jump_min_offset_ratio: float = 0.15


@dataclass(frozen=True)
class ControlOptions:
    """Which marks and control points are believed, and when a list contradicts the photos or their GPS.

    The extent of a list is the greatest distance of a point from their middle.
    """

    # A mark has this standard deviation, and is an outlier when its reprojection error exceeds that.
    mark_std_px: float = 0.5
    max_mark_error_px: float = 4.0
    # A point fits when its residual is within this many standard deviations, those of its marks included.
    max_residual_stds: float = 5.0
    # Before the adjustment, a bent model may leave these shares of the extent as residuals.
    max_horizontal_bend_ratio: float = 0.02
    max_vertical_bend_ratio: float = 0.08
    # A blunder is sought among this many of the worst points.
    num_suspects: int = 6
    # It is known only if leaving it out gives a chi-square this much lower than leaving out any other.
    blunder_min_chi_square_gap: float = 4.0
    # Points that exceed what is allowed by no more than this factor are weighed less, and not refused.
    max_reweighted_misfit: float = 2.0
    # A point is named if it exceeds what is allowed by this factor when it is left out.
    max_left_out_misfit: float = 2.5
    # A list is refused when a greater share of its marks disagree with the others.
    max_outlier_mark_ratio: float = 0.5
    # The points are left out of the adjustment in at most this many groups, to measure its accuracy.
    max_num_folds: int = 6
    # A point lies at most this far from the GPS fixes of the photos that show it.
    max_distance_to_photos_m: float = 10_000.0
    # The list may shift the cameras this far from their GPS, and tilt them by this angle.
    max_gps_shift_m: float = 100.0
    max_gps_tilt_deg: float = 5.0
    # Beyond that shift, it may move them by this share of their spread.
    max_gps_distortion_ratio: float = 0.1
    # A geoid and a barometer together put GPS altitudes at most this far from a survey's heights.
    max_altitude_offset_m: float = 120.0
    # A smaller offset that another unit would remove casts doubt on the heights, sooner on a map in feet.
    doubtful_offset_in_feet_map_m: float = 20.0
    doubtful_offset_in_metre_map_m: float = 50.0
    # Another reading of the list wins if it lowers a residual or an offset below this share.
    other_reading_max_ratio: float = 0.17


@dataclass(frozen=True)
class GeoreferenceOptions:
    """Putting a model on the map by GPS and ground control points."""

    # The first, robust similarity passes over a position whose residual exceeds this share of their spread.
    wild_position_ratio: float = 0.3
    # For a GPS fix, the residual must exceed this too.
    wild_fix_m: float = 10.0
    # The adjustment uses about this many points in each image, and the others are triangulated after it.
    num_points_per_image: int = 600
    # It holds the tilt to this standard deviation about an axis on which a hint outweighs the positions.
    held_tilt_std_deg: float = 0.03
    # An extended model keeps its origin, unless its middle has moved by this much longitude or latitude.
    max_origin_shift_deg: float = 0.1
    up: UpOptions = UpOptions()
    gps: GpsOptions = GpsOptions()
    control: ControlOptions = ControlOptions()


@dataclass(frozen=True)
class AbsolutePoseOptions:
    """The pose of a new image from 2D-3D correspondences (PnP), under several guesses at its camera."""

    # RANSAC's inlier threshold, before the intrinsics are refined.
    ransac_max_error_px: float = 4.0
    # A pose needs this many inliers, and this share of the correspondences.
    min_num_inliers: int = 20
    min_inlier_ratio: float = 0.2
    # The scale of the refinement's soft L1 loss.
    loss_function_scale_px: float = 0.25
    max_num_iterations: int = 40
    # After refinement the inlier threshold is this, and this share of RANSAC's inliers must remain.
    refined_max_error_px: float = 2.0
    refined_min_inlier_ratio: float = 0.5
    # Guesses are compared by squared errors in units of the noise, which is taken to be at least this.
    min_noise_px: float = 0.05
    # Each error counts for at most this many standard deviations.
    truncation_std: float = 3.0
    # The errors of neighbouring points are correlated, so all together count as at most this many.
    max_num_independent_errors: int = 200
    # Each free intrinsic parameter costs this many squared standard deviations, which is more than in BIC.
    parameter_penalty: float = 20.0
    # The position's standard deviation may be this share of the distance to the points.
    max_position_std_ratio: float = 0.05


@dataclass(frozen=True)
class MappingOptions:
    """The user's choices, and the thresholds of every stage from the view graph to a model on the map."""

    # The name of one of COLMAP's camera models.
    camera_model: str | None = None
    # A calibrated pycolmap.Camera, which is then not refined.
    intrinsics: Any = None
    # Whether all images of one size share a camera.
    single_camera: bool = False
    # Whether to map on one thread. With more, no two runs give the same model.
    reproducible: bool = False
    # The horizontal standard deviation of every GPS fix, in place of what the images state or the fit shows.
    gps_accuracy_m: float | None = None
    # The standard deviation of each coordinate of a control point.
    control_accuracy_m: float = DEFAULT_CONTROL_ACCURACY_M
    pairs: PairOptions = PairOptions()
    pure_rotation: PureRotationOptions = PureRotationOptions()
    cameras: CameraOptions = CameraOptions()
    mapper: MapperOptions = MapperOptions()
    tracks: TrackOptions = TrackOptions()
    bundle: BundleOptions = BundleOptions()
    self_calibration: IntrinsicsOptions = IntrinsicsOptions()
    links: LinkOptions = LinkOptions()
    validation: ValidationOptions = ValidationOptions()
    georeference: GeoreferenceOptions = GeoreferenceOptions()

    @property
    def num_threads(self) -> int:
        """The number of threads as COLMAP takes it, where -1 means one for each core."""
        return 1 if self.reproducible else -1
