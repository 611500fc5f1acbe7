"""Bundle adjustment by pycolmap, and the observations that it cannot fit."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pycolmap

from anyview.reconstruction.job import Job
from anyview.reconstruction.sparse import SparseModel, group_rows


def adjusted(job: Job, model: SparseModel, free_centres: Collection[int] = ()) -> SparseModel:
    """`free_centres` are the cameras whose principal points move. If there are any, only their lenses do."""
    if not len(model.xyz):
        return model
    settings, is_free = job.options.bundle, job.options.intrinsics is None
    options = pycolmap.BundleAdjustmentOptions(
        refine_focal_length=is_free,
        refine_extra_params=is_free,
        refine_principal_point=bool(free_centres),
        print_summary=False,
    )
    options.ceres.loss_function_type = pycolmap.LossFunctionType.SOFT_L1
    options.ceres.loss_function_scale = settings.loss_scale * float(np.median(job.pixel[list(model.poses)]))
    options.ceres.min_num_residuals_for_cpu_multi_threading = 5000
    solver = options.ceres.solver_options
    solver.max_num_iterations, solver.function_tolerance = settings.iterations, settings.tolerance
    solver.num_threads = job.options.threads
    reconstruction, config = model.to_colmap(), pycolmap.BundleAdjustmentConfig()
    for photo, camera in model.cameras.items():
        config.add_image(photo + 1)
        if free_centres and camera.camera_id not in free_centres:
            config.set_constant_cam_intrinsics(camera.camera_id)
    config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
    pycolmap.create_default_bundle_adjuster(options, config, reconstruction).solve()
    lenses = {key: pycolmap.Camera(camera.todict()) for key, camera in reconstruction.cameras.items()}
    return SparseModel(
        {photo: lenses[camera.camera_id] for photo, camera in model.cameras.items()},
        {
            photo: pycolmap.Rigid3d(reconstruction.image(photo + 1).cam_from_world().matrix())
            for photo in model.poses
        },
        np.array([reconstruction.point3D(index + 1).xyz for index in range(len(model.xyz))]),
        model.observations,
    )


def working_errors(job: Job, model: SparseModel) -> np.ndarray:
    return model.reprojection_errors() / job.pixel[model.observations["image"]]


def typical_error(job: Job, model: SparseModel) -> float:
    """The median on tracks of three or more, where there are any: shorter ones fit almost any lens."""
    errors, is_long = working_errors(job, model), model.track_lengths()[model.observations["point"]] > 2
    return float(np.median(errors[is_long] if is_long.any() else errors)) if len(errors) else np.inf


def directions(model: SparseModel) -> np.ndarray:
    """(observations, 3): from each point towards the camera."""
    rays = model.centres(model.observations["image"]) - model.xyz[model.observations["point"]]
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def mean_directions(model: SparseModel, rays: np.ndarray) -> np.ndarray:
    sums = np.column_stack(
        [np.bincount(model.observations["point"], axis, len(model.xyz)) for axis in rays.T]
    )
    return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)


def filtered(job: Job, model: SparseModel) -> SparseModel:
    options, errors = job.options.bundle, working_errors(job, model)
    kept = np.isfinite(errors)
    for _, rows in group_rows(model.observations["image"]):
        kept[rows] &= errors[rows] < max(options.max_error[0], options.max_error[1] * np.median(errors[rows]))
    model = model.keeping(kept)
    rays, point = directions(model), model.observations["point"]
    is_oblique = (rays * mean_directions(model, rays)[point]).sum(1) < np.cos(
        np.radians(options.min_angle / 2)
    )
    return model.keeping(np.isin(point, point[is_oblique]))


def sampled(model: SparseModel, count: int) -> SparseModel:
    """With about `count` points in each photo, of the longer tracks: enough to judge a lens by."""
    lengths, is_kept = np.minimum(model.track_lengths(), 4), np.zeros(len(model.xyz), bool)
    rank = np.random.default_rng(0).random(len(lengths)) - lengths
    for _, rows in group_rows(model.observations["image"]):
        points = model.observations["point"][rows]
        is_kept[points[np.argsort(rank[points])[:count]]] = True
    return model.keeping(is_kept[model.observations["point"]])


def with_cameras_of(model: SparseModel, other: SparseModel) -> SparseModel:
    """Its points, intersected afresh from the other's cameras."""
    model = replace(model, cameras=other.cameras, poses=other.poses)
    rays, centres = np.empty((len(model.observations), 3)), model.centres(model.observations["image"])
    for photo, rows in group_rows(model.observations["image"]):
        rays[rows] = np.nan_to_num(model.rays(photo, model.observations["xy"][rows]))
    across = np.eye(3) - rays[:, :, None] * rays[:, None]
    left, right = np.tile(1e-9 * np.eye(3), (len(model.xyz), 1, 1)), 1e-9 * model.xyz[..., None]
    np.add.at(left, model.observations["point"], across)
    np.add.at(right, model.observations["point"], across @ centres[..., None])
    return replace(model, xyz=np.linalg.solve(left, right)[..., 0])
