"""One photo's features in the cache: a file named by the photo's content, the weights and the settings."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from torch.nn import functional as F

from anyview.errors import AnyviewError
from anyview.matching.features.describer import Describer
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.values import Described, Keypoints
from anyview.media import GreyPicture
from anyview.media.exif import Exif
from anyview.storage import replacing

_VERSION = 1
_THUMBNAIL_SIDE = 360


class Entry(NamedTuple):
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
        """`keypoints` (full size, as shown), `descriptors`, `scores`, `colours`, `vlad` or `thumbnail`."""
        with _opened(self.file) as arrays:
            return arrays[array][: self.keypoints if array == "scores" else None]


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    try:
        with np.load(file) as arrays:
            yield arrays
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise AnyviewError(f"{file}: cannot be read ({error}); delete it and run again") from error


def save_photo(
    file: Path, photo: LazyFeatures, limit: int, preview: np.ndarray, exif: Exif, vlad: np.ndarray
) -> None:
    """The grey picture is kept too, since matches are verified on it."""
    described, picture = photo.strongest(limit), photo.picture
    keypoints, groups = picture.full_size(described.points.cpu().numpy()), described.groups.cpu().numpy()
    x, y = ((keypoints + 0.5) * preview.shape[1::-1] / picture.size).astype(int).T
    thumbnail, jpeg = Image.fromarray(preview), io.BytesIO()
    thumbnail.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    thumbnail.save(jpeg, "JPEG", quality=65)
    peaks = np.abs(groups).max((1, 2, 3), keepdims=True, initial=1e-9)
    arrays: dict[str, Any] = {
        "version": _VERSION,
        "weights": photo.describer.fingerprint,
        "size": picture.size,
        **exif._asdict(),
        **photo.keypoints._asdict(),
        "keypoints": keypoints,
        "descriptors": described.descriptors.cpu().numpy().astype(np.float16),
        "groups": np.rint(127 * groups / peaks).astype(np.int8),
        "grey": np.rint(255 * picture.pixels.clip(0, 1)).astype(np.uint8),
        "opaque": np.empty(0, bool) if picture.opaque is None else picture.opaque,
        "colours": preview[y, x],
        "thumbnail": np.frombuffer(jpeg.getvalue(), np.uint8),
        "vlad": vlad.astype(np.float16),
    }
    with replacing(file) as stream:
        np.savez(stream, **arrays)


def load_entry(name: str, file: Path) -> Entry:
    with _opened(file) as arrays:
        exif = Exif(*(arrays[field].item() for field in Exif._fields))
        return Entry(name, file, len(arrays["keypoints"]), tuple(arrays["size"].tolist()), exif)


def load_photo(file: Path, describer: Describer) -> LazyFeatures:
    with _opened(file) as arrays:
        opaque = arrays["opaque"]
        grey = arrays["grey"] * np.float32(1 / 255)
        picture = GreyPicture(grey, opaque if opaque.size else None, tuple(arrays["size"].tolist()))
        keypoints = Keypoints(*(arrays[field] for field in Keypoints._fields))
        descriptors, groups = describer.tensor(arrays["descriptors"]), describer.tensor(arrays["groups"])
    points, scales = keypoints.points[: len(groups)], keypoints.scales[: len(groups)]
    groups = F.normalize(groups.flatten(1), dim=1).view_as(groups)
    frames = describer.tensor(scales[:, None, None] * np.eye(2))
    photo = LazyFeatures(picture, describer)
    photo.restore(keypoints, Described(describer.tensor(points), frames, descriptors, groups))
    return photo
