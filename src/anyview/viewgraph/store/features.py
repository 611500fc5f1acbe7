"""One image's features, on their way into a store and as the store gives them back."""

from collections.abc import Hashable
from typing import NamedTuple, Protocol

import numpy as np

from anyview.errors import AnyviewError
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.network.describer import Describer
from anyview.media.images import Exif, GreyImage


class Description(NamedTuple):
    """An image that has been read, and whose features are computed when they are asked for."""

    features: LazyFeatures
    exif: Exif = Exif()
    preview: np.ndarray | None = None  # (h, w, 3) uint8


class StoredFeatures(Hashable, Protocol):
    """A handle on one image in a store. It can be sent to workers."""

    @property
    def key(self) -> str: ...

    @property
    def weights(self) -> str:
        """The fingerprint of the weights that made the descriptors."""

    def record(self, name: str) -> "ImageRecord": ...

    def read(self, array: str) -> np.ndarray:
        """See `ImageRecord.read`."""

    def grey(self) -> GreyImage:
        """The image at its working size, on which matches are verified and tracks refined."""

    def load(self, describer: Describer) -> LazyFeatures:
        """The features, ready to match. A describer with other weights is refused."""


class ImageRecord(NamedTuple):
    """One vertex of a view graph."""

    name: str
    stored: StoredFeatures
    keypoints: int  # how many are described
    size: tuple[int, int]  # width and height, as a viewer shows the image
    exif: Exif

    def read(self, array: str) -> np.ndarray:
        """One of `keypoints` (full size, as shown), `descriptors` (up to length), `scores`, `scales` (working
        pixels) and `vlad`. A folder store also has `thumbnail`, a JPEG file's bytes."""
        return self.stored.read(array)[: self.keypoints if array in ("scores", "scales") else None]


def check_weights(stored: StoredFeatures, describer: Describer) -> None:
    if stored.weights != describer.fingerprint:
        raise AnyviewError(
            f"features made by weights {stored.weights} cannot be matched with weights "
            f"{describer.fingerprint}"
        )
