"""What `collect`, `reconstruct` and `locate` return."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class ControlPoint:
    """Residuals are metres, and None where there is too little to compute them from."""

    name: str
    used: bool
    residual: float | None
    left_out_residual: float | None
    """When the model is fitted to the other points alone: the honest measure of accuracy."""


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
    """Names that hloc's files cannot hold, and GPS fixes, marks and EXIF that were not believed."""
    points: int = 0
    """This and the rest are of sparse/0."""
    reprojection_error: float | None = None
    """The mean, in full-size pixels."""
    crs: str | None = None
    """Of points.las; None when the model is not on the map."""
    gps_rms: float | None = None
    control_points: tuple[ControlPoint, ...] = field(default=(), repr=False)


@dataclass(frozen=True, eq=False)
class Location:
    """A photo's pose in the frame of sparse/0, for the picture as a viewer shows it."""

    name: str
    located: bool
    rotation: np.ndarray | None = field(default=None, repr=False)
    """3x3, from the world to the camera."""
    centre: np.ndarray | None = None
    inliers: int = 0
