"""One photo's features in the cache: a file named by the photo's content, the weights and the settings."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image
from torch.nn import functional as F

from anyview.errors import AnyviewError
from anyview.matching.features.describer import Describer
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.values import Described, Keypoints
from anyview.media.images import Exif, GreyImage
from anyview.storage import replacing

_VERSION = 2  # 1 held the grey picture unencoded, float16 descriptors, and no position
_THUMBNAIL_SIDE, _THUMBNAIL_QUALITY = 640, 72
_GREY_QUALITY = 95  # its loss is below a camera's noise
_GROUP_LEVELS = 15  # either side of zero; the rounding moves a cosine by about 0.002
_KEPT_PER_DESCRIBED = 3  # keypoints; matches grow to those that are not described


class ImageRecord(NamedTuple):
    """What a run keeps in memory about a photo."""

    name: str  # relative POSIX path
    file: Path
    keypoints: int
    size: tuple[int, int]  # as shown
    exif: Exif

    @property
    def key(self) -> str:
        return self.file.stem

    def read(self, array: str) -> np.ndarray:
        """`keypoints` (full size, as shown), `descriptors` (up to length), `scores`, `scales` (working
        pixels), `vlad` or `thumbnail` (a JPEG file's bytes)."""
        with _opened(self.file) as arrays:
            return arrays[array][: self.keypoints if array in ("scores", "scales") else None]


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    try:
        with np.load(file) as arrays:
            yield arrays
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise AnyviewError(f"{file}: cannot be read ({error}); run again, and it is rebuilt") from error


def _jpeg(picture: Image.Image, quality: int) -> np.ndarray:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=quality)
    return np.frombuffer(encoded.getvalue(), np.uint8)


def _quantised(features: np.ndarray, levels: int) -> np.ndarray:
    """Each keypoint's features as int8, up to their length, which is 1."""
    peaks = np.abs(features).max(tuple(range(1, features.ndim)), keepdims=True, initial=1e-9)
    return np.rint(levels * features / peaks).astype(np.int8)


def save_photo(
    file: Path, photo: LazyFeatures, limit: int, preview: np.ndarray, exif: Exif, vlad: np.ndarray
) -> None:
    """The grey picture is kept too, since matches are verified and tracks refined on it."""
    described, picture = photo.strongest(limit), photo.picture
    thumbnail = Image.fromarray(preview)
    thumbnail.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    grey = Image.fromarray(np.rint(255 * picture.pixels.clip(0, 1)).astype(np.uint8))
    arrays: dict[str, Any] = {
        "version": _VERSION,
        "weights": photo.describer.fingerprint,
        "size": picture.size,
        **exif._asdict(),
        **{name: column[: _KEPT_PER_DESCRIBED * limit] for name, column in photo.keypoints._asdict().items()},
        "keypoints": picture.full_size(described.points.cpu().numpy()),
        "descriptors": _quantised(described.descriptors.cpu().numpy(), 127),
        "groups": _quantised(described.groups.cpu().numpy(), _GROUP_LEVELS),
        "grey": _jpeg(grey, _GREY_QUALITY),
        "opaque": np.empty(0, bool) if picture.opaque is None else picture.opaque,
        "thumbnail": _jpeg(thumbnail, _THUMBNAIL_QUALITY),
        "vlad": vlad.astype(np.float16),
    }
    with (
        replacing(file) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)


def load_entry(name: str, file: Path) -> ImageRecord:
    """Checks the whole file, so that damage is met here, where the file can be made again."""
    with _opened(file) as arrays:
        if arrays.zip.testzip() is not None:
            raise ValueError("a checksum fails")
        exif = Exif(**{field: arrays[field].item() for field in Exif._fields if field in arrays})
        return ImageRecord(name, file, len(arrays["keypoints"]), tuple(arrays["size"].tolist()), exif)


def load_picture(file: Path) -> GreyImage:
    with _opened(file) as arrays:
        grey, opaque, size = arrays["grey"], arrays["opaque"], tuple(arrays["size"].tolist())
        if arrays["version"] > 1:
            grey = cv2.imdecode(grey, cv2.IMREAD_GRAYSCALE)
    return GreyImage(grey * np.float32(1 / 255), opaque if opaque.size else None, size)


def load_photo(file: Path, describer: Describer) -> LazyFeatures:
    with _opened(file) as arrays:
        keypoints = Keypoints(*(arrays[field] for field in Keypoints._fields))
        descriptors, groups = describer.tensor(arrays["descriptors"]), describer.tensor(arrays["groups"])
    points, scales = keypoints.points[: len(groups)], keypoints.scales[: len(groups)]
    groups = F.normalize(groups.flatten(1), dim=1).view_as(groups)
    frames = describer.tensor(scales[:, None, None] * np.eye(2))
    photo = LazyFeatures(load_picture(file), describer)
    photo.restore(keypoints, Described(describer.tensor(points), frames, F.normalize(descriptors), groups))
    return photo
