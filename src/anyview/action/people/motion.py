"""How the camera moved between frames, and what moved besides."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from anyview.action.people.networks import Pose
from anyview.action.people.options import CameraMotionOptions, MotionBlobOptions
from anyview.action.people.regions import Region

_OUTWARDS = np.array([-1, -1, 1, 1])  # for a box's left, top, right and bottom
_MAX_COORDINATE = 10**4  # pixels; a wild pose must still convert to an index


class FrameMotion(NamedTuple):
    shift: np.ndarray  # (2,) of the background since the last frame, in the frame's pixels
    difference: np.ndarray  # grey levels between the two reduced frames, once that shift is taken out
    scale: float  # reduced pixels to one of the frame


class CameraMotion:
    """Estimates the camera's translation as the median Lucas-Kanade flow of the background's corners."""

    def __init__(self, options: CameraMotionOptions) -> None:
        self.options = options
        self._previous: np.ndarray | None = None

    def update(self, pixels: np.ndarray, people: Sequence[Pose]) -> FrameMotion:
        """Take the next RGB frame. `people` are the poses in the last one, which are no background."""
        scale = min(1, self.options.max_side_px / max(pixels.shape))
        size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
        grey = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
        previous, self._previous = self._previous, grey
        if previous is None or previous.shape != grey.shape:
            return FrameMotion(np.zeros(2), np.zeros_like(grey), scale)
        background = np.ones_like(grey)
        for pose in people:
            box = scale * pose.box + self.options.person_margin_px * _OUTWARDS
            left, top, right, bottom = box.clip(0, _MAX_COORDINATE).astype(int)
            background[top:bottom, left:right] = 0
        shift = self._median_flow(previous, grey, background)
        stabilised = cv2.warpAffine(
            previous, np.c_[np.eye(2), shift], size, grey.copy(), borderMode=cv2.BORDER_TRANSPARENT
        )
        return FrameMotion(shift / scale, cv2.blur(cv2.absdiff(stabilised, grey), (3, 3)), scale)

    def _median_flow(self, previous: np.ndarray, grey: np.ndarray, background: np.ndarray) -> np.ndarray:
        options = self.options
        corners = cv2.goodFeaturesToTrack(
            previous,
            options.max_corners,
            options.min_corner_quality,
            options.min_corner_distance_px,
            mask=background,
        )
        if corners is None or len(corners) < options.min_inliers:
            return np.zeros(2)
        moved, is_found, _ = cv2.calcOpticalFlowPyrLK(
            previous, grey, corners, corners.copy(), winSize=(options.window_px, options.window_px)
        )
        flow = (moved - corners)[is_found > 0]
        if len(flow) < options.min_inliers:
            return np.zeros(2)
        median = np.median(flow, axis=0)
        inliers = np.linalg.norm(flow - median, axis=1) < options.max_inlier_residual_px
        return median.astype(float) if inliers.sum() >= options.min_inliers else np.zeros(2)


def motion_blobs(motion: FrameMotion, known: Sequence[Pose], options: MotionBlobOptions) -> list[Region]:
    """Regions around the largest components of the frame difference that no followed person explains."""
    scale, has_moved = motion.scale, (motion.difference > options.min_difference_grey_levels).astype(np.uint8)
    for pose in known:
        box = pose.box + options.person_margin_sides * pose.region.side * _OUTWARDS
        left, top, right, bottom = (scale * box).clip(0)
        has_moved[int(top) : int(bottom) + 1, int(left) : int(right) + 1] = 0
    closed = cv2.morphologyEx(has_moved, cv2.MORPH_CLOSE, np.ones((options.closing_px, options.closing_px)))
    blobs = cv2.connectedComponentsWithStats(closed)[2][1:]
    largest = blobs[np.argsort(-blobs[:, cv2.CC_STAT_AREA])[: options.max_blobs]]
    return [
        Region(
            (left + width / 2) / scale,
            (top + height / 2) / scale,
            options.region_scale * max(width, height, options.min_extent_px) / scale,
        )
        for left, top, width, height, area in largest.tolist()
        if area >= options.min_area_px
    ]
