"""Bundle adjustment by pycolmap, with the triangulation and the filtering of points that go with it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyceres
import pycolmap

from anyview.reconstruction.job import Job
from anyview.reconstruction.sfm.cameras import prior_focal_length
from anyview.reconstruction.sparse import MIN_TRACK_LENGTH, SparseModel, copy_camera, copy_pose, group_rows

# When points are subsampled, tracks of this length are as good as longer ones.
_SUFFICIENT_TRACK_LENGTH = 4
# The standard deviation, in any unit, of a component about which a prior says nothing.
UNCONSTRAINED_STD = 1e6
# A prior's loss stops being quadratic at this many standard deviations.
ROBUST_LOSS_STDS = 3.0


class BundleProblem:
    """pycolmap's bundle adjustment of a model, to which a caller may add residuals before it is solved.

    The loss is soft L1. A user's calibration stays as it is, and other focal lengths are tied to EXIF's.

    Args:
        job: The options, and each image's working pixel.
        model: The model to start from, which must have points.
        free_principal_points: The ids of cameras whose principal points are refined too. If there are any,
            the intrinsics of all other cameras are held fixed.
        is_anchored: Whether the caller's residuals will fix the world frame. They may be written in Python,
            so the problem is solved on one thread: pycolmap holds the interpreter's lock while it solves.

    Attributes:
        ceres: The `pyceres.Problem`.
        noise: The standard deviation of an observation in full-size pixels. Reprojection errors enter the
            problem in pixels, so any other residual enters as this many times its standard score.
    """

    def __init__(
        self,
        job: Job,
        model: SparseModel,
        free_principal_points: Collection[int] = (),
        *,
        is_anchored: bool = False,
    ) -> None:
        self._job, self._model = job, model
        config = pycolmap.BundleAdjustmentConfig()
        for image, camera in model.cameras.items():
            config.add_image(image + 1)
            if free_principal_points and camera.camera_id not in free_principal_points:
                config.set_constant_cam_intrinsics(camera.camera_id)
        options = _adjustment_options(job, model, refine_principal_point=bool(free_principal_points))
        if is_anchored:
            options.ceres.solver_options.num_threads = 1
        else:
            config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
        self.noise = options.ceres.loss_function_scale
        self._reconstruction = model.to_colmap()
        self._adjuster = pycolmap.create_default_ceres_bundle_adjuster(options, config, self._reconstruction)
        self.ceres = self._adjuster.problem
        if options.refine_focal_length:
            self._add_focal_length_priors()

    def pose_parameters(self, image: int) -> np.ndarray:
        """Return an image's parameter block: the quaternion (x, y, z, w) and translation from the world."""
        return self._reconstruction.image(image + 1).frame.rig_from_world.params

    def camera_parameters(self, image: int) -> np.ndarray:
        """Return the parameter block of an image's intrinsics."""
        return self._reconstruction.image(image + 1).camera.params

    def _add_focal_length_priors(self) -> None:
        """Tie each focal length to EXIF's, which decides where the images cannot.

        Over flat ground the focal length trades against the height, and a trace of rolling shutter would
        move both by a tenth. Such errors do not average out, so the prior's weight grows with the number of
        observations. Its Cauchy loss lets go of an EXIF value that the images really contradict.
        """
        job, model, options = self._job, self._model, self._job.options.bundle
        num_observations, image_of_camera = Counter[int](), {}
        for image, rows in group_rows(model.observations["image"]):
            num_observations[model.cameras[image].camera_id] += len(rows)
            image_of_camera[model.cameras[image].camera_id] = image
        for camera_id, image in image_of_camera.items():
            camera = model.cameras[image]
            if not (camera.has_prior_focal_length and camera.is_perspective_pinhole()):
                continue
            if not (focal_length := prior_focal_length(job, image)):
                continue
            weight = self.noise * max(1, num_observations[camera_id] / options.num_independent_errors) ** 0.5
            mean, std = camera.params.copy(), np.full(len(camera.params), UNCONSTRAINED_STD)
            mean[camera.focal_length_idxs()] = focal_length
            std[camera.focal_length_idxs()] = options.focal_length_prior_std_ratio * focal_length / weight
            self.ceres.add_residual_block(
                pyceres.factors.NormalPrior(mean, np.diag(std**2)),
                pyceres.CauchyLoss(ROBUST_LOSS_STDS * weight),
                [self.camera_parameters(image)],
            )

    def solve(self) -> SparseModel:
        """Solve the problem, and return the adjusted model."""
        self._adjuster.solve()
        model, solved = self._model, self._reconstruction
        camera_of_id = {key: copy_camera(camera) for key, camera in solved.cameras.items()}
        return SparseModel(
            cameras={image: camera_of_id[camera.camera_id] for image, camera in model.cameras.items()},
            poses={image: copy_pose(solved.image(image + 1)) for image in model.poses},
            xyz=np.array([solved.point3D(point + 1).xyz for point in range(len(model.xyz))]),
            observations=model.observations,
        )


def bundle_adjust(job: Job, model: SparseModel, free_principal_points: Collection[int] = ()) -> SparseModel:
    """Refine poses, points and intrinsics by the observations alone. See `BundleProblem`."""
    return BundleProblem(job, model, free_principal_points).solve() if len(model.xyz) else model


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
    """Triangulate each point again from its whole track. One whose rays do not meet stays where it is."""
    observations = model.observations
    rays = np.empty((len(observations), 3))
    for image, rows in group_rows(observations["image"]):
        rays[rows] = model.cameras[image].cam_ray_from_img(np.ascontiguousarray(observations["xy"][rows]))
    matrices = {image: pose.matrix() for image, pose in model.poses.items()}
    xyz, images = model.xyz.copy(), observations["image"]
    for point, rows in group_rows(observations["point"]):
        found = pycolmap.triangulate_multi_view_point([matrices[image] for image in images[rows]], rays[rows])
        if found is not None and np.isfinite(found).all():
            xyz[point] = found
    return replace(model, xyz=xyz)
