"""The thresholds by which people are found, followed and told apart.

A region is the square that the pose network sees (`regions.Region`), and "sides" are lengths in units of its
side. A frame is one of those that are looked at, `FollowingOptions.frame_rate` of them in a second.
"""

from dataclasses import dataclass

# Thresholds on `PoseEstimator.consistency`. Clear people reach about 0.6 and things 0.15, and drawn figures
# and silhouettes lie between. The detector knows no such figures, so under the lenient one it has no say.
STRICT_PERSON_THRESHOLD = 0.44
LENIENT_PERSON_THRESHOLD = 0.2


@dataclass(frozen=True, kw_only=True)
class CameraMotionOptions:
    """For the background's shift between frames. Pixels are those of the reduced frame."""

    max_side_px: int = 240  # of the reduced frame
    person_margin_px: int = 6  # around each box, so that no corner's window holds a person
    max_corners: int = 80
    min_corner_quality: float = 0.002  # as a fraction of the strongest corner's
    min_corner_distance_px: int = 4
    window_px: int = 13  # of Lucas-Kanade
    max_inlier_residual_px: float = 1.0  # from the median displacement
    min_inliers: int = 6  # with fewer, the camera is taken to be still


@dataclass(frozen=True, kw_only=True)
class MotionBlobOptions:
    """For the connected components of the frame difference. Pixels are those of the reduced frame."""

    min_difference_grey_levels: int = 12
    person_margin: float = 0.15  # of a followed person's box; motion this near it is theirs
    closing_px: int = 9  # of the morphological closing's kernel
    min_area_px: int = 12
    min_extent_px: int = 12  # a smaller blob gets a box this large
    max_blobs: int = 2
    min_moving_share: float = 0.06  # of a box, beyond the frame's own share, for its content to be moving


@dataclass(frozen=True, kw_only=True)
class PoseOptions:
    """For estimating one person's pose, and judging it."""

    min_first_presence: float = 0.1  # under which a second estimate is not worth its time
    min_presence: float = 0.5  # under which a pose is unsure
    min_sharpness: float = 0.22  # likewise
    min_share_in_frame: float = 0.25  # of the joints
    min_region_px: int = 8
    min_scale_change: float = 0.6  # of the region, from one frame to the next
    max_scale_change: float = 1.6
    max_unrefined_shift_sides: float = 0.08  # after a faster move, the pose is estimated again

    min_new_presence: float = 0.8  # for a pose that continues no other
    max_refinements: int = 2  # times that its region is fitted to it, and it is estimated again
    sufficient_sharpness: float = 0.54  # at which that stops
    min_body_score: float = 0.45  # of BlazePose's detector
    body_view_scale: float = 1.15  # that detector's view, over the region of a box
    half_body_scale: float = 1.6  # the region of someone whose box holds their upper half, likewise
    min_lying_aspect: float = 0.9  # a box this wide for its height may hold someone who lies
    min_box_iou: float = 0.25  # between a pose and the detection that it is to explain

    mirror_test_scale: float = 1.1  # of the region in which the pose is estimated a second time
    mirror_test_tilt_rad: float = 0.2
    mirror_error_weight: float = 3.0  # in the consistency, for an error of one side

    max_duplicate_distance_sides: float = 0.07  # between the limbs, or the shoulders, of one person
    min_duplicate_overlap: float = 0.5  # the share of a box inside another, for the shoulders to decide


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """For finding people who are not followed yet, and telling them from things."""

    tile_share: float = 0.6  # of the frame's width and height, for its four tiles
    fine_tile_share: float = 0.36  # for nine more
    min_fine_tile_px: int = 400  # in width; a smaller frame has no detail for them
    blob_view_scale: float = 3.0  # the detector's view, over a motion blob
    min_candidate_score: float = 0.3
    max_known_iou: float = 0.3  # a detection that overlaps a followed person more is that person
    max_known_share: float = 0.7  # and so is one with this share inside their box, or of their box inside it
    first_frame_candidates: int = 10  # that are examined
    frame_candidates: int = 2
    rejection_frames: int = 20  # for which a still candidate that failed is not examined again
    moving_rejection_frames: int = 3
    min_rejection_iou: float = 0.5

    # A candidate's evidence is the detector's mean score over several views, with bonuses.
    look_scales: tuple[float, ...] = (1.7, 3.0)  # those views, over the candidate's box
    min_look_iou: float = 0.35
    min_look_score: float = 0.1
    pose_bonus: float = 0.06  # if the pose network sees someone too
    motion_bonus: float = 0.05
    min_evidence: float = 0.48
    min_score_with_clear_pose: float = 0.25  # enough, if the pose passes the person threshold
    # A still figure's pose must pass the person threshold. For one that moves, this is enough.
    min_moving_consistency: float = 0.1

    whole_frame_scale: float = 1.2  # the side of the region around a whole frame, over the frame's
    close_view_scale: float = 0.75  # every second frame, that region is this much smaller


@dataclass(frozen=True, kw_only=True)
class FollowingOptions:
    """For keeping hold of a person, and their number, from frame to frame."""

    frame_rate: int = 10  # frames a second
    look_back_frames: int = 15  # a newcomer is followed back so far, so results come that much later
    max_blind_look_back_frames: int = 4  # in a row, with neither a pose nor a detection

    min_confirming_score: float = 0.3  # of a detection that shows a followed person to be still there
    recheck_frames: int = 10  # without confirmation, after which a pose is tested
    look_interval_frames: int = 3  # between such tests, and between looks for someone without a pose
    max_unconfirmed_frames: int = 30  # for someone with a pose
    max_unconfirmed_lying_frames: int = 100  # the networks are less sure of someone who lies
    max_unconfirmed_box_frames: int = 12  # for someone without a pose
    max_distinct_iou: float = 0.5  # with another person's box; past this, such a person is hidden
    max_visible_overlap: float = 0.9  # the share of their box in another's, likewise
    min_share_in_frame: float = 0.3  # of their box
    box_gain: float = 0.6  # the share of the way to a detection that such a person's box moves

    max_coasting_frames: int = 4  # for which a lost pose's last region is tried as it is
    max_recovery_frames: int = 25  # for which it is sought in every frame, since nobody vanishes by falling
    pose_interval_frames: int = 6  # between the tries after that
    min_recovery_sharpness: float = 0.3
    max_recovery_scale_change: float = 2.0
    min_recovery_blob_iou: float = 0.1  # with the person's box, for the search to move to a motion blob

    max_hidden_frames: int = 30  # for which someone who is not seen keeps their number
    # A newcomer is someone who was lost if their distance in sides, and the difference of their colours,
    # add up to less than this. That difference is 1 less the Bhattacharyya coefficient, over the scale.
    max_return_cost: float = 1.5
    return_colour_scale: float = 0.3
    colour_gain: float = 0.1  # a frame's weight in the moving average of a person's colours
    max_clear_overlap: float = 0.3  # the share of their box in another's, for what it shows to be theirs
    # In the Bhattacharyya coefficient. After a meeting, a track moves to a body that fits so much better.
    min_exchange_gain: float = 0.12


@dataclass(frozen=True, kw_only=True)
class EdgeOptions:
    """For doubting the poses of people who are partly out of the frame."""

    margin: float = 0.05  # of a box's longer side; so near the frame's edge, it is at the edge
    min_clear_sharpness: float = 0.5  # of a pose that is not doubted
    max_entrance_frames: int = 15  # in which weak poses before the first clear one are doubted
    min_leaving_scale: float = 0.65  # of a weak pose at the edge, over the last clear one's


@dataclass(frozen=True, kw_only=True)
class CropOptions:
    """For a steady crop of each person."""

    gain: float = 0.25  # the share of the way to the person that their smoothed place moves in a frame
    dead_band_sides: float = 0.2  # within which the crop stays still: its drift would look like motion
    sides: float = 0.85


@dataclass(frozen=True, kw_only=True)
class PeopleOptions:
    camera_motion: CameraMotionOptions = CameraMotionOptions()
    motion_blobs: MotionBlobOptions = MotionBlobOptions()
    pose: PoseOptions = PoseOptions()
    search: SearchOptions = SearchOptions()
    following: FollowingOptions = FollowingOptions()
    edges: EdgeOptions = EdgeOptions()
    crop: CropOptions = CropOptions()


DEFAULT_OPTIONS = PeopleOptions()
