"""What the verification of one pair of images found."""

from typing import NamedTuple

import numpy as np

MATCH_ROW = np.dtype([("index0", "<u4"), ("index1", "<u4"), ("score", "<f2")])


class PairGeometry(NamedTuple):
    """One edge of a view graph, from the image that comes first in the set to the other.

    A verifier gives its matches as `rows`, or as `points` when they have left their keypoints.
    """

    match_count: int = 0  # zero when the images do not overlap
    consistent_count: int = 0  # locally consistent matches, verified or not
    model: str = ""  # the kind of `matrix`, such as "homography" or "fundamental"
    matrix: np.ndarray = np.empty((0, 3))  # between the images as shown, at full size
    rows: np.ndarray = np.empty(0, MATCH_ROW)  # indices of keypoints
    points: np.ndarray = np.empty((0, 2, 2))  # (N, 2 images, x and y)
    affines: np.ndarray = np.empty((0, 2, 2))  # the local affine matrix at each of `points`, if known
