"""The rules from which pair selectors are built. Each gives a set of pairs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from anyview.viewgraph.graph import Pair, ViewGraph
from anyview.viewgraph.retrieval import most_similar


@dataclass(frozen=True)
class ConnectivityOptions:
    """When an image counts as well connected, and how hard those that do not are tried."""

    strong_link_min_matches: int = 50
    well_connected_links: int = 3  # so many strong links determine an image's pose well
    max_retries: int = 3  # pairs at full effort, for each weakly connected image and for each group
    retry_min_consistent_matches: int = 6  # chance gives fewer


_OPTIONS = ConnectivityOptions()


def ordered(a: int, b: int) -> Pair:
    return min(a, b), max(a, b)


def _pairs_with_partners(images: Iterable[int], partners: np.ndarray) -> set[Pair]:
    rows = zip(images, partners.tolist(), strict=True)
    return {ordered(image, partner) for image, row in rows for partner in row if image != partner}


def sequential_pairs(count: int, neighbours: int) -> set[Pair]:
    """Each image with the next `neighbours`."""
    return {(a, b) for a in range(count) for b in range(a + 1, min(a + 1 + neighbours, count))}


def similar_pairs(graph: ViewGraph, neighbours: int) -> set[Pair]:
    """Each image with the `neighbours` whose VLADs are nearest to its own."""
    vlads = [image.read("vlad") for image in graph.images]
    return _pairs_with_partners(range(len(vlads)), most_similar(vlads, vlads, neighbours + 1))


def nearby_pairs(positions: np.ndarray, neighbours: int) -> set[Pair]:
    """Each image with those taken nearest to it. `positions` are (N, 2) longitudes and latitudes, or NaN."""
    known = np.flatnonzero(np.isfinite(positions).all(1))
    if len(known) < 2:
        return set()
    east, north = np.radians(positions[known]).T
    globe = np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    nearest = known[KDTree(globe).query(globe, min(neighbours + 1, len(known)))[1]]
    return _pairs_with_partners(known.tolist(), nearest)


def transitive_pairs(counts: Mapping[Pair, int], neighbours: int) -> set[Pair]:
    """Untried pairs that both have a strong link to a third image: at most `neighbours` for each image."""
    partners: dict[int, Counter[int]] = defaultdict(Counter)
    for (a, b), count in sorted(counts.items()):
        if count >= _OPTIONS.strong_link_min_matches:
            partners[a][b] = partners[b][a] = count
    pairs: set[Pair] = set()
    for a, own_partners in partners.items():
        scores: Counter[Pair] = Counter()
        for b, first_count in own_partners.most_common(neighbours):
            for c, second_count in partners[b].most_common(neighbours):
                if c != a and ordered(a, c) not in counts:
                    scores[ordered(a, c)] += min(first_count, second_count)
        pairs.update(pair for pair, _ in scores.most_common(neighbours))
    return pairs


def _group_labels(groups: Sequence[Sequence[int]]) -> dict[int, int]:
    return {image: members[0] for members in groups for image in members}


def _strong_link_counts(counts: Mapping[Pair, int]) -> Counter[int]:
    strong = (pair for pair, count in counts.items() if count >= _OPTIONS.strong_link_min_matches)
    return Counter(image for pair in strong for image in pair)


def pairs_still_needed(graph: ViewGraph, untried: set[Pair]) -> set[Pair]:
    """Those that could join two groups, or connect an image that has few strong links."""
    group, strong = _group_labels(graph.groups()), _strong_link_counts(graph.counts)
    return {
        (a, b)
        for a, b in untried
        if min(strong[a], strong[b]) <= _OPTIONS.well_connected_links or group[a] != group[b]
    }


def pairs_worth_retrying(graph: ViewGraph) -> set[Pair]:
    """The likeliest of the failed pairs that would join two groups, or connect a weakly connected image."""
    group, strong = _group_labels(graph.groups()), _strong_link_counts(graph.counts)
    consistent = {
        pair: graph.link(pair).consistent_count for pair, count in graph.counts.items() if not count
    }
    retries, chosen = Counter[tuple[str, int]](), set()
    for pair in sorted(consistent, key=lambda pair: (-consistent[pair], pair[1] - pair[0], pair)):
        sides = {group.get(image, image) for image in pair}
        needs = [("group", side) for side in sides] if len(sides) == 2 else []
        if consistent[pair] >= _OPTIONS.retry_min_consistent_matches:
            needs += [("image", image) for image in pair if strong[image] < _OPTIONS.well_connected_links]
        if any(retries[need] < _OPTIONS.max_retries for need in needs):
            chosen.add(pair)
            retries.update(needs)
    return chosen
