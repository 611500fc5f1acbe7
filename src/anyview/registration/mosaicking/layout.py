"""Where each picture lies: one fit to all the links at once, after the false ones are outvoted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.linalg import expm, polar
from scipy.sparse.csgraph import shortest_path
from scipy.sparse.linalg import spsolve

from anyview.registration.mosaicking.links import Link
from anyview.registration.transforms import GENERATORS, fit, misses

ONE_SPOT = "rotation"
_UNIT = np.eye(9).reshape(9, 3, 3)
_KINDS = {kind: GENERATORS[kind] for kind in ("translation", "rigid", "similarity")}
_KINDS |= {ONE_SPOT: np.array([_UNIT[3] - _UNIT[1], _UNIT[2] - _UNIT[6], _UNIT[5] - _UNIT[7]])}
_KINDS |= {kind: GENERATORS[kind] for kind in ("affine", "homography")}
_TREES, _AGREES = 40, 0.06  # that are tried; and of a picture's side, for a link to agree with one
_MARGIN = 1.25, 0.04  # times the best kind's error, and pixels, within which a simpler kind is taken
_FALSE = 6.0, 0.01  # times the usual miss, and of a picture's side, past which a link is dropped
_FOCALS = np.geomspace(0.3, 8, 40)  # of the longer side


class Layout(NamedTuple):
    """For `ONE_SPOT` the matrices lead to rays, and otherwise to the central picture's pixels."""

    kind: str
    matrices: dict[int, np.ndarray]
    centre: int
    errors: np.ndarray  # each link's median miss


def _largest_group(links: Sequence[Link]) -> list[Link]:
    sets = DisjointSet(end for link in links for end in link.ends)
    for link in links:
        sets.merge(*link.ends)
    largest = max(sets.subsets(), key=len)
    return [link for link in links if link.ends[0] in largest]


def _central(links: Sequence[Link]) -> int:
    ends = np.array([link.ends for link in links]).T
    hops = shortest_path(
        sparse.csr_array((np.ones(len(links)), tuple(ends)), (ends.max() + 1,) * 2), directed=False
    )
    members = np.unique(ends)
    return int(members[(hops[np.ix_(members, members)] ** 2).sum(1).argmin()])


def _chained(
    links: Sequence[Link], steps: Sequence[np.ndarray], order: np.ndarray, centre: int
) -> dict[int, np.ndarray]:
    """Along the tree that takes the links in this order."""
    sets, matrices = DisjointSet(end for link in links for end in link.ends), {centre: np.eye(3)}
    tree = [index for index in order if sets.merge(*links[index].ends)]
    while len(matrices) <= len(tree):
        for index in tree:
            a, b = links[index].ends
            if (a in matrices) != (b in matrices):
                new, matrix = (
                    (a, matrices[b] @ steps[index])
                    if b in matrices
                    else (b, matrices[a] @ np.linalg.inv(steps[index]))
                )
                matrices[new] = matrix / abs(np.linalg.det(matrix)) ** (1 / 3)
    return matrices


def _link_errors(links: Sequence[Link], matrices: Mapping[int, np.ndarray]) -> np.ndarray:
    steps = (np.linalg.solve(matrices[link.ends[1]], matrices[link.ends[0]]) for link in links)
    return np.array([np.median(misses(step, *link.points)) for step, link in zip(steps, links, strict=True)])


def _best_order(links: Sequence[Link], centre: int, side: float) -> tuple[np.ndarray, np.ndarray]:
    """Of the tree that most links agree with, and which those are. A false link may well be the strongest."""
    rng, strengths, tries = np.random.default_rng(0), np.log([link.strength for link in links]), []
    for trial in range(_TREES):
        order = np.argsort(rng.normal(0, 2 * (trial > 0), len(links)) - strengths)
        errors = _link_errors(links, _chained(links, [link.matrix for link in links], order, centre))
        tries.append((((1 - errors / (2 * _AGREES * side)).clip(0) * (10 + strengths)).sum(), order, errors))
    _, order, errors = max(tries, key=lambda one: one[0])
    return order, errors < 3 * _AGREES * side


def _from_unit(size: tuple[int, int], focal: float) -> np.ndarray:
    return np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])


def _adjusted(
    kind: str, links: Sequence[Link], sizes: Sequence[tuple[int, int]], order: np.ndarray, centre: int
) -> Layout:
    """Gauss-Newton on the misses in each link's own pixels, which shrinking the mosaic cannot reduce."""
    sides, generators = np.max(sizes, axis=1), _KINDS[kind]
    first, second = np.array([link.ends for link in links for _ in link.points[0]]).T
    source, target = (np.vstack([link.points[side] for link in links]) for side in (0, 1))
    source = np.c_[source, np.ones(len(source))][..., None]

    def cameras(focal: float) -> np.ndarray:
        return np.array(
            [
                _from_unit(size, focal * (side if kind == ONE_SPOT else sides[centre]))
                for size, side in zip(sizes, sides, strict=True)
            ]
        )

    def steps_at(focal: float) -> list[np.ndarray]:
        K, own = cameras(focal), "homography" if kind == ONE_SPOT else kind
        steps = [link.matrix if own == "homography" else fit(own, *link.points, False) for link in links]
        return [
            np.linalg.solve(K[link.ends[1]], step @ K[link.ends[0]])
            for link, step in zip(links, steps, strict=True)
        ]

    focal = 1.0
    if kind == ONE_SPOT:
        focal = min(_FOCALS, key=lambda one: np.log(np.linalg.cond(np.array(steps_at(one)))).mean())
    steps = [polar(step)[0] if kind == ONE_SPOT else step for step in steps_at(focal)]
    placed, poses = _chained(links, steps, order, centre), np.tile(np.eye(3), (len(sizes), 1, 1))
    poses[list(placed)] = list(placed.values())

    def residuals(poses0: np.ndarray, poses1: np.ndarray, focal: float) -> np.ndarray:
        K = cameras(focal)
        seen = (K @ np.linalg.inv(poses1))[second] @ ((poses0 @ np.linalg.inv(K))[first] @ source)
        return (seen[:, :2, 0] / np.maximum(seen[:, 2], 1e-6) - target).ravel()

    nudges, count, rows = expm(1e-6 * generators), len(generators), np.arange(2 * len(first))
    for iteration in range(12):
        now = residuals(poses, poses, focal)
        slopes = [residuals(poses @ nudge, poses, focal) for nudge in nudges]
        slopes += [residuals(poses, poses @ nudge, focal) for nudge in nudges]
        slopes.append(residuals(poses, poses, focal * (1 + 1e-6)) if kind == ONE_SPOT else now)
        columns = [count * end.repeat(2) + index for end in (first, second) for index in range(count)]
        columns.append(np.full(len(rows), count * len(sizes)))
        off = np.linalg.norm(now.reshape(-1, 2), axis=1).repeat(2)
        trust = 1 / np.hypot(1, off / (3 * np.quantile(off, 0.98 if iteration < 3 else 0.5) + 0.1))
        values = np.ravel((np.array(slopes) - now) * 1e6 * trust) * (np.ravel(columns) // count != centre)
        jacobian = sparse.csr_array((values, (np.tile(rows, len(columns)), np.ravel(columns))))
        normal = jacobian.T @ jacobian
        change = spsolve(
            (normal + sparse.diags_array(1e-9 * normal.diagonal() + 1e-3)).tocsc(),
            -jacobian.T @ (trust * now),
        )
        change = change / max(1, 2 * np.abs(change).max())
        poses, focal = (
            poses @ expm(np.tensordot(change[:-1].reshape(-1, count), generators, 1)),
            focal * np.exp(change[-1]),
        )
        if iteration > 3 and np.abs(change).max() < 1e-6:
            break
    K = cameras(focal)
    outer = np.eye(3) if kind == ONE_SPOT else K[centre]
    matrices = {index: outer @ poses[index] @ np.linalg.inv(K[index]) for index in placed}
    return Layout(kind, matrices, centre, _link_errors(links, matrices))


def lay_out(links: Sequence[Link], sizes: Sequence[tuple[int, int]]) -> tuple[Layout, list[Link]]:
    """The largest group's, by the simplest kind of motion that fits; and the links that were outvoted."""
    group, side = _largest_group(links), float(np.median(np.max(sizes, axis=1)))
    kept = [
        link
        for link, agrees in zip(group, _best_order(group, _central(group), side)[1], strict=True)
        if agrees
    ]
    while True:
        kept = _largest_group(kept)
        centre = _central(kept)
        order = _best_order(kept, centre, side)[0]
        layouts = [_adjusted(kind, kept, sizes, order, centre) for kind in _KINDS]
        costs = [np.quantile(layout.errors, 0.8) for layout in layouts]
        layout = next(
            one
            for one, cost in zip(layouts, costs, strict=True)
            if cost <= _MARGIN[0] * min(costs) + _MARGIN[1]
        )
        if len(kept) == 1 or layout.errors.max() <= max(
            _FALSE[0] * np.median(layout.errors), _FALSE[1] * side
        ):
            return layout, [link for link in group if not any(link is other for other in kept)]
        del kept[int(layout.errors.argmax())]
