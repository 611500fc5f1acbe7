"""What `match` returns."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from anyview.errors import AnyviewError
from anyview.matching.attempts import Step
from anyview.matching.decision import Outcome
from anyview.matching.geometry.fit import ModelName
from anyview.matching.geometry.pose import relative_pose
from anyview.media.images import GreyImage
from anyview.media.thumbnails import Thumbnail
from anyview.notebooks import ShownInNotebooks


def _no_points() -> np.ndarray:
    return np.empty((0, 2), np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class MatchResult(ShownInNotebooks):
    """What `match` returns. Pixels are (x, y) at full size, with the centre of the top-left one at (0, 0).

    When not `verified`, there are no points, and the fields from `model` to `zoom` are None.

    Attributes:
        verified: Whether the images overlap: `confidence` is at least 0.9.
        points0: (N, 2) float32 in image 0, surest first.
        points1: (N, 2) float32: the same places in image 1.
        model: "homography" or "fundamental".
        matrix: 3x3 from image 0 to image 1: x1 ~ H x0, or x1' F x0 = 0.
        rotation: Degrees from -180 to 180, anticlockwise on screen, by which image 1 is rotated after any
            mirroring.
        zoom: How many times larger, in pixels, things are in image 1.
        used: What was tried, of "keypoints", "subpixel", "more keypoints", "tilts", "affine" and "guided".
        confidence: From 0 to 1: the probability that the best fit found is true.
        reason: Why the pair is not verified, in plain words.
        mirrored: Whether image 1 is a mirror image. The points and matrix are of the images as given.

    Examples:
        >>> result = anyview.match("a.jpg", "b.jpg")
        >>> print(result.matrix if result.verified else result.reason)
    """

    verified: bool
    points0: np.ndarray = field(default_factory=_no_points, repr=False)
    points1: np.ndarray = field(default_factory=_no_points, repr=False)
    model: ModelName | None = None
    matrix: np.ndarray | None = field(default=None, repr=False)
    rotation: float | None = None
    zoom: float | None = None
    used: tuple[Step, ...] = ()
    confidence: float = float("nan")
    reason: str | None = None
    mirrored: bool = False
    thumbnails: tuple[Thumbnail, Thumbnail] | None = field(default=None, repr=False)  # for a notebook

    def pose(self, K0: ArrayLike, K1: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Estimate the relative pose of the two cameras from the matches.

        Args:
            K0: The 3x3 camera matrix of image 0, in its full-size pixels.
            K1: The same for image 1.

        Returns:
            R (3, 3) and t (3,), with X1 = R X0 + t and |t| = 1.

        Raises:
            AnyviewError: There is no pose: the pair is not verified, is mirrored, or has no baseline.

        Examples:
            >>> R, t = result.pose(K0, K1)
        """
        if not self.verified or self.mirrored:
            raise AnyviewError(f"there is no pose: {self.reason or 'one picture is a mirror image'}")
        return relative_pose(self.points0, self.points1, K0, K1)


class VerifiedMatch(MatchResult):
    """For type checkers: what a `MatchResult` holds once `if result.verified` has passed."""

    verified: Literal[True]
    model: ModelName
    matrix: np.ndarray
    rotation: float
    zoom: float


class UnverifiedMatch(MatchResult):
    """For type checkers: what it holds otherwise."""

    verified: Literal[False]
    reason: str


def full_size_result(outcome: Outcome, image0: GreyImage, image1: GreyImage) -> MatchResult:
    fit, mirrored, confidence, reason, used, *_ = outcome
    if fit is None:
        return MatchResult(verified=False, used=used, confidence=confidence, reason=reason)
    from_full_size, to_full_size, points1 = (
        np.linalg.inv(image0.to_full_size),
        image1.to_full_size,
        fit.inliers.points1,
    )
    if mirrored:
        to_full_size = to_full_size @ [[-1, 0, image1.pixels.shape[1] - 1], [0, 1, 0], [0, 0, 1]]
        points1 = image1.flipped(points1)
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
        points0=image0.full_size(fit.inliers.points0),
        points1=image1.full_size(points1),
        model=fit.model,
        matrix=matrix,
        rotation=float(np.degrees(-rotation if mirrored else rotation)),
        zoom=float(np.median(fit.inliers.zooms) * image1.mean_enlargement / image0.mean_enlargement),
        used=used,
        confidence=confidence,
        mirrored=mirrored,
    )
