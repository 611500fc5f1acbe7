"""The thresholds by which people are found, followed and told apart.

A region is the square that the pose network sees (`regions.Region`), and "sides" are lengths in units of its
side. A frame is one of those that are looked at, `FollowingOptions.frame_rate` of them in a second.
"""

from dataclasses import dataclass

# Thresholds on the person score of `PersonSearch.is_person`. People reach about 0.6 and things 0.15, and
# drawn figures and silhouettes lie between.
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
    person_margin_sides: float = 0.1  # motion this near a followed person's box is theirs
    closing_px: int = 9  # of the morphological closing's kernel
    min_area_px: int = 12
    min_extent_px: int = 12  # a smaller blob gets the region of one this large
    region_scale: float = 1.6  # a region's side, over its blob's longer side
    max_blobs: int = 2


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """For finding people who are not followed yet, and telling them from things."""

    min_tile_px: int = 60
    tile_stride: float = 0.6  # as a fraction of the tile
    tile_scale: float = 1.1  # the detector sees this much more than the tile
    min_detection_score: float = 0.45
    max_detections: int = 4  # in one view
    min_detection_distance_sides: float = 0.12  # from every followed person
    min_first_presence: float = 0.3  # before the region fits the person
    min_presence: float = 0.8  # once it does
    min_region_px: int = 8
    max_refinements: int = 2  # times that the region is fitted to the pose, and the pose estimated again
    sufficient_sharpness: float = 0.54  # at which refinement stops
    mirror_test_scale: float = 1.1  # of the region in which the pose is estimated a second time
    mirror_test_tilt_rad: float = 0.2
    mirror_error_weight: float = 3.0  # in the person score, for an error of one side
    max_duplicate_distance_sides: float = 0.07  # between the limbs, or the shoulders, of one person
    min_duplicate_overlap: float = 0.5  # the share of a box inside another, for the shoulders to decide


@dataclass(frozen=True, kw_only=True)
class FollowingOptions:
    """For keeping hold of a person from frame to frame."""

    frame_rate: int = 10  # frames a second
    look_back_frames: int = 15  # a newcomer is followed back so far, so results come that much later

    min_presence: float = 0.5  # under which a person is lost
    min_sharpness: float = 0.22  # likewise
    min_share_in_frame: float = 0.25  # of the joints
    min_scale_change: float = 0.6  # of the region, from one estimate to the next
    max_scale_change: float = 1.6
    min_refinement_presence: float = 0.1  # under which a second estimate is not worth its time
    max_unrefined_shift_sides: float = 0.08  # after a faster move, the pose is estimated again

    recheck_frames: int = 10  # after which a person must pass for one again
    max_unverified_frames: int = 30  # and by when
    max_unverified_lying_frames: int = 100  # the networks are less sure of someone who lies

    max_coasting_frames: int = 4  # for which a lost person's last region is tried as it is
    max_lost_frames: int = 25  # for which they are sought near it, since nobody vanishes by falling
    max_recovery_distance_sides: float = 0.6  # to the motion blob that the search moves to
    min_recovery_blob_sides: float = 0.3
    min_first_recovery_presence: float = 0.2  # before the region fits the person
    min_recovery_presence: float = 0.8
    min_recovery_sharpness: float = 0.33
    max_recovery_scale_change: float = 2.0
    max_takeover_distance_sides: float = 0.3  # a newcomer this near a lost person ends the search for them

    first_frame_views: int = 9  # that the detector searches
    empty_frame_views: int = 2  # in each later frame, while nobody is followed
    occupied_frame_views: int = 1
    first_frame_candidates: int = 6  # that the pose network tries
    frame_candidates: int = 2
    whole_frame_scale: float = 1.2  # the side of the region around a whole frame, over the frame's
    close_view_scale: float = 0.75  # every second frame, that region is this much smaller
    max_small_frame_region_px: int = 200  # under this size, that region is tried without the detector
    min_filling_share: float = 0.55  # of that region's side; so large a person leaves a small frame no room
    blob_view_scale: float = 1.5  # the detector's view, over a motion blob's region


@dataclass(frozen=True, kw_only=True)
class TrackerOptions:
    """For keeping each person's number, and a steady crop of them."""

    max_hidden_seconds: float = 3.0  # for which someone who is not seen keeps their number
    min_iou: float = 0.1
    box_smoothing: float = 0.2  # the old box's weight in a track's moving average
    torso_sides: float = 0.4  # of the patch whose colours are compared
    crop_gain: float = 0.25  # the share of the way to the person that their smoothed place moves in a frame
    crop_dead_band_sides: float = 0.2  # within which the crop stays still: its drift would look like motion
    crop_sides: float = 0.85


@dataclass(frozen=True, kw_only=True)
class PeopleOptions:
    camera_motion: CameraMotionOptions = CameraMotionOptions()
    motion_blobs: MotionBlobOptions = MotionBlobOptions()
    search: SearchOptions = SearchOptions()
    following: FollowingOptions = FollowingOptions()
    tracker: TrackerOptions = TrackerOptions()


DEFAULT_OPTIONS = PeopleOptions()
