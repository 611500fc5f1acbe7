"""Which pairs of photos to try. A pair is two places in the list of photos, the lower first."""

from collections import Counter, defaultdict
from collections.abc import Mapping

Pair = tuple[int, int]
METHODS = ("auto", "all", "retrieval", "sequential")
MOST_FOR_ALL_PAIRS = 50
_STRONG = 50  # matches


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
