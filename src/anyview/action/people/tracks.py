"""Who is who from frame to frame: motpy's tracker matches boxes by their IoU and their colours."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from anyview.action.people.following import Follower, FramePoses
from anyview.action.people.networks import JOINTS, Pose, pose_networks
from anyview.action.people.options import DEFAULT_OPTIONS, STRICT_PERSON_THRESHOLD, PeopleOptions
from anyview.action.people.regions import FramePyramid
from anyview.media.video import Frame

_TORSO_PATCH = 24  # pixels a side, of which the middle third of the columns counts
_COLOUR_BINS = 4  # in each channel

# One person in one frame.
SIGHTING = np.dtype(
    [
        ("start", "f8"),  # seconds
        ("end", "f8"),
        ("person", "i4"),  # from 1
        ("box", "f4", 4),  # this and the next three are those of `Pose`
        ("pixels", "f4", (JOINTS, 2)),
        ("joints", "f4", (JOINTS, 3)),
        ("confidences", "f4", JOINTS),
        ("camera", "f4", 2),  # how far the background has shifted since the first frame, in pixels
        ("crop", "f4", 3),  # x, y and side of an upright square, steadied against the background
    ]
)


class TrackedFrame(NamedTuple):
    start: float  # seconds
    end: float
    image: FramePyramid
    people: np.ndarray  # of SIGHTING


class _Track(NamedTuple):
    """A square is x, y and side. It lies in the first frame's coordinates, so that a pan moves nobody."""

    person: int
    smoothed_square: np.ndarray
    crop_square: np.ndarray


class _Tracker:
    def __init__(self, options: PeopleOptions) -> None:
        from motpy import MultiObjectTracker

        self.options = options.tracker
        self._matcher = MultiObjectTracker(
            None,
            None,  # no motion model: people stop dead, and fall
            tracker_kwargs={
                "max_staleness": self.options.max_hidden_seconds * options.following.frame_rate,
                "smooth_score_gamma": 0,
                "box_update_gamma": self.options.box_smoothing,
            },
            matching_fn_kwargs={"min_iou": self.options.min_iou, "feature_similarity_beta": 0},
        )
        self._tracks: dict[str, _Track] = {}  # by motpy's id
        self._people_seen = self._poses_seen = 0

    def sightings(self, frame: FramePoses, start: float) -> np.ndarray:
        """Assign the next frame's poses to people."""
        from motpy import Detection

        # motpy does not say which detection a track took, so a detection's score is its pose's serial number.
        poses = dict(enumerate(frame.poses, self._poses_seen))
        self._poses_seen += len(poses)
        squares, detections = {}, []
        for serial, pose in poses.items():
            square = squares[serial] = np.append(
                (pose.box[:2] + pose.box[2:]) / 2 - frame.camera, pose.region.side
            )
            box = np.r_[square[:2] - square[2] / 3, square[:2] + square[2] / 3]
            detections.append(Detection(box, serial, feature=self._colour_histogram(frame.image, pose)))
        self._matcher.step(detections)

        alive = self._matcher.trackers
        self._tracks = {one.id: self._tracks[one.id] for one in alive if one.id in self._tracks}
        rows = []
        for matched in (one for one in alive if one.score in poses):
            pose, track = poses[matched.score], self._update(matched.id, squares[matched.score])
            crop = (*(frame.camera + track.crop_square[:2]), self.options.crop_sides * track.crop_square[2])
            rows.append(
                (
                    start,
                    frame.end,
                    track.person,
                    pose.box,
                    pose.pixels,
                    pose.joints,
                    pose.confidences,
                    frame.camera,
                    crop,
                )
            )
        return np.array(rows, SIGHTING)

    def _colour_histogram(self, image: FramePyramid, pose: Pose) -> np.ndarray:
        """The square root of a coarse RGB histogram, from the shoulders to the knees."""
        patch = image.crop(
            pose.region._replace(side=self.options.torso_sides * pose.region.side), _TORSO_PATCH
        )
        torso = patch[:, _TORSO_PATCH // 3 : 2 * _TORSO_PATCH // 3]
        return np.sqrt(cv2.calcHist([torso], [0, 1, 2], None, [_COLOUR_BINS] * 3, [0, 256] * 3).ravel())

    def _update(self, track_id: str, square: np.ndarray) -> _Track:
        """The crop follows an exponential moving average of the person's square, with a dead band."""
        if track_id not in self._tracks:
            self._people_seen += 1
            self._tracks[track_id] = _Track(self._people_seen, square, square)
        track = self._tracks[track_id]
        smoothed = track.smoothed_square + self.options.crop_gain * (square - track.smoothed_square)
        dead_band = self.options.crop_dead_band_sides * smoothed[2]
        crop = np.clip(track.crop_square, smoothed - dead_band, smoothed + dead_band)
        self._tracks[track_id] = _Track(track.person, smoothed, crop)
        return self._tracks[track_id]


def track_people(
    frames: Iterable[Frame],
    person_threshold: float = STRICT_PERSON_THRESHOLD,
    options: PeopleOptions = DEFAULT_OPTIONS,
) -> Iterator[TrackedFrame]:
    """The people in each frame that is looked at. A figure must score above `person_threshold`."""
    follower = Follower(pose_networks(), person_threshold, options)
    tracker, start = _Tracker(options), 0.0
    for frame in follower.follow(frames):
        yield TrackedFrame(start, frame.end, frame.image, tracker.sightings(frame, start))
        start = frame.end
