"""The demo's clips: a jointed figure that acts in 3-D, filmed from any side."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from anyview.media.tables import writing_table
from anyview.media.video import write_video
from anyview.progress import Listener, metered

ACTIONS = ("wave", "kick", "squat", "bow", "jump", "clap")
CAMERAS = {"front": (0, 5), "front-left": (35, 10), "side": (90, 5), "behind": (165, 10), "above": (-50, 45)}
_TRAINING_CAMERAS = ("front", "front-left")
TRAINING_LIST = "train.csv"
TEST_LIST = "test.csv"
_TRAINING_ACTORS = range(10)
_TEST_ACTORS = range(10, 16)
_SIZE = 48  # pixels
_FRAMES = 24
_FPS = 12
_SUPERSAMPLING = 4


def _direction(forward: float, outward: float) -> np.ndarray:
    """Straight down, swung forwards and then sideways by these angles. y is up, z is forwards."""
    return np.array([np.sin(outward) * np.cos(forward), -np.cos(outward) * np.cos(forward), np.sin(forward)])


def _limbs(action: str, phase: float, vigour: float, hand: int) -> list[np.ndarray]:
    """The spine, then arms and legs, each as a chain of 3-D joints. `phase` runs from 0 to 1."""
    effort = vigour * np.sin(np.pi * phase) ** 2
    beat = np.sin(6 * np.pi * phase)
    lean = {"bow": 1.3 * effort, "squat": 0.4 * effort}.get(action, 0.0)
    crouch = 1.3 * effort * (action == "squat")
    hips = np.array([0, 0.9 * np.cos(crouch) + 0.45 * effort**2 * (action == "jump"), 0])
    up = -_direction(-lean, 0)
    chains = [np.array([hips, hips + 0.5 * up, hips + 0.72 * up])]
    for side in (-1, 1):
        upper = lower = _direction(0.1, 0.12 * side)
        thigh, shin = _direction(crouch, 0.05 * side), _direction(-crouch, 0.05 * side)
        raised = min(1.0, 2.5 * effort)
        if action == "wave" and side == hand:
            upper, lower = (
                _direction(0.2, side * 2.2 * raised),
                _direction(0.2, side * (2.9 + 0.6 * beat) * raised),
            )
        elif action == "clap":
            upper = _direction(0.7 * raised, 0.2 * side)
            lower = _direction((1.1 + 0.4 * beat) * raised, -1.5 * side * raised)
        elif action == "kick" and side == hand:
            thigh, shin = (
                _direction(1.4 * effort, 0.3 * side * effort),
                _direction(1.4 * effort**2, 0.3 * side * effort),
            )
        chains.append(np.cumsum([chains[0][1] + (0.18 * side, 0, 0), 0.3 * upper, 0.3 * lower], 0))
        chains.append(np.cumsum([hips + np.array([0.1 * side, 0, 0]), 0.45 * thigh, 0.45 * shin], 0))
    return chains


def draw_clip(action: str, camera: str, actor: int) -> np.ndarray:
    """(frames, size, size, 3) uint8. Each camera has its own room, and each actor a build and clothes."""
    person = np.random.default_rng([1, actor])
    room = np.random.default_rng([2, list(CAMERAS).index(camera)])
    take = np.random.default_rng([3, actor, ACTIONS.index(action), list(CAMERAS).index(camera)])
    side = _SIZE * _SUPERSAMPLING
    background = cv2.resize(
        room.integers(110, 220, (5, 5, 3), np.uint8), (side, side), interpolation=cv2.INTER_CUBIC
    )
    shirt, trousers = person.integers(0, 90, (2, 3)).tolist()
    bearing, elevation = np.radians(CAMERAS[camera] + take.uniform(-8, 8, 2))
    rotation = cv2.Rodrigues(np.array([elevation, 0, 0]))[0] @ cv2.Rodrigues(np.array([0, bearing, 0]))[0]
    scale, centre = side * person.uniform(0.32, 0.4), side * take.uniform(0.43, 0.57, 2)
    vigour, hand, delay = take.uniform(0.8, 1.1), int(take.choice([-1, 1])), take.uniform(0, 0.2)
    frames = []
    for time in np.linspace(0, 1.2, _FRAMES):
        frame = background.copy()
        for index, chain in enumerate(_limbs(action, np.clip(time - delay, 0, 1), vigour, hand)):
            pixels = (((chain - (0, 0.95, 0)) @ rotation.T)[:, :2] * (scale, -scale) + centre).astype(
                np.int32
            )
            colour = trousers if index in (2, 4) else shirt
            cv2.polylines(
                frame, [pixels[: 3 if index else 2]], False, colour, round(scale * (0.11 if index else 0.28))
            )
            if not index:
                cv2.circle(frame, pixels[2].tolist(), round(0.12 * scale), (120, 80, 60), -1)
        frames.append(cv2.resize(frame, (_SIZE, _SIZE), interpolation=cv2.INTER_AREA))
    return np.stack(frames)


class _Take(NamedTuple):
    action: str
    camera: str
    actor: int

    @property
    def name(self) -> str:
        return f"clips/{self.action}-{self.camera}-{self.actor}.mp4"


_LISTS = {
    TRAINING_LIST: [_Take(*one) for one in itertools.product(ACTIONS, _TRAINING_CAMERAS, _TRAINING_ACTORS)],
    TEST_LIST: [_Take(*one) for one in itertools.product(ACTIONS, CAMERAS, _TEST_ACTORS)],
}
_TAKES = [take for takes in _LISTS.values() for take in takes]


def demo_files() -> list[str]:
    return [*_LISTS, *(take.name for take in _TAKES)]


def write_demo_set(stage: Callable[[str], Path], progress: Listener | None) -> None:
    """Write the clips, the training list (two cameras) and the test list (other actors, every camera)."""
    for take in metered(_TAKES, progress, "drawing clips"):
        write_video(stage(take.name), draw_clip(*take), _FPS)
    for name, takes in _LISTS.items():
        with writing_table(stage(name)) as write:
            write(["path", "label", "camera", "subject"])
            for take in takes:
                write([take.name, take.action, take.camera, f"actor{take.actor}"])
