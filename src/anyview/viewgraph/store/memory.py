"""A store that writes nothing, and keeps features at their full precision."""

from collections.abc import Mapping

import numpy as np

from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.network.describer import Describer, get_describer
from anyview.media.images import GreyImage
from anyview.viewgraph.retrieval import compute_vlad
from anyview.viewgraph.store.features import Description, ImageRecord, StoredFeatures, check_weights
from anyview.viewgraph.store.links import PairGeometry
from anyview.viewgraph.store.protocol import FeaturePacker
from anyview.weights import SHIPPED


class _FeaturesInMemory:
    """It holds no describer, which could not be sent to a worker."""

    def __init__(self, key: str, description: Description, max_keypoints: int) -> None:
        features = description.features
        self.key = key
        self.weights = features.describer.fingerprint
        self._device = features.describer.device
        self._described = features.strongest(max_keypoints)
        self._keypoints, self._coarse_keypoints = features.keypoints, features.coarse_keypoints
        self._grey, self._exif = features.image, description.exif

    def record(self, name: str) -> ImageRecord:
        return ImageRecord(name, self, len(self._described.points), self._grey.size, self._exif)

    def read(self, array: str) -> np.ndarray:
        if array == "keypoints":
            return self._grey.full_size(self._described.points)
        if array == "descriptors":
            return self._described.descriptors
        if array == "vlad":  # on demand, since some pair selectors never ask
            shipped = get_describer(SHIPPED, self._device)
            is_shipped = shipped.fingerprint == self.weights
            features = self.load(shipped) if is_shipped else LazyFeatures(self._grey, shipped)
            return compute_vlad(features, len(self._described.points))
        return self._keypoints._asdict()[array]

    def grey(self) -> GreyImage:
        return self._grey

    def load(self, describer: Describer) -> LazyFeatures:
        check_weights(self, describer)
        features = LazyFeatures(self._grey, describer)
        features.restore(self._keypoints, self._described, self._coarse_keypoints)
        return features


class MemoryStore:
    """Keeps features and links for as long as it lives. Pass it again, and only new images cost work.

    It holds each image's grey pixels, up to 8 MB, so a large set wants a `FolderStore`.

    Examples:
        >>> store = MemoryStore()
        >>> graph = build_view_graph(["a.jpg", "b.jpg"], store=store)
        >>> graph = build_view_graph(["a.jpg", "b.jpg", "c.jpg"], store=store)
    """

    def __init__(self) -> None:
        self._features: dict[str, StoredFeatures] = {}
        self._links: dict[str, PairGeometry] = {}

    def find_features(self, key: str, weights: str) -> StoredFeatures | None:
        stored = self._features.get(key)
        return stored if stored is not None and stored.weights == weights else None

    def feature_packer(self) -> FeaturePacker:
        return _FeaturesInMemory

    def add_features(self, stored: StoredFeatures) -> None:
        self._features[stored.key] = stored

    def match_count(self, key: str) -> int | None:
        return self._links[key].match_count if key in self._links else None

    def read_link(self, key: str) -> PairGeometry:
        return self._links[key]

    def add_links(self, links: Mapping[str, PairGeometry]) -> None:
        self._links.update(links)
