"""One image's features as a file, which is named by the image's content, the weights and the settings."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from anyview.errors import AnyviewError
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.values import Described, Keypoints
from anyview.matching.network.describer import Describer
from anyview.matching.network.on_onnx import unit_length
from anyview.media.images import Exif, GreyImage
from anyview.output import replacing
from anyview.viewgraph.retrieval import compute_vlad, retrieval_weights
from anyview.viewgraph.settings import WorkerError
from anyview.viewgraph.store.features import Description, ImageRecord, check_weights

_VERSION = 2
_THUMBNAIL_SIDE = 640  # pixels
_THUMBNAIL_QUALITY = 72
_GREY_QUALITY = 95  # its loss is below a camera's noise
_DESCRIPTOR_LEVELS = 127  # either side of zero
_GROUP_LEVELS = 15  # the rounding moves a cosine by about 0.002
_GROUP_AXES = (0, 3, 2, 1)  # to and from the file's order: keypoints, channels, scales and rotations
_KEPT_PER_DESCRIBED = 3  # keypoints; matches grow to those that are not described


def _path(cache: Path, key: str) -> Path:
    return cache / "features" / key[:2] / f"{key}.npz"


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with np.load(path) as arrays:
            yield arrays
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise AnyviewError(f"{path}: cannot be read ({error}); run again, and it is rebuilt") from error


@dataclass(frozen=True)
class FeatureFile:
    """The `StoredFeatures` of a folder store."""

    path: Path
    weights: str
    vlad_weights: str  # the fingerprint of the weights behind its VLAD

    @classmethod
    def open(cls, cache: Path, key: str) -> "FeatureFile":
        """Check the whole file, so that damage is met here, where the file can be made again."""
        path = _path(cache, key)
        with _opened(path) as arrays:
            if arrays.zip.testzip() is not None:
                raise ValueError("a checksum fails")
            if arrays["version"] != _VERSION:
                raise ValueError(f"its format version is {arrays['version']}")
            weights = str(arrays["weights"])
            return cls(path, weights, str(arrays.get("vlad_weights", weights)))

    @property
    def key(self) -> str:
        return self.path.stem

    def record(self, name: str) -> ImageRecord:
        with _opened(self.path) as arrays:
            exif = Exif(**{field: arrays[field].item() for field in Exif._fields if field in arrays})
            return ImageRecord(name, self, len(arrays["keypoints"]), tuple(arrays["size"].tolist()), exif)

    def read(self, array: str) -> np.ndarray:
        with _opened(self.path) as arrays:
            return arrays[array]

    def grey(self) -> GreyImage:
        with _opened(self.path) as arrays:
            grey: Any = cv2.imdecode(arrays["grey"], cv2.IMREAD_GRAYSCALE)
            opaque, size = arrays["opaque"], tuple(arrays["size"].tolist())
        return GreyImage(grey * np.float32(1 / 255), opaque if opaque.size else None, size)

    def load(self, describer: Describer) -> LazyFeatures:
        check_weights(self, describer)
        with _opened(self.path) as arrays:
            keypoints = Keypoints(*(arrays[field] for field in Keypoints._fields))
            descriptors, groups = (
                unit_length(arrays["descriptors"]),
                unit_length(arrays["groups"].transpose(_GROUP_AXES)),
            )
        points, scales = keypoints.points[: len(groups)], keypoints.scales[: len(groups)]
        frames = scales[:, None, None] * np.eye(2, dtype=np.float32)
        described = Described(points, frames, descriptors, groups)
        features = LazyFeatures(self.grey(), describer)
        features.restore(keypoints, described)
        return features


def _jpeg(image: Image.Image, quality: int) -> np.ndarray:
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=quality)
    return np.frombuffer(encoded.getvalue(), np.uint8)


def _quantised(features: np.ndarray, levels: int) -> np.ndarray:
    """Each keypoint's features as int8, up to their length, which is 1."""
    peaks = np.abs(features).max(tuple(range(1, features.ndim)), keepdims=True, initial=1e-9)
    return np.rint(levels * features / peaks).astype(np.int8)


def write_feature_file(cache: Path, key: str, description: Description, max_keypoints: int) -> FeatureFile:
    if not cache.is_dir():
        raise WorkerError(f"{cache}: every worker must see this folder")
    features, exif, preview = description
    described, working_image = features.strongest(max_keypoints), features.image
    grey = Image.fromarray(np.rint(255 * working_image.pixels.clip(0, 1)).astype(np.uint8))
    thumbnail = grey.convert("RGB") if preview is None else Image.fromarray(preview)
    thumbnail.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    file = FeatureFile(_path(cache, key), features.describer.fingerprint, retrieval_weights())
    kept = _KEPT_PER_DESCRIBED * max_keypoints
    arrays: dict[str, Any] = {
        "version": _VERSION,
        "weights": file.weights,
        "size": working_image.size,
        **exif._asdict(),
        **{name: column[:kept] for name, column in features.keypoints._asdict().items()},
        "keypoints": working_image.full_size(described.points),
        "descriptors": _quantised(described.descriptors, _DESCRIPTOR_LEVELS),
        "groups": _quantised(described.groups, _GROUP_LEVELS).transpose(_GROUP_AXES).copy(),
        "grey": _jpeg(grey, _GREY_QUALITY),
        "opaque": np.empty(0, bool) if working_image.opaque is None else working_image.opaque,
        "thumbnail": _jpeg(thumbnail, _THUMBNAIL_QUALITY),
        "vlad": compute_vlad(features, max_keypoints),
        "vlad_weights": file.vlad_weights,
    }
    with replacing(file.path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, array in arrays.items():
            # Deflating descriptors would save a third of the file, and cost half as much as computing them.
            archive.compression = zipfile.ZIP_DEFLATED if name == "opaque" else zipfile.ZIP_STORED
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)
    return file
