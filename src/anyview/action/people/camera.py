"""How the camera moved between frames, and what moved besides."""

from collections.abc import Sequence

import cv2
import numpy as np

from anyview.action.people.networks import Pose

_SIDE = 240
_FEWEST = 6  # corners of the background


class CameraMotion:
    def __init__(self) -> None:
        self._grey: np.ndarray | None = None
        self.zoom = 1.0

    def step(self, pixels: np.ndarray, people: Sequence[Pose]) -> tuple[np.ndarray, np.ndarray]:
        """The background's shift since the last frame, and a small picture of the change that is left."""
        self.zoom = min(1, _SIDE / max(pixels.shape))
        size = [max(1, round(side * self.zoom)) for side in pixels.shape[1::-1]]
        before = self._grey
        self._grey = grey = cv2.resize(
            cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA
        )
        if before is None or before.shape != grey.shape:
            return np.zeros(2), np.zeros_like(grey)
        background, shift = np.ones_like(grey), np.zeros(2)
        for pose in people:
            margin = 6 * np.array([-1, -1, 1, 1])  # a corner's window must not hold the person
            left, top, right, bottom = (self.zoom * pose.box + margin).clip(0, 10**4).astype(int)
            background[top:bottom, left:right] = 0
        corners = cv2.goodFeaturesToTrack(before, 80, 0.002, 4, mask=background)
        if corners is not None and len(corners) >= _FEWEST:
            moved, is_found, _ = cv2.calcOpticalFlowPyrLK(
                before, grey, corners, corners.copy(), winSize=(13, 13)
            )
            moves = (moved - corners)[is_found > 0]
            if len(moves) >= _FEWEST:
                median = np.median(moves, axis=0)
                agree = np.linalg.norm(moves - median, axis=1) < 1
                shift[:] = median if agree.sum() >= _FEWEST else 0
        steadied = cv2.warpAffine(
            before, np.c_[np.eye(2), shift], size, grey.copy(), borderMode=cv2.BORDER_TRANSPARENT
        )
        return shift / self.zoom, cv2.blur(cv2.absdiff(steadied, grey), (3, 3))
