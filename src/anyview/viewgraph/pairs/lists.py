"""A user's own list of pairs."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from anyview.errors import AnyviewError
from anyview.media.tables import read_text

_MAX_LINE = 2000  # characters in which a cut is sought
_QUOTES = " \t\"'"


def as_typed(name: str) -> str:
    """A name in the form that is the same however a person or their system wrote it."""
    return unicodedata.normalize("NFC", name).strip(_QUOTES).replace("\\", "/").removeprefix("./")


def read_pair_list(path: Path, names: Sequence[str]) -> list[tuple[str, str]]:
    """Two names a line. Names may hold spaces, so a line is cut wherever that leaves two known names."""
    text = read_text(path)
    known, pairs = {as_typed(name): name for name in names}, []
    for number, line in enumerate(text.splitlines(), 1):
        line = line.strip().strip(",;")
        cuts = re.finditer(r"[\s,;]+", line[:_MAX_LINE])
        halves = ((as_typed(line[: cut.start()]), as_typed(line[cut.end() :])) for cut in cuts)
        readings = {(known[a], known[b]) for a, b in halves if a in known and b in known}
        if len(readings) == 1:
            pairs.append(readings.pop())
        elif line and not line.startswith("#"):
            problem = "can be read in two ways" if readings else "does not name two photos in the folder"
            raise AnyviewError(f"{path}, line {number}: {line[:200]!r} {problem}")
    if not pairs:
        raise AnyviewError(f"{path}: lists no pairs")
    return pairs
