"""Tracks of a jointed figure, as a pose network would give them. The motion encoder never saw this figure."""

import numpy as np
from scipy.spatial.transform import Rotation

from anyview.action.data.figures import _limbs
from anyview.action.people.sightings import SIGHTING
from anyview.action.tracks.files import replayed
from anyview.action.tracks.results import Tracks

CAMERAS = {"front": (0, 5), "side": (90, 5), "behind": (165, 10), "above": (-50, 35)}


def body(action, phase, vigour, hand):
    spine, right_arm, right_leg, left_arm, left_leg = _limbs(action, phase, vigour, hand)
    joints = np.tile(spine[2] + (0, 0, 0.1), (33, 1))
    joints[7:9] = spine[2] + [(0.07, 0, 0), (-0.07, 0, 0)]
    for side, (arm, leg) in enumerate([(left_arm, left_leg), (right_arm, right_leg)]):
        joints[11 + side : 17 : 2], joints[17 + side : 23 : 2] = arm, 1.25 * arm[2] - 0.25 * arm[1]
        joints[23 + side : 29 : 2], joints[29 + side :: 2] = leg, leg[2] + (0, -0.06, 0.1)
    return joints


def sightings(actions, camera="front", actor=0, person=1, start=0.0):
    """Two seconds of each action. "lie" is lying still, "stand" standing still, and "blur" has no pose."""
    rng, frames = np.random.default_rng([actor, list(CAMERAS).index(camera)]), []
    for action in actions:
        take = rng.uniform(0.8, 1.1), rng.choice([-1, 1])
        joints = np.array([body(action, phase, *take) for phase in np.linspace(0, 1, 20)])
        frames += [joints[..., [1, 0, 2]] * (-1, 1, 1) if action == "lie" else joints]
    view = Rotation.from_euler("yx", CAMERAS[camera] + rng.uniform(-8, 8, 2), degrees=True).as_matrix()
    seen = np.concatenate(frames) @ view.T
    seen += rng.normal(0, 0.01, seen.shape) * (1, 1, 3)
    rows = np.zeros(len(seen), SIGHTING)
    rows["start"], rows["end"] = (np.round(start + (np.arange(len(seen)) + n) / 10, 3) for n in (0, 1))
    rows["person"], rows["confidences"] = person, 1
    rows["joints"] = seen - seen[:, 23:25].mean(1, keepdims=True)
    rows["pixels"] = seen[..., :2] * (100, -100) + (200 * person, 300)
    rows["box"] = np.hstack([rows["pixels"].min(1), rows["pixels"].max(1)])
    is_blurred = np.repeat(np.array(actions) == "blur", 20)
    rows["joints"][is_blurred] = rows["pixels"][is_blurred] = np.nan
    return rows


def tracks_of(*people, seconds=0):
    rows = np.concatenate(people)
    return Tracks(replayed(rows[np.argsort(rows["end"], kind="stable")], seconds))


def acting(action, camera="front", actor=0):
    return tracks_of(sightings([action], camera, actor))
