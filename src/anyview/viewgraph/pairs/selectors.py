"""The ways to choose pairs. A selector may work in rounds, and look at the graph between them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from anyview.viewgraph.graph import Pair, ViewGraph
from anyview.viewgraph.pairs.selection import (
    nearby_pairs,
    ordered,
    pairs_still_needed,
    sequential_pairs,
    similar_pairs,
    transitive_pairs,
)


class PairMatcher(Protocol):
    """What a selector is given. `stage` names the round in progress reports, and None reports nothing."""

    @property
    def graph(self) -> ViewGraph:
        """It has two images or more, and the links found so far."""

    def screen(self, pairs: Collection[Pair], stage: str | None) -> dict[Pair, int]:
        """Count each pair's likely matches, quickly, and leave the graph as it is."""

    def match(self, pairs: Collection[Pair], stage: str | None, *, full_effort: bool = False) -> None:
        """Verify the pairs, and add them to the graph."""


class PairSelector(Protocol):
    def select(self, matcher: PairMatcher) -> None:
        """Hand the matcher every pair that is to be tried."""


def _all_pairs(graph: ViewGraph) -> set[Pair]:
    return sequential_pairs(len(graph.images), len(graph.images))


@dataclass(frozen=True)
class AllPairs:
    """Exhaustive matching: every pair.

    Examples:
        >>> graph = build_view_graph("photos", pairs=AllPairs())
    """

    def select(self, matcher: PairMatcher) -> None:
        matcher.match(_all_pairs(matcher.graph), "matches")


@dataclass(frozen=True)
class Sequential:
    """Each image with those that follow it.

    Attributes:
        neighbours: How many of them.

    Examples:
        >>> graph = build_view_graph("frames", pairs=Sequential(3))
    """

    neighbours: int = 10

    def select(self, matcher: PairMatcher) -> None:
        matcher.match(sequential_pairs(len(matcher.graph.images), self.neighbours), "matches")


@dataclass(frozen=True)
class Retrieval:
    """Each image with those most like it by VLAD, and then with up to as many of its partners' partners.

    Attributes:
        neighbours: Partners for each image, in each of the two rounds.
        uses_gps: Whether images with a GPS fix are also paired with those taken nearest to them.

    Examples:
        >>> graph = build_view_graph("photos", pairs=Retrieval(20))
    """

    neighbours: int = 10
    uses_gps: bool = False

    def select(self, matcher: PairMatcher) -> None:
        graph = matcher.graph
        positions = np.array([(image.exif.longitude, image.exif.latitude) for image in graph.images])
        nearby = nearby_pairs(positions, self.neighbours) if self.uses_gps else set()
        # Even when all have a fix, a few partners are retrieved, since a fix may be wild.
        retrieved = self.neighbours // 3 + 1 if nearby and np.isfinite(positions).all() else self.neighbours
        matcher.match(nearby | similar_pairs(graph, retrieved), "matches")
        matcher.match(transitive_pairs(graph.counts, self.neighbours), "more matches")


@dataclass(frozen=True)
class Listed:
    """The pairs of a list. One that names an image which is not in the graph is passed over.

    Attributes:
        names: Two images' names for each pair.

    Examples:
        >>> graph = build_view_graph("photos", pairs=Listed([("a.jpg", "b.jpg")]))
    """

    names: Sequence[tuple[str, str]]

    def select(self, matcher: PairMatcher) -> None:
        index = {image.name: index for index, image in enumerate(matcher.graph.images)}
        pairs = {ordered(index[a], index[b]) for a, b in self.names if a in index and b in index and a != b}
        matcher.match(pairs, "matches")


@dataclass(frozen=True)
class SequentialWithLoopClosure:
    """For a video: each frame with the next few, and with those like it, however far apart in time."""

    neighbours: int = 10

    def select(self, matcher: PairMatcher) -> None:
        following = sequential_pairs(len(matcher.graph.images), self.neighbours // 2 + 1)
        matcher.match(following | similar_pairs(matcher.graph, 2 * self.neighbours), "matches")


@dataclass(frozen=True)
class Automatic:
    """All pairs of a small set; GPS and retrieval for a larger one."""

    neighbours: int = 10
    skips_redundant_pairs: bool = False  # a model needs no more pairs between well connected images
    first_partners: int = 8  # retrieved for each image of a small set, before any pair is skipped
    small_set_max_images: int = 50

    def select(self, matcher: PairMatcher) -> None:
        graph = matcher.graph
        if len(graph.images) > self.small_set_max_images:
            Retrieval(self.neighbours, uses_gps=True).select(matcher)
        elif self.skips_redundant_pairs:
            likely = similar_pairs(graph, self.first_partners) | sequential_pairs(len(graph.images), 1)
            matcher.match(likely, "matches")
            matcher.match(pairs_still_needed(graph, _all_pairs(graph) - likely), "more matches")
        else:
            AllPairs().select(matcher)


@dataclass(frozen=True)
class Screening:
    """Pre-emptive matching: rank all pairs by a quick match, and verify each image's best partners.

    It suits tiles, which share too little for retrieval. Its time grows with the square of their number.

    Attributes:
        partners: How many of each image's best partners are verified.
        min_score: The quick match's count that they must reach.
        rescue_partners: How many more are tried for an image that is still outside the largest group.

    Examples:
        >>> graph = build_view_graph("tiles", pairs=Screening())
    """

    partners: int = 6
    min_score: int = 7
    rescue_partners: int = 3

    def select(self, matcher: PairMatcher) -> None:
        graph, count = matcher.graph, len(matcher.graph.images)
        scores = np.full((count, count), -1)
        for (a, b), score in matcher.screen(_all_pairs(graph), "comparing").items():
            scores[a, b] = scores[b, a] = score
        ranked = np.argsort(-scores, kind="stable")[:, :-1].tolist()
        best = ((a, b) for a in range(count) for b in ranked[a][: self.partners])
        matcher.match({ordered(a, b) for a, b in best if scores[a, b] >= self.min_score}, "matches")

        groups = DisjointSet(range(count))
        for pair in graph.links():
            groups.merge(*pair)
        for a in range(count):
            untried = [
                b for b in ranked[a] if ordered(a, b) not in graph.counts and not groups.connected(a, b)
            ]
            for b in untried[: self.rescue_partners]:
                if not groups.connected(a, b) and 2 * groups.subset_size(a) <= count:
                    matcher.match([ordered(a, b)], None)
                    if graph.counts[ordered(a, b)]:
                        groups.merge(a, b)
