"""Triangulating ground control points from their marks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pycolmap

from anyview.reconstruction.georeference.control_points import GroundControlPoint
from anyview.reconstruction.job import Job
from anyview.reconstruction.sfm.bundle import reprojection_errors_px, retriangulate
from anyview.reconstruction.sparse import (
    MIN_TRACK_LENGTH,
    NO_KEYPOINT,
    OBSERVATION,
    SparseModel,
    pixels_per_radian,
)


class MarkedPoints(NamedTuple):
    """The control and check points whose marks agree.

    Attributes:
        targets: The (P,) index of each in the user's list.
        xyz: Their (P, 3) positions in the model.
        marks: The marks that agree, as an array of `OBSERVATION` whose points are rows of `xyz`.
        outlier_ratio: The share of the marks that could be tested, and disagree.
    """

    targets: np.ndarray
    xyz: np.ndarray
    marks: np.ndarray
    outlier_ratio: float

    def triangulated(self, model: SparseModel) -> np.ndarray:
        """Return the (P, 3) positions that the marks alone give, with another model's cameras."""
        return retriangulate(SparseModel(model.cameras, model.poses, self.xyz, self.marks)).xyz

    def pixel_sizes(self, job: Job, model: SparseModel) -> np.ndarray:
        """Return the (P,) mean size of a working pixel at each point, in the model's unit."""
        images, points = self.marks["image"], self.marks["point"]
        angles = [job.pixel[image] / pixels_per_radian(model.cameras[image]) for image in images]
        sizes = np.linalg.norm(model.centres(images) - self.xyz[points], axis=1) * angles
        return np.bincount(points, sizes, len(self.xyz)) / np.bincount(points, minlength=len(self.xyz))


def triangulate_marks(
    job: Job, model: SparseModel, targets: Sequence[GroundControlPoint]
) -> tuple[MarkedPoints, list[str]]:
    """Triangulate each point that is marked in two registered images, and name the marks that disagree."""
    image_of_name = {job.images[image].name: image for image in model.poses}
    indices, xyz, tracks, warnings = list[int](), [], [np.empty(0, OBSERVATION)], []
    num_tested = 0
    for index, target in enumerate(targets):
        rows = [
            (0, image_of_name[mark.image_name], NO_KEYPOINT, np.add(mark.xy, 0.5))  # COLMAP's pixel origin
            for mark in target.marks
            if mark.image_name in image_of_name
        ]
        track = np.array(rows, OBSERVATION)
        if len(np.unique(track["image"])) < MIN_TRACK_LENGTH:
            continue
        num_tested += len(track)
        found = _triangulate_robustly(job, model, track)
        if found is None:
            warnings.append(f"control point {target.name}: its marks do not agree, so it is not used")
            continue
        is_inlier = np.array(found["inliers"], bool)
        errors_px = reprojection_errors_px(
            job, SparseModel(model.cameras, model.poses, found["xyz"][None], track)
        )
        for image, error_px in zip(track["image"][~is_inlier], errors_px[~is_inlier], strict=True):
            warnings.append(
                f"control point {target.name}: its mark in {job.images[image].name} is "
                f"{error_px * job.pixel[image]:.0f} px from where the others put it, and is not used"
            )
        track["point"] = len(indices)
        indices.append(index)
        xyz.append(found["xyz"])
        tracks.append(track[is_inlier])
    marks = np.concatenate(tracks)
    outlier_ratio = (num_tested - len(marks)) / max(1, num_tested)
    return MarkedPoints(np.array(indices, int), np.reshape(xyz, (-1, 3)), marks, outlier_ratio), warnings


def _triangulate_robustly(job: Job, model: SparseModel, track: np.ndarray) -> dict[str, np.ndarray] | None:
    images = track["image"].tolist()
    options = pycolmap.EstimateTriangulationOptions(
        residual_type=pycolmap.TriangulationResidualType.REPROJECTION_ERROR,
        min_tri_angle=np.radians(job.options.bundle.filter_min_tri_angle_deg),
    )
    options.ransac.max_error = job.options.georeference.control.max_mark_error_px * np.median(
        job.pixel[images]
    )
    options.ransac.random_seed = 0
    poses, cameras = [model.poses[image] for image in images], [model.cameras[image] for image in images]
    return pycolmap.estimate_triangulation(np.ascontiguousarray(track["xy"]), poses, cameras, options)
