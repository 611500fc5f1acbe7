"""The one plane that stands for a match result."""

from typing import NamedTuple

import numpy as np

from anyview.matching.geometry.ransac import estimate_homography
from anyview.matching.result import MatchResult

_PLANE_TOLERANCE = 0.002  # of the image's longer side
_ITERATIONS = 5000


class Plane(NamedTuple):
    homography: np.ndarray  # scaled so that points in front of both cameras have positive w
    share: float  # of the matches that lie on it


def dominant_plane(result: MatchResult, size1: tuple[int, int], seed: int) -> Plane:
    """The verified result's homography or, in a scene with depth, the one that fits most matches."""
    homography, on_plane = result.matrix, np.ones(len(result.points0), bool)
    if homography is None or result.model != "homography":
        flip = np.array([-1 if result.mirrored else 1, 1, 1])  # USAC rejects every mirroring sample
        points = result.points0.astype(float), result.points1 * flip[:2]
        found, is_inlier = estimate_homography(*points, _PLANE_TOLERANCE * max(size1), _ITERATIONS, seed)
        if found is None or not is_inlier.any():  # the matches lie on a line
            return Plane(np.eye(3), 0.0)
        homography, on_plane = flip[:, None] * found, is_inlier
    depth = np.median(result.points0[on_plane] @ homography[2, :2] + homography[2, 2])
    return Plane(homography / depth, float(on_plane.mean()))
