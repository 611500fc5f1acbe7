"""The one plane that stands for a match result."""

from typing import NamedTuple

import numpy as np
import poselib

from anyview.matching.result import MatchResult

_PLANE_TOLERANCE = 0.002  # of the picture's longer side


class Plane(NamedTuple):
    homography: np.ndarray  # scaled so that points in front of both cameras have positive w
    share: float  # of the matches that lie on it


def dominant_plane(result: MatchResult, size1: tuple[int, int], seed: int) -> Plane:
    """The verified result's homography or, in a scene with depth, the one that fits most matches."""
    homography, on_plane = result.matrix, np.ones(len(result.points0), bool)
    if homography is None or result.model != "homography":
        options = {"max_reproj_error": _PLANE_TOLERANCE * max(size1), "seed": seed}
        flip = np.array([-1 if result.mirrored else 1, 1, 1])  # PoseLib rejects every mirroring sample
        homography, info = poselib.estimate_homography(result.points0, result.points1 * flip[:2], options)
        homography, on_plane = flip[:, None] * homography, np.array(info["inliers"])
    depth = np.median(result.points0[on_plane] @ homography[2, :2] + homography[2, 2])
    return Plane(homography / depth, float(on_plane.mean()))
