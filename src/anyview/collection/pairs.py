"""Which pairs of photos to try. A pair is two places in the list of photos, the lower first."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from anyview.errors import AnyviewError

Pair = tuple[int, int]
METHODS = ("auto", "all", "retrieval", "sequential")
MOST_FOR_ALL_PAIRS = 50
_STRONG = 50  # matches
_MAX_LINE = 2000
_QUOTES = " \t\"'"


def natural_order(name: str) -> list[str | int]:
    """img2 before img10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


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


def _as_typed(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip(_QUOTES).replace("\\", "/").removeprefix("./")


def read_pair_list(path: Path, names: Sequence[str]) -> list[tuple[str, str]]:
    """Two names a line. Names may hold spaces, so a line is cut wherever that leaves two known names."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise AnyviewError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise AnyviewError(
            f"{path}: neither one of {', '.join(METHODS)} nor a list ({error.strerror})"
        ) from error
    known, pairs = {_as_typed(name): name for name in names}, []
    for number, line in enumerate(text.splitlines(), 1):
        line = line.strip().strip(",;")
        cuts = re.finditer(r"[\s,;]+", line[:_MAX_LINE])
        halves = ((_as_typed(line[: cut.start()]), _as_typed(line[cut.end() :])) for cut in cuts)
        readings = {(known[a], known[b]) for a, b in halves if a in known and b in known}
        if len(readings) == 1:
            pairs.append(readings.pop())
        elif line and not line.startswith("#"):
            problem = "can be read in two ways" if readings else "does not name two photos in the folder"
            raise AnyviewError(f"{path}, line {number}: {line[:200]!r} {problem}")
    if not pairs:
        raise AnyviewError(f"{path}: lists no pairs")
    return pairs
