"""Selecting the pairs and matches that the mapper sees, and detecting close-ups and pure rotation."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.optimize import minimize

from anyview.matching.geometry.pose import parallax
from anyview.reconstruction.job import Job
from anyview.reconstruction.pixel_frames import stored_size
from anyview.reconstruction.sfm.cameras import DEFAULT_CAMERA_MODEL, new_camera, prior_focal_length
from anyview.reconstruction.sparse import Cameras, SparseModel, pixels_per_radian
from anyview.viewgraph.graph import Pair
from anyview.viewgraph.settings import MIN_MATCHES

# The first steps of the Nelder-Mead search: a factor on the focal length, and a radial distortion.
_FIRST_FOCAL_LENGTH_STEP = 0.9
_FIRST_DISTORTION_STEP = -0.05


class MatchedPoints(NamedTuple):
    """The (N, 2) pixels of a pair's matches in each of its images, in COLMAP's frame."""

    image0: int
    image1: int
    points0: np.ndarray
    points1: np.ndarray


def matched_points(job: Job, pair: Pair, matches: np.ndarray) -> MatchedPoints:
    """Look up the pixels of (N, 2) keypoint indices."""
    image0, image1 = pair
    points0 = job.keypoints(image0)[matches[:, 0]]
    points1 = job.keypoints(image1)[matches[:, 1]]
    return MatchedPoints(image0, image1, points0, points1)


def moving_matches(job: Job, pair: Pair) -> np.ndarray:
    """Return the (N, 2) keypoint indices of the matches that moved, or none if the pair is mostly static."""
    options = job.options.pairs
    rows = job.graph.link(pair).rows
    matches = np.column_stack([rows["index0"], rows["index1"]])
    matched = matched_points(job, pair, matches)
    displacements = np.linalg.norm(matched.points0 - matched.points1, axis=1)
    has_moved = displacements > options.min_displacement_px * job.pixel[matched.image0]
    if has_moved.sum() < MIN_MATCHES or has_moved.mean() <= options.min_moving_match_ratio:
        return matches[:0]
    return matches[has_moved]


def strongest_matches(job: Job, pair: Pair) -> np.ndarray:
    """Return the moving matches between the strongest keypoints.

    Keypoints are stored strongest first. Every pair therefore keeps much the same ones, and tracks stay long.
    """
    matches = moving_matches(job, pair)
    order = np.argsort(matches.max(1), kind="stable")
    return matches[order[: job.options.pairs.max_num_matches]]


def strongest_pairs(job: Job, pairs: Iterable[Pair], num_per_image: int) -> list[Pair]:
    """Select the pairs of each image that have most matches, and a maximum spanning tree of the group."""
    components = DisjointSet(range(len(job.images)))
    num_stronger: Counter[int] = Counter()
    selected = []
    for image0, image1 in sorted(pairs, key=lambda pair: (-job.graph.counts[pair], pair)):
        is_in_tree = components.merge(image0, image1)
        if is_in_tree or min(num_stronger[image0], num_stronger[image1]) < num_per_image:
            selected.append((image0, image1))
        num_stronger.update((image0, image1))
    return sorted(selected)


def registered_pairs(model: SparseModel, pairs: Iterable[Pair]) -> list[Pair]:
    """Select the pairs of which the model has registered both images."""
    return [pair for pair in pairs if all(image in model.poses for image in pair)]


def has_close_ups(job: Job, pairs: Sequence[Pair]) -> bool:
    """Test whether an image without an EXIF camera shows the scene much larger than one of its neighbours.

    Only the strongest pairs count, so a steady walk towards the scene has no close-ups.
    """
    if all(job.images[image].exif.camera for pair in pairs for image in pair):
        return False
    for pair in strongest_pairs(job, pairs, job.options.pairs.num_pairs_per_image):
        if all(job.images[image].exif.camera for image in pair):
            continue
        image0, image1, points0, points1 = matched_points(job, pair, moving_matches(job, pair))
        (smaller, _), (larger, magnified) = sorted(
            (np.linalg.norm(points.std(0)) / max(job.images[image].size), image)
            for image, points in ((image0, points0), (image1, points1))
        )
        is_close_up = larger > job.options.cameras.close_up_min_magnification * smaller
        if is_close_up and not job.images[magnified].exif.camera:
            return True
    return False


def is_pure_rotation(job: Job, pairs: Sequence[Pair], cameras: Cameras) -> bool:
    """Test whether rotations alone explain the matches, as in a panorama.

    Wrong intrinsics look like parallax. So unless the camera is calibrated, a focal length and a radial
    distortion that remove the parallax are sought, by a grid search and then Nelder-Mead.
    """
    options = job.options.pure_rotation
    pairs = strongest_pairs(job, pairs, job.options.pairs.num_pairs_per_image)
    samples = [
        matched_points(job, pair, strongest_matches(job, pair)[: options.num_matches])
        for pair in pairs[:: math.ceil(len(pairs) / options.num_pairs)]
    ]
    if _parallax_px(job, samples, cameras) < options.max_parallax_px:
        return True
    return not job.options.intrinsics and _least_parallax_px(job, samples) < options.max_parallax_px


def _parallax_px(job: Job, samples: Sequence[MatchedPoints], cameras: Cameras) -> float:
    """Return a high quantile, over the pairs, of the median parallax that the best rotation leaves."""
    medians = []
    for image0, image1, points0, points1 in samples:
        rays0 = np.nan_to_num(cameras[image0].cam_ray_from_img(points0), nan=1)
        rays1 = np.nan_to_num(cameras[image1].cam_ray_from_img(points1), nan=1)
        angle = np.median(parallax(rays0, rays1))
        medians.append(angle * pixels_per_radian(cameras[image1]) / job.pixel[image1])
    return float(np.quantile(medians, job.options.pure_rotation.pair_quantile))


def _least_parallax_px(job: Job, samples: Sequence[MatchedPoints]) -> float:
    """Minimise the parallax over a factor on the focal lengths, and one radial distortion for all images."""
    options = job.options.pure_rotation
    images = {image for sample in samples for image in (sample.image0, sample.image1)}
    focal_lengths = {image: prior_focal_length(job, image) for image in images}
    if all(focal_lengths.values()):
        factors = np.geomspace(
            options.min_prior_focal_length_ratio,
            options.max_prior_focal_length_ratio,
            options.num_prior_focal_lengths,
        )
    else:
        focal_lengths = {image: max(job.images[image].size) for image in images}
        factors = np.geomspace(
            options.min_focal_length_factor, options.max_focal_length_factor, options.num_focal_lengths
        )

    def cost(parameters: Sequence[float]) -> float:
        factor, distortion = parameters
        cameras = {}
        for image in images:
            size = stored_size(job.images[image])
            cameras[image] = new_camera(DEFAULT_CAMERA_MODEL, factor * focal_lengths[image], size)
            cameras[image].params[cameras[image].extra_params_idxs()] = distortion
        return _parallax_px(job, samples, cameras)

    least, factor = min((cost([factor, 0]), factor) for factor in factors)
    if least > options.refine_max_parallax_px:
        return least
    simplex = [[factor, 0], [_FIRST_FOCAL_LENGTH_STEP * factor, 0], [factor, _FIRST_DISTORTION_STEP]]
    max_distortion = options.refine_max_radial_distortion
    return minimize(
        cost,
        simplex[0],
        method="Nelder-Mead",
        bounds=[(factors[0], factors[-1]), (-max_distortion, max_distortion)],
        options={"maxfev": options.refine_max_num_evaluations, "initial_simplex": simplex},
    ).fun
