"""Which pictures overlap, and at which points."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from anyview.matching.attempts import Attempts
from anyview.matching.options import MatchOptions
from anyview.progress import Listener, Meter
from anyview.registration.choice import held_out_errors
from anyview.registration.correspondences import correspondences
from anyview.registration.polish import polish
from anyview.registration.stars import match_stars
from anyview.registration.subject import Subject
from anyview.registration.transforms import apply, fit, misses

_SCREENED = 1536  # keypoints
_PARTNERS, _HINT = 6, 7  # of each picture that are tried, with at least so many consistent matches
_LAST_TRIES = 3  # for a picture that is still outside the largest group
_POINTS = 80  # of a link, in the layout
_FLAT = 0.6  # working pixels; matches that fit so well are replaced by what the pixels say


class Link(NamedTuple):
    ends: tuple[int, int]
    points: tuple[np.ndarray, np.ndarray]
    matrix: np.ndarray  # from the first to the second
    strength: int  # matches


def _promise(one: Subject, other: Subject, options: MatchOptions, seed: int) -> int:
    if stars := match_stars(one.stars, other.stars):
        return _HINT + len(stars[0])
    attempts = Attempts((one.features, other.features), options, seed)
    return len(attempts.consistent(attempts.match(attempts.strongest((_SCREENED, _SCREENED)))))


def _link(subjects: Sequence[Subject], a: int, b: int, options: MatchOptions, seed: int) -> Link | None:
    found = correspondences(subjects[a], subjects[b], options, seed)
    for subject in (subjects[a], subjects[b]):
        subject.lighten()
    if isinstance(found, str) or found.mirrored:
        return None
    source, target = found.source, found.target
    kind, errors = held_out_errors(source, target, False)
    matrix, count = fit(kind, source, target, False), len(source)
    near = np.flatnonzero(misses(matrix, source, target) <= 3 * errors[kind] + 0.5)
    kept = np.random.default_rng(seed).permutation(near)[:_POINTS]
    source, target = source[kept], target[kept]
    if errors[kind] < _FLAT * subjects[b].step and not found.are_stars:
        polished = polish(subjects[a], subjects[b], matrix, "homography", target)
        if np.median(misses(polished, source, target)) < 1.5 * errors[kind] + 0.1:
            target = apply(polished, source)
    return Link((a, b), (source, target), matrix, count)


def find_links(
    subjects: Sequence[Subject], options: MatchOptions, seed: int, listener: Listener | None
) -> list[Link]:
    count = len(subjects)
    promise, meter = np.zeros((count, count)), Meter(listener, "comparing", count * (count - 1) // 2)
    for a, b in combinations(range(count), 2):
        promise[a, b] = promise[b, a] = 1 + _promise(subjects[a], subjects[b], options, seed)
        meter.advance(1)
    ranked = np.argsort(-promise, kind="stable")[:, :-1].tolist()
    pairs = {
        (min(a, b), max(a, b)) for a in range(count) for b in ranked[a][:_PARTNERS] if promise[a, b] > _HINT
    }
    links, sets, meter = [], DisjointSet(range(count)), Meter(listener, "matches", len(pairs))

    def attempt(a: int, b: int) -> None:
        if link := _link(subjects, a, b, options, seed):
            links.append(link)
            sets.merge(a, b)

    for pair in sorted(pairs):
        attempt(*pair)
        meter.advance(1)
    for a in range(count):
        untried = [b for b in ranked[a] if (min(a, b), max(a, b)) not in pairs and not sets.connected(a, b)]
        for b in untried[:_LAST_TRIES]:
            if not sets.connected(a, b) and 2 * sets.subset_size(a) <= count:
                pairs.add((min(a, b), max(a, b)))
                attempt(a, b)
    return links
