"""Small grey copies of images, which a result keeps so that it can show itself."""

from typing import NamedTuple

import cv2
import numpy as np

from anyview.media.images.grey import Preview, read_preview

_MAX_SIDE = 512  # pixels
_JPEG_QUALITY = 80


class Thumbnail(NamedTuple):
    jpeg: bytes  # about 30 kB, so that thousands of results can be kept
    size: tuple[int, int]  # of the whole image

    @classmethod
    def of(cls, grey: np.ndarray, size: tuple[int, int]) -> "Thumbnail":
        """Shrink (h, w) values from 0 to 1, which show an image of this full size."""
        pixels = cv2.convertScaleAbs(np.fmax(grey, 0), alpha=255)
        if (factor := _MAX_SIDE / max(pixels.shape)) < 1:
            width, height = (max(1, round(factor * side)) for side in pixels.shape[::-1])
            pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
        return cls(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes(), size)

    @classmethod
    def of_values(cls, values: np.ndarray, size: tuple[int, int]) -> "Thumbnail":
        """The same for values of any range, whose contrast is stretched."""
        return cls.of(read_preview(values, _MAX_SIDE).pixels[..., 0] / np.float32(255), size)

    def preview(self) -> Preview:
        pixels = cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR)
        return Preview(np.asarray(pixels), self.size)
