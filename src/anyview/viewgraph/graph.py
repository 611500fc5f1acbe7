"""A matched collection: its photos, and the links between them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from anyview.viewgraph.pairs.selection import Pair
from anyview.viewgraph.settings import Settings
from anyview.viewgraph.store.features import ImageRecord
from anyview.viewgraph.store.matches import Link, MatchStore


@dataclass(frozen=True)
class ViewGraph:
    settings: Settings
    store: MatchStore
    entries: list[ImageRecord]
    skipped: dict[str, str]  # name -> why
    counts: dict[Pair, int]  # matches of every pair tried
    keys: dict[Pair, str]  # under which the store holds each

    def link(self, pair: Pair) -> Link:
        return self.store.read(self.keys[pair])

    def links(self) -> Iterator[Pair]:
        return (pair for pair in sorted(self.counts) if self.counts[pair])

    def groups(self, links: Iterable[Pair] | None = None) -> list[list[int]]:
        """The sets of photos that these links connect, largest first. A photo alone is in none."""
        sets = DisjointSet(range(len(self.entries)))
        for pair in self.links() if links is None else links:
            sets.merge(*pair)
        groups = (sorted(group) for group in sets.subsets() if len(group) > 1)
        return sorted(groups, key=lambda group: (-len(group), group))

    def left_out(self) -> dict[str, str]:
        linked = {index for pair in self.links() for index in pair}
        tried = np.bincount(np.array(list(self.counts), int).ravel(), minlength=len(self.entries))
        alone = {
            entry.name: f"overlaps none of the {tried[index]} photos it was tried with"
            if tried[index]
            else "in no pair"
            for index, entry in enumerate(self.entries)
            if index not in linked
        }
        return dict(sorted({**self.skipped, **alone}.items()))
