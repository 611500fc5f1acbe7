"""Which pairs of photos to try. A pair is two places in the list of photos, the lower first."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial import KDTree

Pair = tuple[int, int]
METHODS = ("auto", "all", "retrieval", "sequential")
MOST_FOR_ALL_PAIRS = 50
_STRONG = 50  # matches
_WELL_TIED = 3  # strong links that place a photo well
_FIRST_PARTNERS = 8
_TRIES = 3  # at full effort, for each weak photo and each group
_HINT = 6  # consistent matches; chance gives fewer


def sequential_pairs(count: int, neighbours: int) -> set[Pair]:
    return {(a, b) for a in range(count) for b in range(a + 1, min(a + 1 + neighbours, count))}


def second_neighbours(counts: Mapping[Pair, int], neighbours: int) -> set[Pair]:
    """Untried pairs that both match a third photo well: at most `neighbours` for each photo."""
    partners: dict[int, Counter[int]] = defaultdict(Counter)
    for (a, b), count in sorted(counts.items()):
        if count >= _STRONG:
            partners[a][b] = partners[b][a] = count
    pairs: set[Pair] = set()
    for a, near in partners.items():
        promise: Counter[Pair] = Counter()
        for b, first in near.most_common(neighbours):
            for c, second in partners[b].most_common(neighbours):
                if c != a and (pair := (min(a, c), max(a, c))) not in counts:
                    promise[pair] += min(first, second)
        pairs.update(pair for pair, _ in promise.most_common(neighbours))
    return pairs


def nearby_pairs(positions: np.ndarray, neighbours: int) -> set[Pair]:
    """Each photo with those taken nearest to it. `positions` are (N, 2) longitudes and latitudes, or NaN."""
    known = np.flatnonzero(np.isfinite(positions).all(1))
    if len(known) < 2:
        return set()
    east, north = np.radians(positions[known]).T
    globe = np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    nearest = known[KDTree(globe).query(globe, min(neighbours + 1, len(known)))[1]].tolist()
    return {
        (min(a, b), max(a, b)) for a, row in zip(known.tolist(), nearest, strict=True) for b in row if a != b
    }


def most_alike(vlads: np.ndarray) -> set[Pair]:
    """Of a few photos: each with the next, and with those that look most like it."""
    nearest = (np.argsort(-vlads @ own, kind="stable")[: _FIRST_PARTNERS + 1] for own in vlads)
    alike = {(min(a, int(b)), max(a, int(b))) for a, row in enumerate(nearest) for b in row if a != b}
    return alike | sequential_pairs(len(vlads), 1)


def _ties(counts: Mapping[Pair, int], groups: Sequence[Sequence[int]]) -> tuple[dict[int, int], Counter[int]]:
    """Each photo's group, and its number of strong links."""
    group = {photo: members[0] for members in groups for photo in members}
    strong = Counter(photo for pair, count in counts.items() if count >= _STRONG for photo in pair)
    return group, strong


def still_needed(
    untried: set[Pair], counts: Mapping[Pair, int], groups: Sequence[Sequence[int]]
) -> set[Pair]:
    """Those that could join two groups, or tie in a photo that has few strong links."""
    group, strong = _ties(counts, groups)
    return {(a, b) for a, b in untried if min(strong[a], strong[b]) <= _WELL_TIED or group[a] != group[b]}


def worth_more_effort(
    counts: Mapping[Pair, int], hints: Mapping[Pair, int], groups: Sequence[Sequence[int]]
) -> set[Pair]:
    """The likeliest of the failed pairs that would join two groups, or tie in a weak photo.

    `hints` has each failed pair's consistent matches.
    """
    group, strong = _ties(counts, groups)
    tries, chosen = Counter[tuple[str, int]](), set()
    for pair in sorted(hints, key=lambda pair: (-hints[pair], pair[1] - pair[0], pair)):
        sides = {group.get(photo, photo) for photo in pair}
        needs = [("group", side) for side in sides if len(sides) == 2]
        needs += [("photo", photo) for photo in pair if strong[photo] < _WELL_TIED and hints[pair] >= _HINT]
        if any(tries[need] < _TRIES for need in needs):
            chosen.add(pair)
            tries.update(needs)
    return chosen
