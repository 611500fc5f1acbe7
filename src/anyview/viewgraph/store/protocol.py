"""What `build_view_graph` asks of a store."""

from collections.abc import Callable, Mapping
from typing import Protocol

from anyview.viewgraph.store.features import Description, StoredFeatures
from anyview.viewgraph.store.links import PairGeometry

FeaturePacker = Callable[[str, Description, int], StoredFeatures]  # given the key and the most keypoints


class Store(Protocol):
    """Features and links under their keys. What a store holds is not computed again."""

    def find_features(self, key: str, weights: str) -> StoredFeatures | None:
        """None if they are missing or damaged, or if weights with another fingerprint made them."""

    def feature_packer(self) -> FeaturePacker:
        """The function that a worker calls to put features into this store's form."""

    def add_features(self, stored: StoredFeatures) -> None:
        """Take what the packer returned."""

    def match_count(self, key: str) -> int | None:
        """None for a pair that has not been tried."""

    def read_link(self, key: str) -> PairGeometry: ...

    def add_links(self, links: Mapping[str, PairGeometry]) -> None: ...
