"""Keypoints and descriptors of one image."""

import os
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anyview.devices import Device, device_name
from anyview.errors import AnyviewError
from anyview.matching.features.feature_files import (
    MAX_BYTES,
    SavedFeatures,
    decode_features,
    encode_features,
)
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.old_pickles import converted_features, register_old_modules
from anyview.matching.network.describer import Describer, ModelSource, get_describer
from anyview.matching.options import DEFAULT_KEYPOINTS, WORKING_PIXELS
from anyview.media.arrays import Tensor, as_array
from anyview.media.images import ImageSource, read_grey
from anyview.notebooks import ShownInNotebooks
from anyview.output import output
from anyview.weights import SHIPPED

_MAX_SCALE = 1e12  # pixels; a larger patch shows the same border, and its area could overflow float32

register_old_modules()


class Features(ShownInNotebooks):
    """What `extract` returns. Pass it to `match` in place of an image, to describe that image only once.

    It keeps a grey copy of the image (8 MB at most), on which `match` refines its matches.

    Attributes:
        keypoints: (N, 2) pixels, strongest first.
        descriptors: (N, D), of unit length.
        scores: (N,) strengths.
        scales: (N,) blob scales in pixels.
        image_size: (width, height).
        weights: A fingerprint of the weights that made the descriptors.

    Examples:
        >>> features = anyview.extract("a.jpg")
        >>> result = anyview.match(features, "b.jpg")
    """

    def __init__(self, features: LazyFeatures, limit: int) -> None:
        self._described = features.strongest(limit)
        self._features, self._limit = features.light(), limit

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the features and their weights as one safetensors file, for `load_features`.

        Args:
            path: The file, which is replaced if it is there.

        Raises:
            AnyviewError: The file cannot be written. An earlier one is then left whole.

        Examples:
            >>> anyview.extract("a.jpg").save("a.features")
        """
        content = encode_features(SavedFeatures(self._features, self._limit, self._exact_descriptors))
        with output(None, [], job="features") as out:
            out.named(Path(path)).write_bytes(content)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds the versioned file, so that it does not depend on the classes behind this one."""
        stored = SavedFeatures(self._features, self._limit, vars(self).get("_exact_descriptors"))
        return _decoded, (encode_features(stored), "pickled features", self._features.describer.device)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only earlier releases pickled a state."""
        Features.__init__(self, converted_features(state), state["_limit"])
        if "_exact_descriptors" in state:
            self._exact_descriptors = state["_exact_descriptors"]
        elif self._features.describer.folded_from:  # the first release described in float32
            self._exact_descriptors = self._described.descriptors

    def __len__(self) -> int:
        return len(self._described.points)

    def __repr__(self) -> str:
        return f"Features({len(self)} keypoints, image_size={self.image_size}, weights={self.weights!r})"

    @property
    def keypoints(self) -> np.ndarray:
        """(N, 2) float32 x, y at full size, the centre of the top-left pixel at (0, 0). Strongest first."""
        return self._features.image.full_size(self._features.keypoints.points[: len(self)])

    @property
    def descriptors(self) -> np.ndarray:
        """(N, D) float32, unit length."""
        return self._exact_descriptors.copy()

    @cached_property
    def _exact_descriptors(self) -> np.ndarray:
        """Matching makes do with 8-bit arithmetic; users get float32, as from `describe`."""
        return self._features.describer.exactly(self._features.image.pixels, *self._described[:2])

    @property
    def scores(self) -> np.ndarray:
        """(N,) float32 strength of each keypoint."""
        return self._features.keypoints.scores[: len(self)].copy()

    @property
    def scales(self) -> np.ndarray:
        """(N,) float32 blob scale (sigma) in pixels."""
        return self._features.keypoints.scales[: len(self)] * self._features.image.mean_enlargement

    @property
    def image_size(self) -> tuple[int, int]:
        """(width, height), as a viewer shows the image."""
        return self._features.image.size

    @property
    def weights(self) -> str:
        """A fingerprint of the weights that made the descriptors."""
        return self._features.describer.fingerprint


def _decoded(content: bytes, name: object, device: Device | None) -> Features:
    stored = decode_features(content, name, device_name(device))
    features = Features(stored.features, stored.max_keypoints)
    if stored.exact_descriptors is not None:
        features._exact_descriptors = stored.exact_descriptors
    return features


def load_features(path: str | os.PathLike[str], *, device: Device | None = None) -> Features:
    """Open what `Features.save` wrote. Nothing is unpickled, and neither the image nor the model is needed.

    Args:
        path: The file.
        device: "cpu", "cuda" or "cuda:N", on which they will be matched. By default a GPU when there is one.

    Returns:
        The features, which match as those that were saved do.

    Raises:
        AnyviewError: The file is missing, damaged, or of another kind.

    Examples:
        >>> anyview.extract("a.jpg").save("a.features")
        >>> result = anyview.match(anyview.load_features("a.features"), "b.jpg")
    """
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise AnyviewError(f"{path}: is past the limit of {MAX_BYTES // 10**9} GB")
        content = Path(path).read_bytes()
    except OSError as error:
        raise AnyviewError(f"{path}: {error.strerror}") from error
    return _decoded(content, path, device)


def open_features(source: ImageSource | Features, describer: Describer) -> LazyFeatures:
    if not isinstance(source, Features):
        return LazyFeatures(read_grey(source, WORKING_PIXELS), describer)
    if source.weights != describer.fingerprint:
        raise AnyviewError(
            f"features made by weights {source.weights} cannot be matched with weights "
            f"{describer.fingerprint}; use one model for both pictures"
        )
    if source._features.describer.device != describer.device:
        return LazyFeatures(source._features.image, describer)
    return source._features.light()  # what one match adds to it must not outlive that match


def extract(
    image: ImageSource,
    *,
    max_keypoints: int = DEFAULT_KEYPOINTS,
    model: ModelSource = SHIPPED,
    device: Device | None = None,
) -> Features:
    """Detect an image's strongest blobs, by the difference of Gaussians, and describe them.

    Args:
        image: A path, PIL image, array or tensor.
        max_keypoints: The most keypoints to keep.
        model: A shipped model's name, a file from `anyview train`, or a module.
        device: "cpu", "cuda" or "cuda:N". By default a GPU when there is one.

    Returns:
        The keypoints and descriptors. A blank image has none.

    Raises:
        AnyviewError: The image cannot be read, or an argument is not valid.

    Examples:
        >>> features = anyview.extract("a.jpg", max_keypoints=1000)
        >>> print(features.keypoints.shape, features.descriptors.shape)
    """
    if not isinstance(max_keypoints, Integral) or max_keypoints < 1:
        raise AnyviewError(f"max_keypoints must be a whole number of at least 1, not {max_keypoints!r}")
    return Features(open_features(image, get_describer(model, device)), int(max_keypoints))


def _numbers(values: ArrayLike | Tensor, name: str) -> np.ndarray:
    try:
        array = as_array(values).astype(float)
    except (TypeError, ValueError) as error:
        raise AnyviewError(f"{name} must be an array of numbers") from error
    if not np.isfinite(array).all():
        raise AnyviewError(f"{name} must be finite")
    return array


def checked_points(points: ArrayLike | Tensor, size: tuple[int, int]) -> np.ndarray:
    xy = _numbers(points, "points")
    if xy.size and (xy.ndim != 2 or xy.shape[1] != 2):
        raise AnyviewError(f"points must be (N, 2), not {xy.shape}")
    xy = xy.reshape(-1, 2)
    outside = ((xy < -1) | (xy > size)).any(1)
    if outside.any():
        raise AnyviewError(
            f"point {xy[outside][0].tolist()} lies outside the {size[0]}x{size[1]} picture; points are (x, y)"
        )
    return xy


def describe(
    image: ImageSource,
    points: ArrayLike | Tensor,
    *,
    scales: ArrayLike | Tensor | None = None,
    model: ModelSource = SHIPPED,
    device: Device | None = None,
) -> np.ndarray:
    """Describe points from any detector. The descriptors bear any rotation.

    Args:
        image: A path, PIL image, array or tensor.
        points: (N, 2) as (x, y), with the centre of the top-left pixel at (0, 0).
        scales: (N,) blob scales (sigma) in pixels: half of an OpenCV keypoint's size. With them the
            descriptors bear any zoom. Without them they pool over a range of scales, and compare only with
            others made without. The dense architectures always pool, and ignore them.
        model: A shipped model's name, a file from `anyview train`, or a module.
        device: "cpu", "cuda" or "cuda:N". By default a GPU when there is one.

    Returns:
        (N, D) float32 descriptors of unit length.

    Raises:
        AnyviewError: The image cannot be read, or a point lies outside it.

    Examples:
        >>> descriptors = anyview.describe("a.jpg", [[120.0, 80.5], [300.2, 210.0]], scales=[2.0, 5.5])
    """
    describer = get_describer(model, device)
    grey, frames = open_features(image, describer).image, None
    xy = checked_points(points, grey.size)
    if scales is not None:
        given = _numbers(scales, "scales")
        if given.shape != (len(xy),) or (given <= 0).any():
            raise AnyviewError(f"scales must be {len(xy)} positive numbers, one for each point")
        working_scales = np.minimum(given, _MAX_SCALE) / grey.mean_enlargement
        frames = (working_scales[:, None, None] * np.eye(2)).astype(np.float32)
    return describer.exactly(grey.pixels, grey.working_size(xy), frames)
