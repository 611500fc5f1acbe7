"""Bundle adjustment on GPS fixes and ground control points, which takes a dome out of a model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyceres
import pycolmap
import pycolmap.cost_functions

from anyview.reconstruction.georeference.similarity import NO_FLIGHT, Levelled, Positions
from anyview.reconstruction.job import Job
from anyview.reconstruction.sfm.bundle import ROBUST_LOSS_STDS, UNCONSTRAINED_STD, BundleProblem
from anyview.reconstruction.sparse import OBSERVATION, SparseModel

_POSE_SIZE = 7
_WITH_TWO_RADIAL_TERMS = {
    "SIMPLE_PINHOLE": ("RADIAL", 5),
    "SIMPLE_RADIAL": ("RADIAL", 5),
    "PINHOLE": ("OPENCV", 8),
}
# The standard deviation, in metres or radians, of what a prior on a pose is not meant to hold.
_LOOSE_POSE_STD = 1e3


class Survey(NamedTuple):
    """All that ties a model to the map.

    Attributes:
        positions: The control points, and then the GPS fixes.
        images: The image of each of those fixes.
        marks: The marks of those control points, as an array of `OBSERVATION` whose points are their rows.
    """

    positions: Positions
    images: np.ndarray
    marks: np.ndarray = np.empty(0, OBSERVATION)


class Adjusted(NamedTuple):
    """A model in the east-north-up frame, and the (F, 3) offset of each flight's fixes from its cameras."""

    model: SparseModel
    offsets: np.ndarray


class _GpsCost(pyceres.CostFunction):
    """The weighted residual C + offset - fix of one fix, where C = -R^T t is the projection centre.

    pycolmap's own prior on a position has no offset, and so would bend the model to each flight's altitudes.
    """

    def __init__(self, fix: np.ndarray, weights: np.ndarray) -> None:
        super().__init__()
        self.set_num_residuals(3)
        self.set_parameter_block_sizes([_POSE_SIZE, 3])
        self._fix, self._weights = np.nan_to_num(fix), np.where(np.isnan(fix), 0, weights)

    def Evaluate(
        self, parameters: list[np.ndarray], residuals: np.ndarray, jacobians: list[np.ndarray | None] | None
    ) -> bool:
        pose, offset = parameters
        vector, scalar, translation = pose[:3], pose[3], pose[4:]
        cross = _cross_matrix(vector)
        inverse_rotation = np.eye(3) - 2 * scalar * cross + 2 * cross @ cross
        residuals[:] = self._weights * (offset - inverse_rotation @ translation - self._fix)
        if jacobians is None:
            return True
        if jacobians[0] is not None:
            by_vector = 2 * (
                scalar * _cross_matrix(translation)
                + (vector @ translation) * np.eye(3)
                + np.outer(vector, translation)
                - 2 * np.outer(translation, vector)
            )
            by_pose = np.column_stack([by_vector, -2 * cross @ translation, inverse_rotation])
            jacobians[0][:] = (-self._weights[:, None] * by_pose).ravel()
        if jacobians[1] is not None:
            jacobians[1][:] = np.diag(self._weights).ravel()
        return True


def _cross_matrix(vector: np.ndarray) -> np.ndarray:
    x, y, z = vector
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def adjust_to_survey(job: Job, model: SparseModel, survey: Survey, levelled: Levelled) -> Adjusted:
    """Move a model by a similarity, and then adjust it to its observations and the survey together."""
    world_from_model = levelled.similarity.world_from_model
    model = model.transformed(world_from_model)
    problem = BundleProblem(job, model, is_anchored=True)
    is_control = survey.positions.flights == NO_FLIGHT
    # Ceres writes into these arrays and calls these costs, so they must live until the problem is solved.
    points = world_from_model * survey.positions.in_model[is_control]
    points, offsets = np.ascontiguousarray(points), levelled.similarity.offsets.copy()
    _add_control_points(job, problem, model, survey, points)
    gps_costs = _add_fixes(problem, survey, offsets)
    _hold_tilt(job, problem, model, levelled.held_axes)
    adjusted = problem.solve()
    gps_costs.clear()
    return Adjusted(adjusted, offsets)


def with_free_lens(job: Job, model: SparseModel) -> tuple[Job, SparseModel]:
    """Return a job whose adjustments refine even a user's calibration, and a model with two radial terms."""

    def richer(camera: pycolmap.Camera) -> pycolmap.Camera:
        name, num_params = _WITH_TWO_RADIAL_TERMS.get(
            camera.model_name, (camera.model_name, len(camera.params))
        )
        params = np.pad(camera.params, (0, num_params - len(camera.params)))
        return pycolmap.Camera(camera.todict() | {"model": name, "params": params})

    cameras = {image: richer(camera) for image, camera in model.cameras.items()}
    return replace(job, options=replace(job.options, intrinsics=None)), replace(model, cameras=cameras)


def _add_prior(problem: BundleProblem, block: np.ndarray, mean: np.ndarray, std: np.ndarray) -> None:
    """Tie a parameter block to a mean, whose components that are NaN are left free."""
    covariance = np.diag(np.where(np.isnan(mean), UNCONSTRAINED_STD, std / problem.noise) ** 2)
    problem.ceres.add_residual_block(
        pyceres.factors.NormalPrior(np.where(np.isnan(mean), block, mean), covariance), None, [block]
    )


def _add_control_points(
    job: Job, problem: BundleProblem, model: SparseModel, survey: Survey, points: np.ndarray
) -> None:
    for row, point in enumerate(points):
        _add_prior(problem, point, survey.positions.surveyed[row], survey.positions.std[row])
    for row, image, _, xy in survey.marks.tolist():
        std = job.options.georeference.control.mark_std_px * job.pixel[image] / problem.noise
        cost = pycolmap.cost_functions.ReprojErrorCost(model.cameras[image].model, std**2 * np.eye(2), xy)
        blocks = [points[row], problem.pose_parameters(image), problem.camera_parameters(image)]
        if problem.ceres.has_parameter_block(blocks[1]):
            problem.ceres.add_residual_block(cost, None, blocks)


def _add_fixes(problem: BundleProblem, survey: Survey, offsets: np.ndarray) -> list[_GpsCost]:
    fixes = survey.positions.select(survey.positions.flights != NO_FLIGHT)
    costs = []
    for image, fix, std, flight in zip(survey.images, fixes.surveyed, fixes.std, fixes.flights, strict=True):
        if problem.ceres.has_parameter_block(pose := problem.pose_parameters(image)):
            costs.append(_GpsCost(fix, problem.noise / std))
            loss = pyceres.HuberLoss(ROBUST_LOSS_STDS * problem.noise)
            problem.ceres.add_residual_block(costs[-1], loss, [pose, offsets[flight]])
    for offset, is_free in zip(offsets, survey.positions.free_offsets(), strict=True):
        if not problem.ceres.has_parameter_block(offset) or is_free.all():
            continue
        if is_free.any():
            problem.ceres.set_manifold(offset, pyceres.SubsetManifold(3, np.flatnonzero(~is_free).tolist()))
        else:
            problem.ceres.set_parameter_block_constant(offset)
    return costs


def _hold_tilt(job: Job, problem: BundleProblem, model: SparseModel, axes: np.ndarray) -> None:
    """Keep the fixes' noise from rolling the model about these axes. Each camera bears a share of that."""
    if not len(axes):
        return
    std = np.radians(job.options.georeference.held_tilt_std_deg) * len(model.poses) ** 0.5 / problem.noise
    for image, pose in model.poses.items():
        in_camera = axes @ pose.rotation.matrix().T
        held = in_camera.T @ in_camera
        covariance = _LOOSE_POSE_STD**2 * np.eye(6)
        covariance[:3, :3] = std**2 * held + _LOOSE_POSE_STD * (np.eye(3) - held)
        if problem.ceres.has_parameter_block(block := problem.pose_parameters(image)):
            cost = pycolmap.cost_functions.AbsolutePosePriorCost(covariance, pose)
            problem.ceres.add_residual_block(cost, None, [block])
