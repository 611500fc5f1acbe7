"""The trial's clips: Northwestern-UCLA's motion from fixed cameras, and generated motion from any."""

import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cameras.figures import camera_to_world, draw

# Azimuth and elevation in degrees. Each clip's differ from these by up to _CAMERA_JITTER.
SEEN = {"left": (-30, 5), "front": (0, 20), "right": (30, 5)}
UNSEEN = {"side": (90, 5), "behind": (-140, 15), "above": (-60, 55)}
CAMERAS = SEEN | UNSEEN
_CAMERA_JITTER = 5
_LAST_TRAINING_SUBJECT = 7
_GENERATED_CLIPS = 6000
_MAX_ELEVATION = 65
_NECK, _ANKLES, _LEFT, _RIGHT = 2, [14, 18], [4, 12], [8, 16]
_SHOULDERS, _HIPS = [4, 8], [12, 16]
# Each of Kinect's joints is the mean of these joints of the generated body.
_AS_KINECT = [[11, 12], [11, 12, 11, 12, 3, 4], [3, 4], [1, 2]]
_AS_KINECT += [[joint] for first in (3, 4, 11, 12) for joint in range(first, first + 8, 2)]


class Clips(NamedTuple):
    frames: np.ndarray  # (N, ...) as `draw` gives them
    rotations: np.ndarray  # (N, 3, 3) from camera to world
    labels: np.ndarray  # (N,)
    cameras: np.ndarray  # (N,) names


Shot = tuple[np.ndarray, tuple[float, float], int, str]  # joints, the camera's angles, label, camera's name


def _facing_front(joints: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Level the joints, and turn them so that they face +z on average."""
    left = (joints[:, _LEFT] - joints[:, _RIGHT]).mean((0, 1))
    forwards = np.cross(left, up)
    axes = np.array([np.cross(up, forwards), up, forwards])
    return joints @ (axes / np.linalg.norm(axes, axis=1, keepdims=True)).T


def _recorded(path: Path, *, is_training: bool) -> Iterator[Shot]:
    """The training subjects from the seen cameras, or the other subjects from all."""
    sequences = {key: joints.astype(float) for key, joints in np.load(path).items()}
    actions = sorted({key.split("_")[0] for key in sequences})
    # Each Kinect is tilted in its own way. People stand upright on average.
    ups = {}
    for key, joints in sequences.items():
        ups[key[-3:]] = ups.get(key[-3:], 0) + (joints[:, _NECK] - joints[:, _ANKLES].mean(1)).mean(0)
    for key, joints in sequences.items():
        action, subject, _, kinect = key.split("_")
        if (int(subject[1:]) <= _LAST_TRAINING_SUBJECT) == is_training:
            for name, angles in (SEEN if is_training else CAMERAS).items():
                yield _facing_front(joints, ups[kinect]), angles, actions.index(action), name


def _generated() -> Iterator[Shot]:
    """Unlabelled routines, like those that the motion encoder learns from."""
    sys.path.append(str(Path(__file__).parents[2] / "scripts/motion_encoder"))
    from routines import RATE, perform, random_routine

    rng = np.random.default_rng(0)
    for _ in range(_GENERATED_CLIPS):
        body = perform([random_routine(rng)], round(rng.uniform(2, 4) * RATE), rng)[0]
        joints = np.stack([body[:, members].mean(1) for members in _AS_KINECT], 1)
        # Trackers differ in where they put shoulders and hips, and all of them jitter.
        joints[:, _SHOULDERS] += rng.uniform(0, 0.3) * (joints[:, _HIPS] - joints[:, _SHOULDERS])
        joints[:, _HIPS] += rng.uniform(0, 0.5) * (joints[:, :1] - joints[:, _HIPS])
        for shape in (joints.shape[1:], joints.shape):
            joints += rng.normal(0, rng.uniform(0, 0.03), shape)
        angles = rng.uniform(-180, 180), rng.uniform(0, _MAX_ELEVATION)
        yield _facing_front(joints, np.array([0, 1, 0])), angles, 0, "any"


def _filmed(folder: Path, shots: Callable[[], Iterable[Shot]]) -> Clips:
    """Draw the shots once, and map them from disk afterwards."""
    if not (folder / f"{Clips._fields[-1]}.npy").exists():
        rng, rows = np.random.default_rng(list(folder.name.encode())), []
        for joints, angles, label, camera in shots():
            rotation = camera_to_world(*(angles + rng.uniform(-_CAMERA_JITTER, _CAMERA_JITTER, 2)))
            rows.append((draw(joints, rotation, rng), rotation.astype(np.float32), label, camera))
        folder.mkdir(parents=True, exist_ok=True)
        for name, column in zip(Clips._fields, zip(*rows, strict=True), strict=True):
            np.save(folder / f"{name}.npy", np.array(column))
    return Clips(*(np.load(folder / f"{name}.npy", mmap_mode="r") for name in Clips._fields))


class Sets(NamedTuple):
    training: Clips
    test: Clips
    generated: Clips


def load_sets(skeletons: Path, work: Path) -> Sets:
    return Sets(
        _filmed(work / "training", lambda: _recorded(skeletons, is_training=True)),
        _filmed(work / "test", lambda: _recorded(skeletons, is_training=False)),
        _filmed(work / "generated", _generated),
    )
