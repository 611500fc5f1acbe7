"""The graph of links: its centre, and the spanning tree that most links agree with."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import shortest_path

from anyview.registration.mosaicking.link import Link
from anyview.registration.mosaicking.placing.adjustment import Lens, Placed, Sizes, link_errors

_TRIALS = 30
_AGREEMENT_NOISE = 0.4  # added to each link's agreement, in all trials but the first
_MIN_VOTE = 0.2  # a link's vote is this plus its agreement


def central_image(links: Sequence[Link]) -> int:
    """Give the image of a connected graph with the least sum of squared hops to the others."""
    ends = np.array([link.ends for link in links]).T
    count = ends.max() + 1
    hops = shortest_path(sparse.csr_array((np.ones(len(links)), tuple(ends)), (count, count)), directed=False)
    members = np.unique(ends)
    return int(members[(hops[np.ix_(members, members)] ** 2).sum(1).argmin()])


def surest_tree(links: Sequence[Link], noise: np.ndarray | float = 0.0) -> list[int]:
    """Give the links of the spanning forest whose pixels agree best, by Kruskal's algorithm."""
    sureness = np.array([link.agreement + 0.05 * np.log(len(link.points[0])) for link in links]) + noise
    groups = DisjointSet(end for link in links for end in link.ends)
    return [int(index) for index in np.argsort(-sureness, kind="stable") if groups.merge(*links[index].ends)]


def _chained(
    links: Sequence[Link], relative: Sequence[np.ndarray], tree: list[int], centre: int
) -> dict[int, np.ndarray]:
    """Compose the links' `relative` matrices along a tree, into each image's to the central one."""
    steps: dict[int, list[tuple[int, np.ndarray]]] = {}
    for index in tree:
        a, b = links[index].ends
        steps.setdefault(b, []).append((a, relative[index]))
        steps.setdefault(a, []).append((b, np.linalg.inv(relative[index])))
    matrices, waiting = {centre: np.eye(3)}, [centre]
    while waiting:
        here = waiting.pop()
        for there, step in steps[here]:
            if there not in matrices:
                matrices[there] = matrices[here] @ step
                waiting.append(there)
    return matrices


def consensus_layout(
    links: Sequence[Link],
    relative: Sequence[np.ndarray],
    sizes: Sizes,
    lens: Lens,
    centre: int,
    tolerance: float,
) -> Placed:
    """Run RANSAC over the spanning trees of a connected graph, since a false link may look the surest.

    The matrices lead to the central image's pixels. `tolerance` is how far, in pixels, a loop may stay open.
    """
    rng = np.random.default_rng(0)
    votes = _MIN_VOTE + np.array([link.agreement for link in links])
    layouts = []
    for trial in range(_TRIALS):
        tree = surest_tree(links, rng.normal(0, _AGREEMENT_NOISE * (trial > 0), len(links)))
        placed = Placed(_chained(links, relative, tree, centre), lens)
        agrees = link_errors(links, placed, sizes) < tolerance
        if agrees.all():
            return placed
        layouts.append((float(votes @ agrees), placed))
    return max(layouts, key=lambda layout: layout[0])[1]
