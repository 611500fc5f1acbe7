"""Conversions between our pixel frame and those of hloc and COLMAP, which both ignore EXIF orientation.

Our frame is the image as a viewer shows it, with the centre of the top-left pixel at (0, 0). hloc's is the
image as it is stored, with the same origin. COLMAP's is the stored image with that centre at (0.5, 0.5).
"""

import numpy as np

from anyview.viewgraph.store.features import ImageRecord

# The EXIF orientations that reverse the shown image's x axis, reverse its y axis, and then swap the two.
_REVERSES_X = (2, 3, 6, 7)
_REVERSES_Y = (3, 4, 7, 8)
_SWAPS_AXES = (5, 6, 7, 8)


def stored_size(record: ImageRecord) -> tuple[int, int]:
    """Return the width and height of the image as it is stored."""
    return record.size[::-1] if record.exif.orientation in _SWAPS_AXES else record.size


def _reverse_axes(points: np.ndarray, record: ImageRecord) -> np.ndarray:
    is_reversed = record.exif.orientation in _REVERSES_X, record.exif.orientation in _REVERSES_Y
    return np.where(is_reversed, np.subtract(record.size, 1, dtype=points.dtype) - points, points)


def _swap_axes(points: np.ndarray, record: ImageRecord) -> np.ndarray:
    return points[..., ::-1] if record.exif.orientation in _SWAPS_AXES else points


def stored_pixels(shown: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF orientation in an (H, W, ...) image."""
    pixels = shown[:: -1 if orientation in _REVERSES_Y else 1, :: -1 if orientation in _REVERSES_X else 1]
    return np.ascontiguousarray(pixels.swapaxes(0, 1) if orientation in _SWAPS_AXES else pixels)


def to_stored(points: np.ndarray, record: ImageRecord) -> np.ndarray:
    """Convert (..., 2) points from our frame to hloc's."""
    return _swap_axes(_reverse_axes(points, record), record)


def to_colmap(points: np.ndarray, record: ImageRecord) -> np.ndarray:
    """Convert (..., 2) points from our frame to COLMAP's."""
    return np.ascontiguousarray(to_stored(points, record) + np.float32(0.5))


def from_colmap(points: np.ndarray, record: ImageRecord) -> np.ndarray:
    """Convert (..., 2) points from COLMAP's frame to ours."""
    return _reverse_axes(_swap_axes(points, record) - np.float32(0.5), record)


def colmap_from_shown(record: ImageRecord) -> np.ndarray:
    """Return `to_colmap` as a 3x3 affine matrix."""
    origin, unit_x, unit_y = to_colmap(np.array([[0.0, 0], [1, 0], [0, 1]]), record)
    return np.vstack([np.column_stack([unit_x - origin, unit_y - origin, origin]), [0, 0, 1]])


def colmap_keypoints(record: ImageRecord) -> np.ndarray:
    """Read an image's (K, 2) keypoints, in COLMAP's frame."""
    return to_colmap(record.read("keypoints"), record)
