"""To and from OpenCV's keypoints. Their pixel frame is ours; their size is twice our scale."""

from collections.abc import Iterable

import cv2
import numpy as np

from anyview.errors import AnyviewError
from anyview.matching.extraction import Features


def to_opencv(features: Features) -> list[cv2.KeyPoint]:
    """Convert keypoints to OpenCV's.

    Args:
        features: What `extract` returned.

    Returns:
        The keypoints, in the order of `features.descriptors`. They have no angle, which OpenCV writes as -1.

    Examples:
        >>> keypoints = anyview.to_opencv(anyview.extract("a.jpg"))
    """
    rows = zip(features.keypoints.tolist(), features.scales.tolist(), features.scores.tolist(), strict=True)
    return [cv2.KeyPoint(x, y, 2 * scale, -1, score) for (x, y), scale, score in rows]


def from_opencv(keypoints: Iterable[cv2.KeyPoint]) -> tuple[np.ndarray, np.ndarray]:
    """Convert OpenCV's keypoints to what `describe` takes.

    Args:
        keypoints: From any of OpenCV's detectors.

    Returns:
        Points (N, 2) and blob scales (N,), both float32.

    Examples:
        >>> grey = cv2.imread("a.jpg", cv2.IMREAD_GRAYSCALE)
        >>> points, scales = anyview.from_opencv(cv2.SIFT_create(500).detect(grey))
    """
    try:
        rows = np.array([(*point.pt, point.size / 2) for point in keypoints], np.float32).reshape(-1, 3)
    except (AttributeError, TypeError) as error:
        raise AnyviewError("keypoints must be a list of cv2.KeyPoint") from error
    return rows[:, :2].copy(), rows[:, 2].copy()
