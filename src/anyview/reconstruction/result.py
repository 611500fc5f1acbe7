"""What `collect`, `reconstruct`, `locate`, `densify` and `orthophoto` return."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from anyview.notebooks import ShownInNotebooks


@dataclass(frozen=True)
class ControlPoint:
    """One ground control point. Residuals are metres, and None where too little is known to compute them.

    Examples:
        >>> for point in anyview.reconstruct("photos", "run", gcp="gcp_list.txt").control_points:
        ...     print(point.name, point.used, point.left_out_residual)
    """

    name: str
    used: bool
    residual: float | None
    left_out_residual: float | None
    """When the model is adjusted without this point: the honest measure of accuracy."""
    is_check: bool = False
    """Whether its name starts with CHK-, so that it only measures the result."""
    horizontal_residual: float | None = None
    vertical_residual: float | None = None
    """Positive when the model lies above the surveyed height."""
    position: tuple[float, float, float] | None = None
    """Where its marks put it: the easting, northing and height in the model's `crs`."""


@dataclass(frozen=True)
class Accuracy:
    """How well a model lies on the map. Errors are root mean squares in metres, or None if unmeasured.

    Examples:
        >>> accuracy = anyview.reconstruct("photos", "run", gcp="gcp_list.txt").accuracy
        >>> print(accuracy.check_horizontal, accuracy.check_vertical)
    """

    levelled_by: str
    """The evidence that says which way is up, such as "GPS" or "the plane of the ground"."""
    tilt_std_deg: float
    """The standard deviation of that direction."""
    gps_horizontal: float | None = None
    """Of the cameras from their fixes, less each flight's offset. An error that all share is not seen."""
    gps_vertical: float | None = None
    control_horizontal: float | None = None
    """Of the control points that are in the adjustment."""
    control_vertical: float | None = None
    left_out_horizontal: float | None = None
    """Of the same points, each when it is left out."""
    left_out_vertical: float | None = None
    check_horizontal: float | None = None
    """Of the check points."""
    check_vertical: float | None = None

    def errors(self) -> list[tuple[str, float, float | None]]:
        """List what was measured, in words, each with its horizontal and its vertical error."""
        rows = [
            ("Check points", self.check_horizontal, self.check_vertical),
            ("Control points, each when left out", self.left_out_horizontal, self.left_out_vertical),
            ("Control points", self.control_horizontal, self.control_vertical),
            ("Cameras against their GPS", self.gps_horizontal, self.gps_vertical),
        ]
        return [
            (subject, horizontal, vertical)
            for subject, horizontal, vertical in rows
            if horizontal is not None
        ]


@dataclass(frozen=True, kw_only=True)
class Collection(ShownInNotebooks):
    """What `collect` and `reconstruct` found. Photos are named by their POSIX paths in their folder.

    Examples:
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
    accuracy: Accuracy | None = field(default=None, repr=False)
    control_points: tuple[ControlPoint, ...] = field(default=(), repr=False)
    false_links: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """The pairs that matched but contradict the models, and were dropped; the strongest first."""


@dataclass(frozen=True, eq=False)
class Location:
    """A photo's pose in the frame of sparse/0, for the image as a viewer shows it.

    Examples:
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


class FoundLocation(Location):
    """For type checkers: what a `Location` holds once `if location.located` has passed."""

    located: Literal[True]
    rotation: np.ndarray
    centre: np.ndarray


class MissingLocation(Location):
    """For type checkers: what it holds otherwise."""

    located: Literal[False]


@dataclass(frozen=True, kw_only=True)
class DenseCloud(ShownInNotebooks):
    """What `densify` made. If no depth could be confirmed, it has no points, and no file was written.

    Examples:
        >>> cloud = anyview.densify("run")
        >>> print(cloud.ply, cloud.points)
    """

    ply: Path | None
    """The coloured points with their normals, in the frame of sparse/0."""
    laz: Path | None
    """The same on the map; None when the model is not on it."""
    points: int
    photos: int
    """How many have confirmed depths."""
    left_out: dict[str, str] = field(repr=False)
    """Why each other photo of the model has none."""


@dataclass(frozen=True, kw_only=True)
class Orthophoto:
    """What `orthophoto` made. Its two rasters have the same grid.

    Examples:
        >>> result = anyview.orthophoto("run")
        >>> print(result.orthophoto, result.resolution, result.area)
    """

    orthophoto: Path
    dsm: Path
    """The digital surface model, with heights in the unit of the CRS."""
    report: Path
    crs: str
    resolution: float
    """The side of a pixel in metres."""
    size: tuple[int, int]
    """The width and height in pixels."""
    area: float
    """What the orthophoto covers, in square metres."""
    photos: int
    """How many look down steeply enough to be used."""
    is_true_orthophoto: bool
    """False with `fast`, where the photos are draped over the sparse points and buildings lean."""
    accuracy: Accuracy | None = field(repr=False)
    """That of the model; None for one from a release that did not measure it."""
    preview: bytes = field(repr=False)
    """A small copy of the orthophoto, as a PNG file's bytes."""

    def _repr_png_(self) -> bytes:
        return self.preview
