"""Pictures by which to check a dense match."""

import cv2
import numpy as np

from anyview.matching.dense.flow import pixel_grid
from anyview.matching.dense.result import DenseResult
from anyview.media.images import ImageSource, read_preview

_MAX_SIDE = 4096


def sampled_flow(result: DenseResult, max_side: int) -> np.ndarray:
    """Return (h, w, 3) values of flow x, flow y and confidence, on a grid of at most this length."""
    full = np.array(result.image_size)
    size = np.maximum(1, np.rint(full * min(1, max_side / full.max()))).astype(int)
    return np.concatenate(list(result.strips((size[0], size[1]))))


def flow_colours(values: np.ndarray) -> np.ndarray:
    """Hue is the direction, saturation the length, and brightness the confidence."""
    confidence = values[..., 2]
    length, degrees = cv2.cartToPolar(values[..., 0], values[..., 1], angleInDegrees=True)
    longest = max(float(np.percentile(length[confidence >= confidence.max() / 2], 98)), 1.0)
    hsv = np.dstack([degrees / 2, 255 * np.minimum(length / longest, 1), 60 + 195 * confidence])
    return cv2.cvtColor(hsv.astype(np.uint8), cv2.COLOR_HSV2RGB)


def flow_pictures(result: DenseResult, image1: ImageSource) -> dict[str, np.ndarray]:
    """In picture 0's frame, (h, w, C) uint8: picture 1 `warped`, the `flow` in colour, the `confidence`."""
    preview, values = read_preview(image1, _MAX_SIDE), sampled_flow(result, _MAX_SIDE)
    to_full_size = np.divide(result.image_size, values.shape[1::-1], dtype=np.float32)
    to_preview = np.divide(preview.pixels.shape[1::-1], preview.size, dtype=np.float32)
    places = ((pixel_grid(values.shape) + 0.5) * to_full_size + values[..., :2]) * to_preview - 0.5
    return {
        "warped": cv2.remap(preview.pixels, places, None, cv2.INTER_CUBIC) * np.uint8(result.verified),
        "flow": flow_colours(values),
        "confidence": np.rint(255 * values[..., 2:]).astype(np.uint8),
    }
