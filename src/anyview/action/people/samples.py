"""What the classifiers are shown of one person's track."""

import cv2
import numpy as np

from anyview.action.people.networks import LIMBS
from anyview.action.people.regions import Picture, Region

# The nose; then ears, shoulders, elbows, wrists, fingers, hips, knees, ankles and toes, each left then right.
BODY = np.r_[0, 7, 8, 11:17, 19, 20, 23:29, 31, 32]
_HIPS = slice(23, 25)


def main_track(sightings: np.ndarray) -> np.ndarray:
    """Of whoever is largest for longest, with the tracks that take over where theirs was lost."""
    chosen = np.zeros(len(sightings), bool)
    weights = np.bincount(sightings["person"], sightings["crop"][:, 2])
    for person in np.argsort(-weights)[: np.count_nonzero(weights)]:
        own = sightings["person"] == person
        if not np.isin(sightings["end"][own], sightings["end"][chosen]).any():
            chosen |= own
    return sightings[chosen]


def _positions(track: np.ndarray, count: int) -> np.ndarray:
    """Fractional rows at the middles of `count` equal parts of its time."""
    times = np.interp(np.arange(count) + 0.5, [0, count], [track["start"][0], track["end"][-1]])
    return np.interp(times, (track["start"] + track["end"]) / 2, np.arange(len(track)))


def sampled_rows(track: np.ndarray, count: int) -> np.ndarray:
    return np.rint(_positions(track, count)).astype(int)


def sampled_poses(track: np.ndarray, count: int) -> np.ndarray:
    """(count, 19, 3) in metres. The hips keep their rise and fall against the background."""
    hips = track["pixels"][:, _HIPS].mean(1, keepdims=True)
    flat, joints = (track["pixels"] - hips) * (1, -1), track["joints"].astype(float)
    metres = np.median(
        np.linalg.norm(joints[:, LIMBS, :2], axis=(1, 2)) / np.linalg.norm(flat[:, LIMBS], axis=(1, 2))
    )
    joints[..., :2] = (joints[..., :2] + metres * flat) / 2  # the two estimates err differently
    joints[..., 1] -= metres * (hips[..., 1] - track["camera"][:, 1:])
    before, share = np.divmod(_positions(track, count), 1)
    rows = before.astype(int)
    first, second = joints[rows][:, BODY], joints[np.minimum(rows + 1, len(track) - 1)][:, BODY]
    return (first + share[:, None, None] * (second - first)).astype(np.float32)


def steadied_crop(picture: Picture, sighting: np.ndarray, size: int) -> np.ndarray:
    if picture.is_thumbnail:
        return cv2.resize(picture.pixels, (size, size), interpolation=cv2.INTER_AREA)
    return picture.crop(Region(*sighting["crop"].tolist()), size)
