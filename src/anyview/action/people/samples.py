"""What the classifiers are shown of one person's track."""

import cv2
import numpy as np

from anyview.action.people.networks import HIPS, LIMBS
from anyview.action.people.regions import FramePyramid, Region

# The nose; then ears, shoulders, elbows, wrists, fingers, hips, knees, ankles and toes, each left then right.
BODY = np.r_[0, 7, 8, 11:17, 19, 20, 23:29, 31, 32]


def main_track(sightings: np.ndarray) -> np.ndarray:
    """The sightings of whoever is largest for longest, and of the tracks that carry theirs on."""
    chosen = np.zeros(len(sightings), bool)
    weights = np.bincount(sightings["person"], sightings["crop"][:, 2])
    for person in np.argsort(-weights)[: np.count_nonzero(weights)]:
        own = sightings["person"] == person
        if not np.isin(sightings["end"][own], sightings["end"][chosen]).any():
            chosen |= own
    return sightings[chosen]


def _positions(track: np.ndarray, count: int) -> np.ndarray:
    """The fractional row numbers at the middles of `count` equal parts of the track's time."""
    times = np.interp(np.arange(count) + 0.5, [0, count], [track["start"][0], track["end"][-1]])
    return np.interp(times, (track["start"] + track["end"]) / 2, np.arange(len(track)))


def sampled_rows(track: np.ndarray, count: int) -> np.ndarray:
    return np.rint(_positions(track, count)).astype(int)


def sampled_poses(track: np.ndarray, count: int) -> np.ndarray:
    """Interpolate (count, 19, 3) joints in metres. The hips rise and fall against the background."""
    hips = track["pixels"][:, HIPS].mean(1, keepdims=True)
    offsets, joints = (track["pixels"] - hips) * (1, -1), track["joints"].astype(float)
    metres_per_pixel = np.median(
        np.linalg.norm(joints[:, LIMBS, :2], axis=(1, 2)) / np.linalg.norm(offsets[:, LIMBS], axis=(1, 2))
    )
    joints[..., :2] = (joints[..., :2] + metres_per_pixel * offsets) / 2  # the two estimates err differently
    joints[..., 1] -= metres_per_pixel * (hips[..., 1] - track["camera"][:, 1:])
    before, share = np.divmod(_positions(track, count), 1)
    rows = before.astype(int)
    first, second = joints[rows][:, BODY], joints[np.minimum(rows + 1, len(track) - 1)][:, BODY]
    return (first + share[:, None, None] * (second - first)).astype(np.float32)


def steadied_crop(image: FramePyramid, sighting: np.ndarray, size: int) -> np.ndarray:
    if image.is_thumbnail:
        return cv2.resize(image.pixels, (size, size), interpolation=cv2.INTER_AREA)
    return image.crop(Region(*sighting["crop"].tolist()), size)
