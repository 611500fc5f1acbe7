"""Bundle adjustment by pycolmap, with the triangulation and the filtering of points that go with it."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pycolmap

from anyview.reconstruction.job import Job
from anyview.reconstruction.sparse import MIN_TRACK_LENGTH, SparseModel, copy_camera, copy_pose, group_rows

# When points are subsampled, tracks of this length are as good as longer ones.
_SUFFICIENT_TRACK_LENGTH = 4
# Ties a point to its old position, so that parallel rays do not make the system singular.
_TRIANGULATION_DAMPING = 1e-9


def bundle_adjust(job: Job, model: SparseModel, free_principal_points: Collection[int] = ()) -> SparseModel:
    """Refine poses, points and intrinsics under a soft L1 loss. A user's calibration stays as it is.

    Args:
        job: The options, and each image's working pixel.
        model: The model to start from.
        free_principal_points: The ids of cameras whose principal points are refined too. If there are any,
            the intrinsics of all other cameras are held fixed.
    """
    if not len(model.xyz):
        return model
    config = pycolmap.BundleAdjustmentConfig()
    for image, camera in model.cameras.items():
        config.add_image(image + 1)
        if free_principal_points and camera.camera_id not in free_principal_points:
            config.set_constant_cam_intrinsics(camera.camera_id)
    config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
    options = _adjustment_options(job, model, refine_principal_point=bool(free_principal_points))
    reconstruction = model.to_colmap()
    pycolmap.create_default_bundle_adjuster(options, config, reconstruction).solve()

    camera_of_id = {key: copy_camera(camera) for key, camera in reconstruction.cameras.items()}
    return SparseModel(
        cameras={image: camera_of_id[camera.camera_id] for image, camera in model.cameras.items()},
        poses={image: copy_pose(reconstruction.image(image + 1)) for image in model.poses},
        xyz=np.array([reconstruction.point3D(point + 1).xyz for point in range(len(model.xyz))]),
        observations=model.observations,
    )


def _adjustment_options(
    job: Job, model: SparseModel, *, refine_principal_point: bool
) -> pycolmap.BundleAdjustmentOptions:
    ours = job.options.bundle
    refines_intrinsics = job.options.intrinsics is None
    working_pixel = float(np.median(job.pixel[list(model.poses)]))
    options = pycolmap.BundleAdjustmentOptions(
        refine_focal_length=refines_intrinsics,
        refine_extra_params=refines_intrinsics,
        refine_principal_point=refine_principal_point,
        print_summary=False,
    )
    options.ceres.loss_function_type = pycolmap.LossFunctionType.SOFT_L1
    options.ceres.loss_function_scale = ours.loss_function_scale_px * working_pixel
    options.ceres.min_num_residuals_for_cpu_multi_threading = ours.min_num_residuals_for_multi_threading
    options.ceres.solver_options.max_num_iterations = ours.max_num_iterations
    options.ceres.solver_options.function_tolerance = ours.function_tolerance
    options.ceres.solver_options.num_threads = job.options.num_threads
    return options


def reprojection_errors_px(job: Job, model: SparseModel) -> np.ndarray:
    """Return each observation's reprojection error in working pixels."""
    return model.reprojection_errors() / job.pixel[model.observations["image"]]


def median_error_px(job: Job, model: SparseModel) -> float:
    """Return the median reprojection error in working pixels, which is infinite for a model without points.

    Two-view tracks fit almost any intrinsics, so they count only where there are no longer ones.
    """
    errors = reprojection_errors_px(job, model)
    if not len(errors):
        return np.inf
    is_long = model.track_lengths()[model.observations["point"]] > MIN_TRACK_LENGTH
    return float(np.median(errors[is_long] if is_long.any() else errors))


def viewing_directions(model: SparseModel) -> np.ndarray:
    """Return, for each observation, the unit vector from its point towards its camera."""
    vectors = model.point_to_camera_vectors()
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def mean_viewing_directions(model: SparseModel, directions: np.ndarray) -> np.ndarray:
    """Average the `viewing_directions` over each track, into (P, 3) unit vectors."""
    points = model.observations["point"]
    sums = np.column_stack([np.bincount(points, component, len(model.xyz)) for component in directions.T])
    return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)


def filter_points(job: Job, model: SparseModel) -> SparseModel:
    """Drop observations with a large reprojection error, and then points with a small triangulation angle."""
    options = job.options.bundle
    errors = reprojection_errors_px(job, model)
    is_inlier = np.isfinite(errors)
    for _, rows in group_rows(model.observations["image"]):
        relative_threshold = options.filter_max_median_error_ratio * np.median(errors[rows])
        is_inlier[rows] &= errors[rows] < max(options.filter_max_reproj_error_px, relative_threshold)
    model = model.select_observations(is_inlier)

    # A point stays if one of its rays is half of the angle away from their mean.
    directions, points = viewing_directions(model), model.observations["point"]
    cosines = (directions * mean_viewing_directions(model, directions)[points]).sum(1)
    is_oblique = cosines < np.cos(np.radians(options.filter_min_tri_angle_deg / 2))
    return model.select_observations(np.isin(points, points[is_oblique]))


def subsample_points(model: SparseModel, num_per_image: int) -> SparseModel:
    """Keep about this many points in each image, at random among its longer tracks."""
    lengths = np.minimum(model.track_lengths(), _SUFFICIENT_TRACK_LENGTH)
    ranks = np.random.default_rng(0).random(len(lengths)) - lengths
    is_kept = np.zeros(len(model.xyz), bool)
    for _, rows in group_rows(model.observations["image"]):
        points = model.observations["point"][rows]
        is_kept[points[np.argsort(ranks[points])[:num_per_image]]] = True
    return model.select_observations(is_kept[model.observations["point"]])


def retriangulate(model: SparseModel) -> SparseModel:
    """Move each point to the least-squares intersection of its rays (the multi-view midpoint method)."""
    observations = model.observations
    rays = np.empty((len(observations), 3))
    for image, rows in group_rows(observations["image"]):
        rays[rows] = np.nan_to_num(model.rays(image, observations["xy"][rows]))
    # The normal equations are sum(I - r r^T) X = sum(I - r r^T) C, over a track's rays r from centres C.
    projectors = np.eye(3) - rays[:, :, None] * rays[:, None]
    left_sides = np.tile(_TRIANGULATION_DAMPING * np.eye(3), (len(model.xyz), 1, 1))
    right_sides = _TRIANGULATION_DAMPING * model.xyz[..., None]
    np.add.at(left_sides, observations["point"], projectors)
    np.add.at(
        right_sides, observations["point"], projectors @ model.centres(observations["image"])[..., None]
    )
    return replace(model, xyz=np.linalg.solve(left_sides, right_sides)[..., 0])
