"""What `collect` and `reconstruct` return."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Collection:
    """Photos are named by their POSIX paths, relative to the folder of photos."""

    folder: Path
    pairs: dict[tuple[str, str], int] = field(repr=False)
    """Every pair that was tried, and its number of matches: 0 when the photos do not overlap."""
    groups: list[list[str]] = field(repr=False)
    """The sets of connected photos, largest first."""
    models: list[list[str]] = field(repr=False)
    """The photos registered in sparse/0, sparse/1 and so on. Empty after `collect`."""
    left_out: dict[str, str] = field(repr=False)
    """Why each photo is in no group or, after `reconstruct`, in no model."""
    warnings: list[str] = field(repr=False)
    """Names that hloc's files cannot hold."""
