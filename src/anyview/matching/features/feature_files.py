"""One image's features as a safetensors file: its grey pixels, keypoints, descriptors and the weights.

The weights travel along because matching describes more keypoints, and tilted views, when it needs them.
"""

from typing import NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from anyview.errors import AnyviewError, NewerFormatError
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.values import Described, Keypoints
from anyview.matching.network.describer import Describer
from anyview.matching.network.model_files import Weights
from anyview.media.images import GreyImage, check_size

MAX_BYTES = 2 * 10**9
_VERSION = 1
_WEIGHTS = "weights."


class SavedFeatures(NamedTuple):
    features: LazyFeatures
    max_keypoints: int
    exact_descriptors: np.ndarray | None  # in float32 arithmetic, if they have been computed


def _text(value: str) -> np.ndarray:
    """safetensors gives no metadata from bytes in memory, so the few texts are arrays too."""
    return np.frombuffer(value.encode(), np.uint8)


def encode_features(stored: SavedFeatures) -> bytes:
    features, describer, image = stored.features, stored.features.describer, stored.features.image
    arrays = {
        "version": np.array([_VERSION]),
        "max_keypoints": np.array([stored.max_keypoints]),
        "image_size": np.array(image.size),
        "grey": image.pixels,
        "fingerprint": _text(describer.fingerprint),
        "is_folded": np.array([describer.folded_from is not None]),
    }
    arrays |= {f"network.{key}": _text(text) for key, text in describer.weights.notes.items()}
    arrays |= {_WEIGHTS + name: array for name, array in describer.weights.arrays.items()}
    arrays |= {f"keypoints.{name}": column for name, column in features.keypoints._asdict().items()}
    arrays |= {f"coarse.{name}": column for name, column in features.coarse_keypoints._asdict().items()}
    described = features.strongest(stored.max_keypoints)
    arrays |= {f"described.{name}": column for name, column in described._asdict().items()}
    if image.opaque is not None:
        arrays["opaque"] = image.opaque
    if stored.exact_descriptors is not None:
        arrays["descriptors"] = stored.exact_descriptors
    metadata = {"format": "anyview-features", "version": str(_VERSION)}
    return safetensors.numpy.save({name: np.array(one, order="C") for name, one in arrays.items()}, metadata)


def decode_features(content: bytes, name: object, device: str) -> SavedFeatures:
    """The reverse of `encode_features`. `name` stands for the content in errors."""
    try:
        arrays = safetensors.numpy.load(content)
        if (version := int(arrays["version"][0])) > _VERSION:
            raise NewerFormatError(f"{name}: format version {version} needs a newer anyview")
        return _checked_features(arrays, name, device)
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError) as error:
        raise AnyviewError(f"{name}: not a file from `Features.save`, or damaged") from error


def _section(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): one for name, one in arrays.items() if name.startswith(prefix)}


def _require(array: np.ndarray, *shape: int) -> None:
    """-1 stands for any length."""
    lengths = zip(array.shape, shape, strict=True)
    if any(wanted not in (-1, length) for length, wanted in lengths) or not np.isfinite(array).all():
        raise ValueError(f"expected finite values of shape {shape}")


def _checked_keypoints(arrays: dict[str, np.ndarray]) -> Keypoints:
    keypoints = Keypoints(**{name: arrays[name].astype(np.float32) for name in Keypoints._fields})
    _require(keypoints.points, -1, 2)
    for column in keypoints[1:]:
        _require(column, len(keypoints.points))
    return keypoints


def _checked_features(arrays: dict[str, np.ndarray], name: object, device: str) -> SavedFeatures:
    width, height = map(int, arrays["image_size"])
    check_size(name, width, height)
    image = GreyImage(arrays["grey"].astype(np.float32), arrays.get("opaque"), (width, height))
    _require(image.pixels, -1, -1)
    if image.opaque is not None:
        _require(image.opaque, *image.pixels.shape)
    if not 0 < image.pixels.shape[0] <= height or not 0 < image.pixels.shape[1] <= width:
        raise ValueError("the grey copy is larger than its image")

    describer = _describer(arrays, name, device)
    columns = _section(arrays, "described.")
    count = len(columns["points"])
    shapes = (count, 2), (count, 2, 2), (count, -1), (count, 8, 2, -1)
    for field, shape in zip(Described._fields, shapes, strict=True):
        _require(columns[field], *shape)
    features = LazyFeatures(image, describer)
    features.restore(
        _checked_keypoints(_section(arrays, "keypoints.")),
        Described(**{field: columns[field].astype(np.float32) for field in Described._fields}),
        _checked_keypoints(_section(arrays, "coarse.")),
    )
    if (exact := arrays.get("descriptors")) is not None:
        _require(exact, *columns["descriptors"].shape)
    return SavedFeatures(features, int(arrays["max_keypoints"][0]), exact)


def _describer(arrays: dict[str, np.ndarray], name: object, device: str) -> Describer:
    notes = {key: text.tobytes().decode() for key, text in _section(arrays, "network.").items()}
    weights, fingerprint = (
        Weights(_section(arrays, _WEIGHTS), notes),
        arrays["fingerprint"].tobytes().decode(),
    )
    describer = Describer(weights, device, name, fingerprint if arrays["is_folded"][0] else None)
    if describer.fingerprint != fingerprint:
        raise ValueError("the weights do not have their fingerprint")
    return describer
