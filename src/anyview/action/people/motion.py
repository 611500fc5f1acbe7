"""How the camera moved between frames, what moved besides, and where a box's content went."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from anyview.action.people.options import CameraMotionOptions, MotionBlobOptions
from anyview.action.people.regions import FramePyramid, Region, box_size

_OUTWARDS = np.array([-1, -1, 1, 1])  # for a box's left, top, right and bottom
_SEARCH_SIZE = 64  # pixels a side, of the crop in which a box's content is sought
_MIN_CORRELATION = 0.4


class FrameMotion(NamedTuple):
    shift: np.ndarray  # (2,) of the background since the last frame, in the frame's pixels
    difference: np.ndarray  # grey levels between the two reduced frames, once that shift is taken out
    scale: float  # reduced pixels to one of the frame


def _slices(box: np.ndarray) -> tuple[slice, slice]:
    left, top, right, bottom = box.clip(0).astype(int)
    return slice(top, bottom + 1), slice(left, right + 1)


class CameraMotion:
    """Estimates the camera's translation as the median Lucas-Kanade flow of the background's corners."""

    def __init__(self, options: CameraMotionOptions) -> None:
        self.options = options
        self._previous: np.ndarray | None = None

    def update(self, pixels: np.ndarray, people: Sequence[np.ndarray]) -> FrameMotion:
        """Take the next RGB frame. `people` are the boxes in the last one, which are no background."""
        scale = min(1, self.options.max_side_px / max(pixels.shape))
        size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
        grey = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
        previous, self._previous = self._previous, grey
        if previous is None or previous.shape != grey.shape:
            return FrameMotion(np.zeros(2), np.zeros_like(grey), scale)
        background = np.ones_like(grey)
        for box in people:
            background[_slices(scale * box + self.options.person_margin_px * _OUTWARDS)] = 0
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


def is_moving(motion: FrameMotion, box: np.ndarray, options: MotionBlobOptions) -> bool:
    """Whether much more of the box has changed than of the whole frame."""
    has_moved = motion.difference > options.min_difference_grey_levels
    inside = has_moved[_slices(motion.scale * box)]
    return inside.size > 0 and inside.mean() > options.min_moving_share + has_moved.mean()


def motion_blobs(
    motion: FrameMotion, known: Sequence[np.ndarray], options: MotionBlobOptions
) -> list[np.ndarray]:
    """The boxes of the largest components of the frame difference that lie outside the known boxes."""
    has_moved = (motion.difference > options.min_difference_grey_levels).astype(np.uint8)
    for box in known:
        has_moved[_slices(motion.scale * (box + options.person_margin * box_size(box).max() * _OUTWARDS))] = 0
    closed = cv2.morphologyEx(has_moved, cv2.MORPH_CLOSE, np.ones((options.closing_px, options.closing_px)))
    blobs = cv2.connectedComponentsWithStats(closed)[2][1:]
    largest = blobs[np.argsort(-blobs[:, cv2.CC_STAT_AREA])[: options.max_blobs]]
    largest = largest[largest[:, cv2.CC_STAT_AREA] >= options.min_area_px]
    centres = largest[:, :2] + largest[:, 2:4] / 2
    halves = np.maximum(largest[:, 2:4], options.min_extent_px) / 2
    return list(np.hstack([centres - halves, centres + halves]) / motion.scale)


def carried_box(box: np.ndarray, source: FramePyramid, target: FramePyramid, shift: np.ndarray) -> np.ndarray:
    """Where the box's content lies in another frame, by NCC. `shift` is the background's, between the two."""
    region = Region.around_box(box)
    region = region._replace(side=1.3 * region.side)
    step = region.side / _SEARCH_SIZE
    margin_x, margin_y = ((_SEARCH_SIZE - (0.8 * box_size(box) / step).clip(4)) / 2).astype(int)
    template = source.crop(region, _SEARCH_SIZE)[margin_y:-margin_y, margin_x:-margin_x]
    window = target.crop(region.shifted(shift), _SEARCH_SIZE)
    _, correlation, _, place = cv2.minMaxLoc(cv2.matchTemplate(window, template, cv2.TM_CCOEFF_NORMED))
    if correlation > _MIN_CORRELATION and np.ptp(template):
        shift = shift + step * np.subtract(place, (margin_x, margin_y))
    return box + np.tile(shift, 2)
