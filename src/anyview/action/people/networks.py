"""The networks: an SSD that finds people, and BlazePose (Bazarevsky et al. 2020) for their joints."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from anyview.action.people.regions import FramePyramid, Region, box_iou, box_size
from anyview.action.people.weights import BODY_DETECTOR, LANDMARKS, PERSON_DETECTOR, people_models
from anyview.errors import require
from anyview.forks import ForkSafeLock, is_forked
from anyview.threads import thread_count

JOINTS = 33
LIMBS = np.r_[11:17, 23:29]  # shoulders, elbows, wrists, hips, knees and ankles, each left then right
SHOULDERS = slice(11, 13)
HIPS = slice(23, 25)
_PERSON_DETECTOR_SIZE = 300  # pixels
_BODY_DETECTOR_SIZE = 224
_POSE_SIZE = 256
_PERSON_CLASS = 4
_SSD_GRIDS = (19, 10, 5, 3, 2, 1)
_SSD_SHIFT_SCALE = 10  # by which the SSD's offsets from an anchor are multiplied
_SSD_SIZE_SCALE = 5
_SUPPRESSION_IOU = 0.4  # between two boxes of one person
_BODY_ANCHORS = np.vstack(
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


def _ssd_anchors() -> np.ndarray:
    """The centre, width and height of each of SSD's 1,917 default boxes (Liu et al. 2016), from 0 to 1."""
    scales, anchors = [*np.linspace(0.2, 0.95, len(_SSD_GRIDS)), 1], []
    for cells, scale, next_scale in zip(_SSD_GRIDS, scales, scales[1:], strict=False):
        shapes = [(scale, ratio) for ratio in (1, 2, 1 / 2, 3, 1 / 3)] + [(np.sqrt(scale * next_scale), 1)]
        if cells == _SSD_GRIDS[0]:
            shapes = [(0.1, 1), *shapes[1:3]]
        for y, x in (np.indices((cells, cells)).reshape(2, -1).T + 0.5) / cells:
            anchors += [(x, y, size * np.sqrt(ratio), size / np.sqrt(ratio)) for size, ratio in shapes]
    return np.array(anchors)


_SSD_ANCHORS = _ssd_anchors()


class Detection(NamedTuple):
    box: np.ndarray
    score: float  # people reach 0.4 to 0.7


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


def _brightened(crop: np.ndarray) -> np.ndarray:
    """The crop from 0 to 1, with more gain for someone who stands in a shadow."""
    return crop * np.float32(min(_MAX_GAIN, 255 / max(1, crop[::4, ::4].max())) / 255)


class PeopleNetworks:
    """Threads take turns, since an interpreter holds one input at a time and uses several cores."""

    def __init__(self, threads: int) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._interpreters = {
            name: Interpreter(model_content=model, num_threads=threads)
            for name, model in people_models().items()
        }
        with _turns, _silenced_stderr():
            for network in self._interpreters.values():
                network.allocate_tensors()

    def _run(self, name: str, values: np.ndarray, outputs: list[int]) -> list[np.ndarray]:
        network = self._interpreters[name]
        with _turns:
            network.set_tensor(network.get_input_details()[0]["index"], values[None])
            network.invoke()
            details = network.get_output_details()
            return [network.get_tensor(details[output]["index"])[0] for output in outputs]

    def detect_people(self, image: FramePyramid, view: np.ndarray, min_score: float) -> list[Detection]:
        """The people in the box `view`, best first, by weighted non-maximum suppression."""
        values = 2 * _brightened(image.stretched(view, _PERSON_DETECTOR_SIZE)) - 1
        offsets, logits = self._run(PERSON_DETECTOR, values, [0, 1])
        scores = expit(logits[:, _PERSON_CLASS])
        is_kept = scores > min_score
        offsets, anchors, scores = offsets[is_kept][:, [1, 0, 3, 2]], _SSD_ANCHORS[is_kept], scores[is_kept]
        centres = anchors[:, :2] + offsets[:, :2] / _SSD_SHIFT_SCALE * anchors[:, 2:]
        halves = anchors[:, 2:] * np.exp(offsets[:, 2:] / _SSD_SIZE_SCALE) / 2
        corners = np.stack([centres - halves, centres + halves], 1).clip(0, 1) * box_size(view) + view[:2]
        boxes, found = corners.reshape(-1, 4), []
        while len(scores):
            best = scores.argmax()
            is_same = box_iou(boxes, boxes[best]) > _SUPPRESSION_IOU
            is_same[best] = True
            found.append(Detection(np.average(boxes[is_same], 0, scores[is_same] ** 4), float(scores[best])))
            boxes, scores = boxes[~is_same], scores[~is_same]
        return [one for one in found if box_size(one.box).min() > 1]

    def detect_bodies(self, image: FramePyramid, view: Region, min_score: float) -> list[Region]:
        """The regions of the large people who are about upright in this view, best first.

        BlazePose's own detector misses the small and the faceless, but it tells which way a body lies.
        """
        values = 2 * _brightened(image.crop(view, _BODY_DETECTOR_SIZE)) - 1
        values, logits = self._run(BODY_DETECTOR, values, [0, 1])
        scores, found = expit(logits[:, 0]), []
        remaining = np.flatnonzero(scores > min_score)
        places = values.reshape(-1, 6, 2) / _BODY_DETECTOR_SIZE
        places[:, [0, 2, 3]] += _BODY_ANCHORS[:, None].astype(np.float32)  # the face, the hips, the top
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
        crop = _brightened(image.crop(region, _POSE_SIZE))
        values, presence, heat_maps, world = self._run(LANDMARKS, crop, [0, 1, 3, 4])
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


def people_networks() -> PeopleNetworks:
    return _networks_of(os.getpid())


@cache
def _networks_of(process: int) -> PeopleNetworks:
    """A forked child makes its own. It also keeps its parent's, whose threads it could not wait for."""
    require("people", "av", "ai_edge_litert", "platformdirs")
    return PeopleNetworks(1 if is_forked() else min(thread_count(), _MAX_THREADS))
