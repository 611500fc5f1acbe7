"""What `match` returns."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from anyview.errors import AnyviewError
from anyview.matching.attempts import Step
from anyview.matching.decision import Outcome
from anyview.matching.geometry.fit import ModelName
from anyview.matching.geometry.pose import relative_pose
from anyview.media.images import GreyImage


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
    """Degrees from -180 to 180, anticlockwise on screen, by which image 1 is rotated, after any mirroring."""
    zoom: float | None = None
    """How many times larger things are in image 1, in pixels."""
    used: tuple[Step, ...] = ()
    """What was tried, of "keypoints", "subpixel", "more keypoints", "tilts", "affine" and "guided"."""
    confidence: float = float("nan")
    """From 0 to 1: the probability that the best fit found is true. `verified` needs 0.9."""
    reason: str | None = None
    """Why the pair is not verified, in plain words."""
    mirrored: bool = False
    """Whether image 1 is a mirror image. The points and the matrix are of the images as they were given."""

    def pose(self, K0: ArrayLike, K1: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """R (3, 3) and t (3,) with X1 = R X0 + t and |t| = 1, given each picture's 3x3 camera matrix.

        Raises `AnyviewError` when there is none: the pair is not verified, is mirrored, or has no baseline.
        """
        if not self.verified or self.mirrored:
            raise AnyviewError(f"there is no pose: {self.reason or 'one picture is a mirror image'}")
        return relative_pose(self.points0, self.points1, K0, K1)


def full_size_result(outcome: Outcome, picture0: GreyImage, picture1: GreyImage) -> MatchResult:
    fit, mirrored, confidence, reason, used, *_ = outcome
    if fit is None:
        return MatchResult(verified=False, used=used, confidence=confidence, reason=reason)
    from_full_size, to_full_size, points1 = (
        np.linalg.inv(picture0.to_full_size),
        picture1.to_full_size,
        fit.inliers.points1,
    )
    if mirrored:
        to_full_size = to_full_size @ [[-1, 0, picture1.pixels.shape[1] - 1], [0, 1, 0], [0, 0, 1]]
        points1 = picture1.flipped(points1)
    if fit.model == "homography":
        matrix = to_full_size @ fit.matrix @ from_full_size
        matrix /= matrix[2, 2]
    else:
        matrix = np.linalg.inv(to_full_size).T @ fit.matrix @ from_full_size
        matrix /= np.linalg.norm(matrix)
    phasors = np.exp(1j * fit.inliers.rotations.astype(float))
    mean = phasors.mean()  # a median of angles needs a place to cut the circle
    rotation = np.angle(mean * np.exp(1j * np.median(np.angle(phasors * mean.conjugate()))))
    return MatchResult(
        verified=True,
        points0=picture0.full_size(fit.inliers.points0),
        points1=picture1.full_size(points1),
        model=fit.model,
        matrix=matrix,
        rotation=float(np.degrees(-rotation if mirrored else rotation)),
        zoom=float(np.median(fit.inliers.zooms) * picture1.mean_enlargement / picture0.mean_enlargement),
        used=used,
        confidence=confidence,
        mirrored=mirrored,
    )
