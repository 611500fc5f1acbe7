"""Two images of a mosaic that overlap, and the graph that such links make."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

Pair = tuple[int, int]  # two images' indices, the lower first


class Link(NamedTuple):
    ends: Pair
    points: tuple[np.ndarray, np.ndarray]  # (N, 2) matches, as they were measured in each image
    matrix: np.ndarray  # a rough fit, from the first to the second
    agreement: float  # the share of their overlap's textured blocks that match


def groups_of(links: Iterable[Link], members: Iterable[int] = ()) -> DisjointSet:
    """The connected components of the linked images, and of any further `members`."""
    groups = DisjointSet(members)
    for link in links:
        for end in link.ends:
            groups.add(end)
        groups.merge(*link.ends)
    return groups


def components(links: Sequence[Link]) -> list[list[Link]]:
    """The links of each connected component, those with most images first."""
    groups, by_root = groups_of(links), dict[int, list[Link]]()
    for link in links:
        by_root.setdefault(groups[link.ends[0]], []).append(link)
    return sorted(by_root.values(), key=lambda group: -groups.subset_size(group[0].ends[0]))
