"""The pixels of a model's images, as COLMAP's cameras see them: from their files, or else from the cache."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np

from anyview.media.images import masked, read_exif, read_grey, read_pixels, read_preview, upright
from anyview.output import replacing
from anyview.reconstruction.pixel_frames import stored_pixels
from anyview.viewgraph.images import ImageFile
from anyview.viewgraph.settings import WorkerError
from anyview.viewgraph.store.features import ImageRecord

_JPEG_QUALITY = 97  # its loss is below a camera's noise
_CACHED_PHOTOS = 16  # in a worker. A file's name is a hash of its content, so none goes stale.


class Pixels(NamedTuple):
    """An image as it is stored, before its EXIF orientation is applied."""

    rgb: np.ndarray  # (h, w, 3) uint8
    is_valid: np.ndarray  # (h, w) uint8, which is 0 where the image is masked or transparent, and else 255


class Photo(Protocol):
    """A handle on one image's pixels. It can be sent to workers."""

    @property
    def fingerprint(self) -> str: ...

    def read(self, max_side: int) -> Pixels:
        """Read the image, shrunk if its longer side exceeds this."""


def _stored(rgb: np.ndarray, opaque: np.ndarray | None, orientation: int) -> Pixels:
    is_valid = np.full(rgb.shape[:2], 255, np.uint8)
    if opaque is not None:
        is_valid = cv2.resize(opaque * np.uint8(255), rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    return Pixels(stored_pixels(rgb, orientation), stored_pixels(is_valid, orientation))


@dataclass(frozen=True)
class PhotoFile:
    """The user's own file, with its mask."""

    file: ImageFile

    @property
    def fingerprint(self) -> str:
        return self.file.fingerprint()

    def read(self, max_side: int) -> Pixels:
        path, mask = self.file.path, self.file.mask
        if not path.parent.is_dir():
            raise WorkerError(f"{path.parent}: every worker must see this folder")
        pixels, orientation = read_pixels(path), read_exif(path).orientation
        rgb, opaque = read_preview(pixels, max_side).pixels, None
        if mask or pixels.shape[2] in (2, 4):
            grey = read_grey(pixels, rgb.shape[0] * rgb.shape[1])
            opaque = (
                masked(grey, upright(read_pixels(mask), orientation), str(mask)) if mask else grey
            ).opaque
        return _stored(rgb, opaque, orientation)


@dataclass(frozen=True)
class CachedPhoto:
    """What the cache of features holds: the grey image at its working size, coloured by its thumbnail."""

    record: ImageRecord

    @property
    def fingerprint(self) -> str:
        return self.record.stored.key

    def read(self, max_side: int) -> Pixels:
        grey = self.record.stored.grey()
        luma = read_preview(np.rint(255 * grey.pixels).astype(np.uint8), max_side).pixels[..., 0]
        thumbnail: Any = cv2.imdecode(self.record.read("thumbnail"), cv2.IMREAD_COLOR)
        colour = cv2.cvtColor(cv2.resize(thumbnail, luma.shape[::-1]), cv2.COLOR_BGR2YCrCb)
        colour[..., 0] = luma
        return _stored(cv2.cvtColor(colour, cv2.COLOR_YCrCb2RGB), grey.opaque, self.record.exif.orientation)


def write_small_photo(photo: Photo, max_side: int, path: Path) -> None:
    """Keep a shrunk copy in the cache, since every depth map reads several images. This runs on a worker."""
    if not path.parent.is_dir():
        raise WorkerError(f"{path.parent}: every worker must see this folder")
    rgb, is_valid = photo.read(max_side)
    _, jpeg = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    with replacing(path) as partial:
        np.savez(partial, jpeg=jpeg, is_valid=cv2.imencode(".png", is_valid)[1])


@lru_cache(_CACHED_PHOTOS)
def read_small_photo(path: Path) -> Pixels:
    """Read what `write_small_photo` wrote. The arrays are shared, and must not be changed."""
    with np.load(path) as arrays:
        bgr: Any = cv2.imdecode(arrays["jpeg"], cv2.IMREAD_COLOR)
        is_valid: Any = cv2.imdecode(arrays["is_valid"], cv2.IMREAD_GRAYSCALE)
    return Pixels(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), is_valid)
