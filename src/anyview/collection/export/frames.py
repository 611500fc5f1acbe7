"""From our pixels to those of hloc and COLMAP, which both ignore EXIF orientation."""

import numpy as np

from anyview.collection.cache.photos import Entry


def stored_size(entry: Entry) -> tuple[int, int]:
    return entry.size[::-1] if entry.exif.orientation >= 5 else entry.size


def hloc_keypoints(entry: Entry) -> np.ndarray:
    """(N, 2) float32 in the stored picture, the centre of its top-left pixel at (0, 0)."""
    x, y = entry.read("keypoints").T
    orientation, (width, height) = entry.exif.orientation, entry.size
    if orientation in (2, 3, 6, 7):
        x = width - 1 - x
    if orientation in (3, 4, 7, 8):
        y = height - 1 - y
    return np.column_stack([y, x] if orientation >= 5 else [x, y])


def colmap_keypoints(entry: Entry) -> np.ndarray:
    """The same, with that centre at (0.5, 0.5)."""
    return hloc_keypoints(entry) + np.float32(0.5)
