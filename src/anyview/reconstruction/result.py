"""What `collect`, `reconstruct` and `locate` return."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class ControlPoint:
    """One ground control point. Residuals are metres, and None where too little is known to compute them.

    Example:
        >>> for point in anyview.reconstruct("photos", "run", gcp="gcp_list.txt").control_points:
        ...     print(point.name, point.used, point.left_out_residual)
    """

    name: str
    used: bool
    residual: float | None
    left_out_residual: float | None
    """When the model is fitted to the other points alone: the honest measure of accuracy."""


@dataclass(frozen=True, kw_only=True)
class Collection:
    """What `collect` and `reconstruct` found. Photos are named by their POSIX paths in their folder.

    Example:
        >>> collection = anyview.reconstruct("photos", "run")
        >>> print(len(collection.models[0]), collection.points, collection.left_out)
    """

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
    is_saved: bool = True
    """False when the run found no answer, and so left the folder's earlier result as it was."""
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
    """A photo's pose in the frame of sparse/0, for the image as a viewer shows it.

    Example:
        >>> (location,) = anyview.locate("run", "new.jpg")
        >>> if location.located:
        ...     print(location.centre, location.rotation[2])  # where the camera was, and the way it looked
    """

    name: str
    located: bool
    rotation: np.ndarray | None = field(default=None, repr=False)
    """3x3, from the world to the camera."""
    centre: np.ndarray | None = None
    inliers: int = 0
    """How many of the model's points the pose rests on."""
