"""From our pixels to those of hloc and COLMAP, which both ignore EXIF orientation."""

import numpy as np

from anyview.viewgraph.store.features import ImageRecord


def stored_size(entry: ImageRecord) -> tuple[int, int]:
    return entry.size[::-1] if entry.exif.orientation >= 5 else entry.size


def _flipped(points: np.ndarray, size: tuple[int, int], orientation: int) -> np.ndarray:
    flips = orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)
    return np.where(flips, np.subtract(size, 1, dtype=points.dtype) - points, points)


def to_stored(points: np.ndarray, entry: ImageRecord) -> np.ndarray:
    """(..., 2) in the stored picture, the centre of its top-left pixel at (0, 0): hloc's frame."""
    points = _flipped(points, entry.size, entry.exif.orientation)
    return points[..., ::-1] if entry.exif.orientation >= 5 else points


def to_colmap(points: np.ndarray, entry: ImageRecord) -> np.ndarray:
    """The same, with that centre at (0.5, 0.5)."""
    return np.ascontiguousarray(to_stored(points, entry) + np.float32(0.5))


def from_colmap(points: np.ndarray, entry: ImageRecord) -> np.ndarray:
    points = points[..., ::-1] if entry.exif.orientation >= 5 else points
    return _flipped(points - np.float32(0.5), entry.size, entry.exif.orientation)


def colmap_from_shown(entry: ImageRecord) -> np.ndarray:
    """`to_colmap` as a 3x3."""
    origin, x, y = to_colmap(np.array([[0.0, 0], [1, 0], [0, 1]]), entry)
    return np.vstack([np.column_stack([x - origin, y - origin, origin]), [0, 0, 1]])


def colmap_keypoints(entry: ImageRecord) -> np.ndarray:
    return to_colmap(entry.read("keypoints"), entry)
