"""To and from OpenCV's keypoints. Their pixel frame is ours; their size is twice our scale."""

from collections.abc import Iterable

import cv2
import numpy as np

from anyview.errors import AnyviewError
from anyview.matching.extraction import Features


def to_opencv(features: Features) -> list[cv2.KeyPoint]:
    """Keypoints in the order of `features.descriptors`. They have no angle, which OpenCV writes as -1."""
    rows = zip(features.keypoints.tolist(), features.scales.tolist(), features.scores.tolist(), strict=True)
    return [cv2.KeyPoint(x, y, 2 * scale, -1, score) for (x, y), scale, score in rows]


def from_opencv(keypoints: Iterable[cv2.KeyPoint]) -> tuple[np.ndarray, np.ndarray]:
    """Points (N, 2) and scales (N,), float32, for `describe`."""
    try:
        rows = np.array([(*point.pt, point.size / 2) for point in keypoints], np.float32).reshape(-1, 3)
    except (AttributeError, TypeError) as error:
        raise AnyviewError("keypoints must be a list of cv2.KeyPoint") from error
    return rows[:, :2].copy(), rows[:, 2].copy()
