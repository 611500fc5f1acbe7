"""BlazePose (Bazarevsky et al. 2020): a detector of upright people, and 33 joints for one of them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from anyview.action.people.regions import Picture, Region
from anyview.action.people.weights import pose_models
from anyview.errors import require

JOINTS = 33
LIMBS = np.r_[11:17, 23:29]  # shoulders, elbows, wrists, hips, knees and ankles, each left then right
_DETECTOR_SIZE, _POSE_SIZE = 224, 256
_ANCHORS = np.vstack(
    [
        ((np.indices((cells, cells))[::-1].reshape(2, -1).T + 0.5) / cells).repeat(count, 0)
        for cells, count in ((28, 2), (14, 2), (7, 6))
    ]
)
_SAME_FACE = 0.7  # face widths between two detections of one person
_MAX_GAIN = 3.0
_FEWEST_LIMBS = 4


class Pose(NamedTuple):
    pixels: np.ndarray  # (33, 2) in the frame
    joints: np.ndarray  # (33, 3) metres from the hips: x right, y up, z towards the camera
    confidences: np.ndarray  # (33,) that a joint is in view
    presence: float  # that a person is there at all
    sharpness: float  # of the limbs' heat maps, from 0 to 1: furniture can be present, but is seldom sharp
    judged: np.ndarray  # (12,) bool: the limbs in the frame, since those outside it are guesses
    region: Region  # in which to look for them next

    @property
    def box(self) -> np.ndarray:
        """Left, top, right, bottom."""
        margin = 0.05 * self.region.side
        return np.concatenate([self.pixels.min(0) - margin, self.pixels.max(0) + margin])


@contextmanager
def _silenced_errors() -> Iterator[None]:
    """LiteRT announces its delegate on standard error, and has no switch for that."""
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


class PoseNetworks:
    """Not for two threads at once."""

    def __init__(self, threads: int) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._detector, self._pose = (
            Interpreter(model_content=model, num_threads=threads) for model in pose_models()
        )
        with _silenced_errors():
            for network in (self._detector, self._pose):
                network.allocate_tensors()

    def _run(self, is_pose: bool, picture: Picture, region: Region, outputs: list[int]) -> list[np.ndarray]:
        network = self._pose if is_pose else self._detector
        crop = picture.crop(region, _POSE_SIZE if is_pose else _DETECTOR_SIZE)
        gain = min(_MAX_GAIN, 255 / max(1, crop[::4, ::4].max())) / 255  # a dim room is brightened
        values = crop * np.float32(gain) if is_pose else crop * np.float32(2 * gain) - 1
        network.set_tensor(network.get_input_details()[0]["index"], values[None])
        network.invoke()
        details = network.get_output_details()
        return [network.get_tensor(details[output]["index"])[0] for output in outputs]

    def detect(self, picture: Picture, view: Region, least: float) -> list[tuple[Region, float]]:
        """The people who are about upright in this view, and their scores, best first."""
        values, logits = self._run(False, picture, view, [0, 1])
        scores, found = expit(logits[:, 0]), []
        waiting = np.flatnonzero(scores > least)
        places = values.reshape(-1, 6, 2) / _DETECTOR_SIZE
        places[:, [0, 2, 3]] += _ANCHORS[:, None].astype(np.float32)  # the face, the hips, the top
        while len(waiting):
            best = waiting[scores[waiting].argmax()]
            gaps = np.linalg.norm(places[waiting, 0] - places[best, 0], axis=1)
            is_same = gaps <= _SAME_FACE * abs(places[best, 1, 0])
            hips, top = view.in_frame(np.average(places[waiting[is_same], 2:4], 0, scores[waiting[is_same]]))
            found.append((Region.around(hips, top), float(scores[best])))
            waiting = waiting[~is_same]
        return found

    def pose(self, picture: Picture, region: Region) -> Pose:
        values, presence, heat, world = self._run(True, picture, region, [0, 1, 3, 4])
        values, world = values.reshape(-1, 5), world.reshape(-1, 3)[:JOINTS]
        pixels = region.in_frame(values[:, :2] / _POSE_SIZE)
        joints = np.column_stack([world[:, :2] @ region.axes.T, world[:, 2]]) * (1, -1, -1)
        confidences, ahead = expit(values[:JOINTS, 3]), Region.around(*pixels[JOINTS : JOINTS + 2])
        judged = ((pixels[LIMBS] > 0) & (pixels[LIMBS] < (picture.width, picture.height))).all(1)
        judged |= judged.sum() < _FEWEST_LIMBS
        sharpness = float(expit(heat.reshape(-1, heat.shape[2])[:, LIMBS[judged]].max(0)).mean())
        return Pose(pixels[:JOINTS], joints, confidences, float(presence[0]), sharpness, judged, ahead)


@cache
def pose_networks() -> PoseNetworks:
    require("people", "av", "ai_edge_litert", "motpy", "pooch")
    return PoseNetworks(int(np.clip(cv2.getNumThreads(), 1, 4)))
