"""Pictures by which to check a dense match."""

import cv2
import numpy as np

from anyview.matching.dense.flow import pixel_grid
from anyview.matching.dense.result import DenseResult
from anyview.media.images import ImageSource, read_preview

_MAX_SIDE = 4096


def flow_pictures(result: DenseResult, image1: ImageSource) -> dict[str, np.ndarray]:
    """In picture 0's frame, (h, w, C) uint8: picture 1 `warped`, the `flow` in colour, the `confidence`."""
    preview = read_preview(image1, _MAX_SIDE)
    full = np.array(result.image_size)
    size = np.maximum(1, np.rint(full * min(1, _MAX_SIDE / full.max()))).astype(int)
    values = np.concatenate(list(result.strips((size[0], size[1]))))
    flow, trust = values[..., :2], values[..., 2]
    to_preview = np.divide(preview.pixels.shape[1::-1], preview.size, dtype=np.float32)
    places = ((pixel_grid(trust.shape) + 0.5) * (full / size).astype(np.float32) + flow) * to_preview - 0.5
    warped = cv2.remap(preview.pixels, places, None, cv2.INTER_CUBIC) * np.uint8(result.verified)

    # Hue is the direction, saturation the length, and brightness the confidence.
    length, degrees = cv2.cartToPolar(flow[..., 0], flow[..., 1], angleInDegrees=True)
    longest = max(float(np.percentile(length[trust >= trust.max() / 2], 98)), 1.0)
    hsv = np.dstack([degrees / 2, 255 * np.minimum(length / longest, 1), 60 + 195 * trust]).astype(np.uint8)
    return {
        "warped": warped,
        "flow": cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB),
        "confidence": np.rint(255 * trust).astype(np.uint8)[..., None],
    }
