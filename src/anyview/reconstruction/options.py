"""What users choose about a reconstruction, and the thresholds that steer it.

A name that ends in `_px` is in working pixels: those of the image at the size at which it was matched. A
threshold therefore means the same for a 24-megapixel image as for a small one.
"""

from dataclasses import dataclass
from typing import Any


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
    # It keeps that camera if its error falls below this share.
    split_max_error_ratio: float = 0.8
    # A camera's principal point is refined when this many images share the camera.
    principal_point_min_num_images: int = 6
    # The result is kept if the error falls below this share.
    principal_point_max_error_ratio: float = 0.98
    # The scene did not determine it if it moved from the centre by this share of the longer side.
    principal_point_max_offset_ratio: float = 0.03


@dataclass(frozen=True)
class ValidationOptions:
    """The checks that a model, and each image in it, must pass."""

    # A model is rejected when its median reprojection error exceeds this angle.
    max_error_rad: float = 0.0012
    # No limit on the median error is set below this, the noise of aligned patches.
    noise_floor_px: float = 0.3
    # A match agrees with two poses when its Sampson error is below this.
    max_epipolar_error_px: float = 3.0
    # A pair, or an image, agrees with the model when this share of its matches does.
    min_epipolar_inlier_ratio: float = 0.5
    # A model is rejected when, of this many of each image's strongest pairs, a greater share disagrees.
    num_checked_pairs_per_image: int = 3
    max_inconsistent_pair_ratio: float = 0.05
    # An image with this many observations is accepted without further checks.
    trusted_num_observations: int = 150
    # An image with fewer than this is rejected.
    min_num_observations: int = 15
    # So is one that is this many times as far from its points as the other cameras that see them.
    max_distance_ratio: float = 4.0
    # So is one whose position has a standard deviation above this share of that distance, at this noise.
    max_position_std_ratio: float = 0.15
    observation_std_px: float = 0.5


@dataclass(frozen=True)
class UpDirectionOptions:
    """How cameras are usually held, from which a model's up direction is estimated."""

    # The standard deviations of a camera's roll and pitch about level.
    roll_std_rad: float = 0.05
    pitch_std_rad: float = 0.5
    # That of its pitch about the angle which a gimbal recorded.
    gimbal_pitch_std_rad: float = 0.05
    # Cameras may look straight down if their mean direction has this cosine to the normal of their x axes.
    nadir_min_cosine: float = 0.9
    # They do if their headings vary by this much (the second eigenvalue of the x axes' mean outer product),
    nadir_min_heading_spread: float = 0.05
    # or if the least-squares up vector, which should have unit length, is shorter than this.
    nadir_max_up_length: float = 0.3


@dataclass(frozen=True)
class SimilarityOptions:
    """The robust fit of a similarity from a model to surveyed positions."""

    # From this many positions on, minimal samples are drawn at random. With fewer, all are tried.
    min_num_positions_for_sampling: int = 12
    num_trials: int = 200
    # A position is an outlier when its residual exceeds this multiple of the median.
    max_median_residual_ratio: float = 5.0
    # The inliers are fitted and chosen again this many times.
    num_refinements: int = 2
    max_num_evaluations: int = 30


@dataclass(frozen=True)
class GeoreferenceOptions:
    """Putting a model on the map by GPS or by ground control points."""

    # A position with a smaller residual is never an outlier.
    gps_inlier_threshold_m: float = 3.0
    control_inlier_threshold_m: float = 0.05
    # A tilt of one radian from the estimated up direction costs as much as this residual at every GPS fix,
    gps_up_weight_m: float = 3.0
    # or as this residual at one control point.
    control_up_weight_m: float = 0.01
    # GPS gives no scale unless the fixes spread over this distance, and over this multiple of their residual.
    min_gps_spread_m: float = 1.0
    min_gps_spread_ratio: float = 2.0
    # A control point's mark is an outlier when its reprojection error exceeds this.
    max_mark_error_px: float = 4.0
    # A control point is triangulated from at most this many pairs of its marks, to find the outliers.
    max_num_mark_pairs: int = 60
    # Control points are collinear when their width is below this share of their length.
    min_control_aspect_ratio: float = 0.02
    # An extended model keeps its origin, unless its middle has moved by this much longitude or latitude.
    max_origin_shift_deg: float = 0.1
    similarity: SimilarityOptions = SimilarityOptions()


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
    max_num_evaluations: int = 40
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
    pairs: PairOptions = PairOptions()
    pure_rotation: PureRotationOptions = PureRotationOptions()
    cameras: CameraOptions = CameraOptions()
    mapper: MapperOptions = MapperOptions()
    tracks: TrackOptions = TrackOptions()
    bundle: BundleOptions = BundleOptions()
    self_calibration: IntrinsicsOptions = IntrinsicsOptions()
    validation: ValidationOptions = ValidationOptions()
    georeference: GeoreferenceOptions = GeoreferenceOptions()

    @property
    def num_threads(self) -> int:
        """The number of threads as COLMAP takes it, where -1 means one for each core."""
        return 1 if self.reproducible else -1
