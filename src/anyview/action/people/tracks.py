"""Who is who from frame to frame, by motpy's tracker."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from anyview.action.people.following import RATE, Follower
from anyview.action.people.networks import JOINTS, Pose, pose_networks
from anyview.action.people.regions import Picture
from anyview.action.people.search import STRICT
from anyview.media.video import Frame

REMEMBERED = 3.0  # seconds for which someone who is hidden keeps their number
_STEADYING = 0.25  # of the way to the person that their crop moves in a frame
_SLACK = 0.2  # of its side, by which they may stray before it moves at all: its drift would look like motion
_CROP = 0.85  # of the pose network's region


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


class Moment(NamedTuple):
    start: float
    end: float
    picture: Picture
    people: np.ndarray  # of SIGHTING


def _clothes(picture: Picture, pose: Pose) -> np.ndarray:
    """A coarse histogram of the colours from shoulders to knees."""
    patch = picture.crop(pose.region._replace(side=0.4 * pose.region.side), 24)[:, 8:16]
    return np.sqrt(cv2.calcHist([patch], [0, 1, 2], None, [4, 4, 4], [0, 256] * 3).ravel())


def track_people(frames: Iterable[Frame], bar: float = STRICT) -> Iterator[Moment]:
    networks = pose_networks()
    from motpy import Detection, MultiObjectTracker

    tracker = MultiObjectTracker(
        None,
        None,  # no motion model: people stop dead, and fall
        tracker_kwargs={"max_staleness": REMEMBERED * RATE, "smooth_score_gamma": 0, "box_update_gamma": 0.2},
        matching_fn_kwargs={"min_iou": 0.1, "feature_similarity_beta": 0},
    )
    known, count, serial, start = dict[str, tuple[int, np.ndarray, np.ndarray]](), 0, 0, 0.0
    for looked in Follower(networks, bar).follow(frames):
        # In the first frame's place, so that a pan moves nobody. A track's score names its latest pose.
        poses, serial = dict(enumerate(looked.poses, serial)), serial + len(looked.poses)
        places = {
            key: np.append((pose.box[:2] + pose.box[2:]) / 2 - looked.camera, pose.region.side)
            for key, pose in poses.items()
        }
        tracker.step(
            [
                Detection(
                    np.r_[xy - side / 3, xy + side / 3], key, feature=_clothes(looked.picture, poses[key])
                )
                for key, place in places.items()
                for xy, side in [(place[:2], place[2])]
            ]
        )
        people, known = [], {one.id: known[one.id] for one in tracker.trackers if one.id in known}
        for one in (one for one in tracker.trackers if one.score in poses):
            count += one.id not in known
            person, smooth, held = known.get(one.id, (count, places[one.score], places[one.score]))
            smooth = smooth + _STEADYING * (places[one.score] - smooth)
            x, y, side = held = np.clip(held, smooth - _SLACK * smooth[2], smooth + _SLACK * smooth[2])
            known[one.id] = person, smooth, held
            pose, crop = poses[one.score], (*(looked.camera + np.array([x, y])), _CROP * side)
            people.append((start, looked.end, person, pose.box, *pose[:3], looked.camera, crop))
        yield Moment(start, looked.end, looked.picture, np.array(people, SIGHTING))
        start = looked.end
