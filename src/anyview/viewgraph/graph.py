"""A matched set of images."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from anyview.viewgraph.settings import Settings
from anyview.viewgraph.store.features import ImageRecord
from anyview.viewgraph.store.links import PairGeometry
from anyview.viewgraph.store.protocol import Store

Pair = tuple[int, int]  # two indices into the set of images, the lower first


@dataclass(frozen=True, repr=False)
class ViewGraph:
    """What `build_view_graph` returns. Links are read from the store, which must stay open for that.

    Attributes:
        images: The usable images, in the order given. Pairs and groups hold indices into this list.
        skipped: For the name of each other image, why it could not be used.
        counts: The number of matches of every pair that was tried; 0 when its images do not overlap.

    Examples:
        >>> graph = build_view_graph("photos")
        >>> for a, b in graph.links():
        ...     print(graph.images[a].name, graph.images[b].name, graph.link((a, b)).matrix)
    """

    settings: Settings
    store: Store
    images: list[ImageRecord]
    skipped: dict[str, str]
    counts: dict[Pair, int] = field(default_factory=dict)
    link_keys: dict[Pair, str] = field(default_factory=dict)  # under which the store holds each

    def link(self, pair: Pair) -> PairGeometry:
        """The matches and the geometry of a pair that was tried."""
        return self.store.read_link(self.link_keys[pair])

    def links(self) -> Iterator[Pair]:
        """The pairs that overlap, in order."""
        return (pair for pair in sorted(self.counts) if self.counts[pair])

    def groups(self, links: Iterable[Pair] | None = None) -> list[list[int]]:
        """The connected components, by all links or by these, largest first. An image alone is in none."""
        components = DisjointSet(range(len(self.images)))
        for pair in self.links() if links is None else links:
            components.merge(*pair)
        groups = (sorted(group) for group in components.subsets() if len(group) > 1)
        return sorted(groups, key=lambda group: (-len(group), group))

    def left_out(self) -> dict[str, str]:
        """For the name of each image that is in no group, the reason."""
        linked = {index for pair in self.links() for index in pair}
        tries = np.bincount(np.array(list(self.counts), int).ravel(), minlength=len(self.images))
        alone = {
            image.name: f"overlaps none of the {count} photos it was tried with" if count else "in no pair"
            for index, (image, count) in enumerate(zip(self.images, tries, strict=True))
            if index not in linked
        }
        return dict(sorted({**self.skipped, **alone}.items()))
