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

from anyview.action.people.regions import FramePyramid, Region
from anyview.action.people.weights import pose_models
from anyview.errors import require
from anyview.forks import ForkSafeLock, is_forked

JOINTS = 33
LIMBS = np.r_[11:17, 23:29]  # shoulders, elbows, wrists, hips, knees and ankles, each left then right
SHOULDERS = slice(11, 13)
HIPS = slice(23, 25)
_DETECTOR_SIZE = 224  # pixels
_POSE_SIZE = 256
_ANCHORS = np.vstack(
    [
        ((np.indices((cells, cells))[::-1].reshape(2, -1).T + 0.5) / cells).repeat(count, 0)
        for cells, count in ((28, 2), (14, 2), (7, 6))
    ]
)
_SUPPRESSION_RADIUS = 0.7  # face widths between two detections of one person
_MAX_GAIN = 3.0  # by which a dim crop is brightened
_MIN_LIMBS_IN_FRAME = 4  # with fewer, all limbs count
_BOX_MARGIN = 0.05  # of the region's side
_MAX_THREADS = 4
_turns = ForkSafeLock()


class Pose(NamedTuple):
    pixels: np.ndarray  # (33, 2) in the frame
    joints: np.ndarray  # (33, 3) metres from the hips: x right, y up, z towards the camera
    confidences: np.ndarray  # (33,) that a joint is in view
    presence: float  # that a person is there at all
    sharpness: float  # of the limbs' heat maps, from 0 to 1: furniture can be present, but is seldom sharp
    limbs_in_frame: np.ndarray  # (12,) bool; those outside it are guesses
    region: Region  # in which to look for them next

    @property
    def box(self) -> np.ndarray:
        """The left, top, right and bottom, in the frame's pixels."""
        margin = _BOX_MARGIN * self.region.side
        return np.concatenate([self.pixels.min(0) - margin, self.pixels.max(0) + margin])


@contextmanager
def _silenced_stderr() -> Iterator[None]:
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
    """Threads take turns, since an interpreter holds one input at a time and uses several cores."""

    def __init__(self, threads: int) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._detector, self._pose = (
            Interpreter(model_content=model, num_threads=threads) for model in pose_models()
        )
        with _turns, _silenced_stderr():
            for network in (self._detector, self._pose):
                network.allocate_tensors()

    def _run(
        self, is_pose: bool, image: FramePyramid, region: Region, outputs: list[int]
    ) -> list[np.ndarray]:
        network = self._pose if is_pose else self._detector
        crop = image.crop(region, _POSE_SIZE if is_pose else _DETECTOR_SIZE)
        gain = min(_MAX_GAIN, 255 / max(1, crop[::4, ::4].max())) / 255
        values = crop * np.float32(gain) if is_pose else crop * np.float32(2 * gain) - 1
        with _turns:
            network.set_tensor(network.get_input_details()[0]["index"], values[None])
            network.invoke()
            details = network.get_output_details()
            return [network.get_tensor(details[output]["index"])[0] for output in outputs]

    def detect(self, image: FramePyramid, view: Region, min_score: float) -> list[Region]:
        """The people who are about upright in this view, best first, by weighted non-maximum suppression."""
        values, logits = self._run(False, image, view, [0, 1])
        scores, found = expit(logits[:, 0]), []
        remaining = np.flatnonzero(scores > min_score)
        places = values.reshape(-1, 6, 2) / _DETECTOR_SIZE
        places[:, [0, 2, 3]] += _ANCHORS[:, None].astype(np.float32)  # the face, the hips, the top
        while len(remaining):
            best = remaining[scores[remaining].argmax()]
            distances = np.linalg.norm(places[remaining, 0] - places[best, 0], axis=1)
            is_same = distances <= _SUPPRESSION_RADIUS * abs(places[best, 1, 0])
            hips, top = view.in_frame(
                np.average(places[remaining[is_same], 2:4], 0, scores[remaining[is_same]])
            )
            found.append(Region.around(hips, top))
            remaining = remaining[~is_same]
        return found

    def pose(self, image: FramePyramid, region: Region) -> Pose:
        """The landmark network's estimate for the one person whom it assumes to fill the region."""
        values, presence, heat_maps, world = self._run(True, image, region, [0, 1, 3, 4])
        values, world = values.reshape(-1, 5), world.reshape(-1, 3)[:JOINTS]
        pixels = region.in_frame(values[:, :2] / _POSE_SIZE)
        joints = np.column_stack([world[:, :2] @ region.axes.T, world[:, 2]]) * (1, -1, -1)
        confidences, next_region = expit(values[:JOINTS, 3]), Region.around(*pixels[JOINTS : JOINTS + 2])
        in_frame = image.contains(pixels[LIMBS])
        in_frame |= in_frame.sum() < _MIN_LIMBS_IN_FRAME
        sharpness = float(expit(heat_maps.reshape(-1, heat_maps.shape[2])[:, LIMBS[in_frame]].max(0)).mean())
        return Pose(
            pixels[:JOINTS], joints, confidences, float(presence[0]), sharpness, in_frame, next_region
        )


def pose_networks() -> PoseNetworks:
    return _networks_of(os.getpid())


@cache
def _networks_of(process: int) -> PoseNetworks:
    """A forked child makes its own. It also keeps its parent's, whose threads it could not wait for."""
    require("people", "av", "ai_edge_litert", "motpy", "platformdirs")
    return PoseNetworks(1 if is_forked() else int(np.clip(cv2.getNumThreads(), 1, _MAX_THREADS)))
