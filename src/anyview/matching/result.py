"""What `match` returns."""

from dataclasses import dataclass, field

import numpy as np

from anyview.matching.geometry.fit import ModelName
from anyview.matching.search import Outcome, Step
from anyview.media import GreyPicture


def _no_points() -> np.ndarray:
    return np.empty((0, 2), np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class MatchResult:
    """Pixels are (x, y) at full size, with the centre of the top-left pixel at (0, 0).

    When not `verified`, there are no points, and the fields from `model` to `zoom` are None.
    """

    verified: bool
    points0: np.ndarray = field(default_factory=_no_points, repr=False)
    """(N, 2) float32, surest first."""
    points1: np.ndarray = field(default_factory=_no_points, repr=False)
    model: ModelName | None = None
    matrix: np.ndarray | None = field(default=None, repr=False)
    """3x3 from image 0 to 1: x1 ~ H x0, or x1' F x0 = 0."""
    rotation: float | None = None
    """Degrees from -180 to 180, anticlockwise on screen, by which image 1 is rotated."""
    zoom: float | None = None
    """How many times larger things are in image 1, in pixels."""
    used: tuple[Step, ...] = ()
    """What was tried, of "keypoints", "subpixel", "more keypoints", "tilts", "affine" and "guided"."""


def full_size_result(outcome: Outcome, picture0: GreyPicture, picture1: GreyPicture) -> MatchResult:
    fit, used = outcome
    if fit is None:
        return MatchResult(verified=False, used=used)
    from_full_size = np.linalg.inv(picture0.to_full_size)
    if fit.model == "homography":
        matrix = picture1.to_full_size @ fit.matrix @ from_full_size
        matrix /= matrix[2, 2]
    else:
        matrix = np.linalg.inv(picture1.to_full_size).T @ fit.matrix @ from_full_size
        matrix /= np.linalg.norm(matrix)
    phasors = np.exp(1j * fit.inliers.rotations.astype(float))
    mean = phasors.mean()  # a median of angles needs a place to cut the circle
    rotation = np.angle(mean * np.exp(1j * np.median(np.angle(phasors * mean.conjugate()))))
    return MatchResult(
        verified=True,
        points0=picture0.full_size(fit.inliers.points0),
        points1=picture1.full_size(fit.inliers.points1),
        model=fit.model,
        matrix=matrix,
        rotation=float(np.degrees(rotation)),
        zoom=float(np.median(fit.inliers.zooms) * picture1.mean_enlargement / picture0.mean_enlargement),
        used=used,
    )
