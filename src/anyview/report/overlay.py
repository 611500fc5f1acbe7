"""A picture by which to check an alignment."""

import cv2
import numpy as np

from anyview.media import read_preview

_MAX_SIDE = 2400


def overlay(warped: np.ndarray, fixed: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """(h, w, 3) uint8: the fixed picture in magenta and the warped one in green, so grey where they agree."""
    green, magenta = (
        cv2.cvtColor(read_preview(p, _MAX_SIDE).pixels, cv2.COLOR_RGB2GRAY) for p in (warped, fixed)
    )
    inside = cv2.resize(covered.view(np.uint8), green.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
    result = np.dstack([magenta // 2] * 3)
    if inside.any():
        # Equal exposure, so that only misplacement shows as colour.
        moved, still = green[inside].astype(np.float32), magenta[inside]
        moved = (moved - moved.mean()) * (still.std() / max(moved.std(), 1)) + still.mean()
        result[inside] = np.column_stack([still, np.clip(moved, 0, 255), still])
    return result
