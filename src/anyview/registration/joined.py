"""What `stack` and `mosaic` return."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass(frozen=True, eq=False, kw_only=True)
class Joined:
    """Pictures are named by their paths in the folder; pages and video frames by their numbers, from 0."""

    out: Path
    matrices: dict[str, np.ndarray | None] = field(repr=False)
    """Each picture's 3x3 into the result, or None when it is left out."""
    left_out: dict[str, str] = field(repr=False)
    """Why."""
    warnings: list[str] = field(repr=False)
    error: float | None = None
    """The median miss of the matches, in pixels."""
    projection: str = "plane"
    """"sphere" for a mosaic too wide for a plane. Its matrices lead to rays, and it is equirectangular."""
