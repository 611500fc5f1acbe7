"""What `stack` and `mosaic` return."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

MIN_JOINED_IMAGES = 2  # a stack or mosaic that places fewer has found no answer


@dataclass(frozen=True, eq=False, kw_only=True)
class Joined:
    """Where the images of a stack or a mosaic lie in the result.

    Images are named by their paths in the folder. Pages and video frames are named by their numbers, from 0.

    Attributes:
        out: The stack's folder, or the mosaic's file.
        matrices: Each image's 3x3 matrix into the result, or None when it is left out.
        left_out: For each image that is left out, the reason.
        warnings: What the user should know about the result.
        error: The median residual of the matches, in pixels.
        projection: "plane", or "sphere" for a mosaic that is too wide for a plane. That one is
            equirectangular, and its matrices lead to rays.
        illustration: The file by which to check the result, or None if no two images fit together.

    Example:
        >>> joined = anyview.mosaic("tiles", "mosaic.tif")
        >>> print(joined.left_out, joined.matrices["a.tif"])
    """

    out: Path
    matrices: dict[str, np.ndarray | None] = field(repr=False)
    left_out: dict[str, str] = field(repr=False)
    warnings: list[str] = field(repr=False)
    error: float | None = None
    projection: str = "plane"
    illustration: Path | None = field(default=None, repr=False)


def placed_count(joined: Joined) -> int:
    """Count the images that have a place in the result."""
    return len(joined.matrices) - len(joined.left_out)
