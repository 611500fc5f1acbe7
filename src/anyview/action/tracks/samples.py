"""What the classifiers are shown of one person's track, which is an array of their sightings."""

import cv2
import numpy as np
from scipy.interpolate import make_interp_spline

from anyview.action.people.options import FollowingOptions
from anyview.action.people.regions import FramePyramid, Region, box_centre, box_size
from anyview.action.people.sightings import has_pose

_BARE_BOX_WEIGHT = 0.2  # of a sighting without a pose, in choosing the actor
_MAX_JOINED_GAP = 1.5  # seconds between two tracks of one actor
_MAX_JOINED_SIZE_RATIO = 2.0
_MAX_JOINED_DISTANCE = 1.5  # in sizes of their box
_MIN_POSED_SHARE = 0.25  # of a track's sightings, for its joints to show an action
MIN_FRAMES = 4


def _continues(track: np.ndarray, piece: np.ndarray) -> bool:
    """Whether a piece that shares no frame with the track could be the same person, under another number."""
    gaps = np.abs(track["end"][:, None] - piece["end"][[0, -1]])
    row, end = np.unravel_index(gaps.argmin(), gaps.shape)
    boxes = np.array([track["box"][row], piece["box"][-end]])
    sizes, distance = box_size(boxes).max(1), np.linalg.norm(box_centre(boxes[0]) - box_centre(boxes[1]))
    return bool(
        gaps.min() <= _MAX_JOINED_GAP
        and sizes.max() <= _MAX_JOINED_SIZE_RATIO * sizes.min()
        and distance <= sizes.max() * _MAX_JOINED_DISTANCE
    )


def main_track(sightings: np.ndarray) -> np.ndarray:
    """The sightings of whoever is largest for longest, and of the tracks that carry theirs on."""
    chosen = np.zeros(len(sightings), bool)
    sizes = box_size(sightings["box"]).max(1) * np.where(has_pose(sightings), 1, _BARE_BOX_WEIGHT)
    weights = np.bincount(sightings["person"], sizes + 1e-6)
    for person in np.argsort(-weights)[: np.count_nonzero(weights)]:
        own = sightings["person"] == person
        is_apart = not np.isin(sightings["end"][own], sightings["end"][chosen]).any()
        if not chosen.any() or (is_apart and _continues(sightings[chosen], sightings[own])):
            chosen |= own
    return sightings[chosen]


def duration(track: np.ndarray) -> float:
    return float(track["end"][-1] - track["start"][0])


def is_mostly_unsure(track: np.ndarray) -> bool:
    return bool(has_pose(track).mean() < _MIN_POSED_SHARE)


def _positions(track: np.ndarray, count: int) -> np.ndarray:
    """The fractional row numbers at the middles of `count` equal parts of the track's time."""
    times = np.interp(np.arange(count) + 0.5, [0, count], [track["start"][0], track["end"][-1]])
    return np.interp(times, (track["start"] + track["end"]) / 2, np.arange(len(track)))


def sampled_rows(track: np.ndarray, count: int) -> np.ndarray:
    return np.rint(_positions(track, count)).astype(int)


def landmarks_of(track: np.ndarray) -> np.ndarray | None:
    """The landmarks (T, 33, 6) that `nn.action.landmarks` describes, or None if the pose is never sure.

    Unsure poses are bridged, and cut from both ends.
    """
    if not len(track := track[has_pose(track)]):
        return None
    pixels = track["pixels"] - track["camera"][:, None]
    rows = np.concatenate([track["joints"], pixels, track["confidences"][..., None]], 2)
    count = max(MIN_FRAMES, round(FollowingOptions.frame_rate * duration(track)))
    line = make_interp_spline(np.arange(len(rows) + 1), [*rows, rows[-1]], k=1)
    return line(_positions(track, count)).astype(np.float32)


def steadied_crop(image: FramePyramid, sighting: np.ndarray, size: int) -> np.ndarray:
    if image.is_thumbnail:
        return cv2.resize(image.pixels, (size, size), interpolation=cv2.INTER_AREA)
    return image.crop(Region(*sighting["crop"].tolist()), size)
