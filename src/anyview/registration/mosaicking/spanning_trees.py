"""The graph of links: its largest component, its centre, and the spanning tree that most links agree with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import shortest_path

from anyview.registration.geometry.transforms import transfer_errors
from anyview.registration.mosaicking.links import Link


@dataclass(frozen=True)
class TreeConsensusOptions:
    """How spanning trees are drawn and scored. Errors are shares of an image's longer side."""

    trials: int = 40
    log_count_sigma: float = 2.0  # of the noise that is added to the logarithm of each link's match count
    base_vote: float = 10.0  # a link's vote is this plus that logarithm
    zero_vote_error_ratio: float = 0.12  # a vote falls linearly with the link's error, to nothing here
    inlier_error_ratio: float = 0.18  # a link that is further from the best tree is false


_OPTIONS = TreeConsensusOptions()


class SpanningTree(NamedTuple):
    """A tree, as the order in which Kruskal's algorithm takes the links."""

    order: np.ndarray
    votes: float
    is_inlier: np.ndarray  # for each link, whether it agrees with the tree


def _singletons(links: Sequence[Link]) -> DisjointSet:
    return DisjointSet(end for link in links for end in link.ends)


def largest_component(links: Sequence[Link]) -> list[Link]:
    """Give the links of the connected component that has the most images."""
    components = _singletons(links)
    for link in links:
        components.merge(*link.ends)
    largest = max(components.subsets(), key=len)
    return [link for link in links if link.ends[0] in largest]


def central_image(links: Sequence[Link]) -> int:
    """Give the image of a connected graph with the least sum of squared hops to the others."""
    ends = np.array([link.ends for link in links]).T
    count = ends.max() + 1
    hops = shortest_path(sparse.csr_array((np.ones(len(links)), tuple(ends)), (count, count)), directed=False)
    members = np.unique(ends)
    return int(members[(hops[np.ix_(members, members)] ** 2).sum(1).argmin()])


def chain_transforms(
    links: Sequence[Link], relative: Sequence[np.ndarray], order: np.ndarray, centre: int
) -> dict[int, np.ndarray]:
    """Compose the links' `relative` matrices along a spanning tree, into each image's to the central one."""
    components = _singletons(links)
    tree = [index for index in order if components.merge(*links[index].ends)]
    matrices = {centre: np.eye(3)}
    while len(matrices) <= len(tree):
        for index in tree:
            a, b = links[index].ends
            if b in matrices and a not in matrices:
                matrices[a] = _with_unit_determinant(matrices[b] @ relative[index])
            elif a in matrices and b not in matrices:
                matrices[b] = _with_unit_determinant(matrices[a] @ np.linalg.inv(relative[index]))
    return matrices


def _with_unit_determinant(matrix: np.ndarray) -> np.ndarray:
    return matrix / abs(np.linalg.det(matrix)) ** (1 / 3)


def link_errors(links: Sequence[Link], matrices: Mapping[int, np.ndarray]) -> np.ndarray:
    """Give each link's median transfer error in pixels, when its images are placed by these matrices."""
    errors = []
    for link in links:
        a, b = link.ends
        errors.append(np.median(transfer_errors(np.linalg.solve(matrices[b], matrices[a]), *link.points)))
    return np.array(errors)


def consensus_tree(links: Sequence[Link], centre: int, side: float) -> SpanningTree:
    """Run RANSAC over spanning trees, since a false link may well have the most matches.

    The first trial is the maximum spanning tree. `side` is an image's longer side, in pixels.
    """
    rng = np.random.default_rng(0)
    log_counts = np.log([link.match_count for link in links])
    relative = [link.matrix for link in links]
    trees = []
    for trial in range(_OPTIONS.trials):
        noise = rng.normal(0, _OPTIONS.log_count_sigma if trial else 0, len(links))
        order = np.argsort(noise - log_counts)
        errors = link_errors(links, chain_transforms(links, relative, order, centre))
        agreement = (1 - errors / (_OPTIONS.zero_vote_error_ratio * side)).clip(0)
        votes = (agreement * (_OPTIONS.base_vote + log_counts)).sum()
        trees.append(SpanningTree(order, votes, errors < _OPTIONS.inlier_error_ratio * side))
    return max(trees, key=lambda tree: tree.votes)
