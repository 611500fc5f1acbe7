"""Which matches the mapper sees, and whether they hold any depth."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.optimize import minimize

from anyview.matching.geometry.pose import parallax
from anyview.reconstruction.job import Job
from anyview.reconstruction.pixel_frames import stored_size
from anyview.reconstruction.sfm.cameras import DEFAULT_CAMERA_MODEL, hinted_focal, new_camera
from anyview.reconstruction.sparse import Cameras, pixels_per_radian
from anyview.viewgraph.pairs.selection import Pair
from anyview.viewgraph.settings import MIN_MATCHES

STILL = "the camera did not move against the background; for a turntable, hide the background with --masks"
TURNED = (
    "the camera only turned, so there is no baseline to give depth; take photos from several spots, "
    "or join these with `anyview mosaic`"
)
_FOCALS = np.geomspace(0.35, 3, 12)  # of the longer side
_HINTED_FOCALS = np.geomspace(0.7, 1.4, 5)
_JUDGED_MATCHES = 150


def moved_matches(job: Job, pair: Pair) -> np.ndarray:
    """(N, 2) keypoint indices; none for a pair in which most stayed in place."""
    rows = job.graph.link(pair).rows
    matches = np.column_stack([rows["index0"], rows["index1"]])
    moves = np.linalg.norm(
        job.keypoints(pair[0])[matches[:, 0]] - job.keypoints(pair[1])[matches[:, 1]], axis=1
    )
    has_moved = moves > job.options.links.still * job.pixel[pair[0]]
    return matches[has_moved & (has_moved.mean() > 0.5) & (has_moved.sum() >= MIN_MATCHES)]


def thinned(job: Job, pair: Pair) -> np.ndarray:
    """Keypoints come strongest first, so each link keeps much the same ones, and tracks stay long."""
    matches = moved_matches(job, pair)
    return matches[np.argsort(matches.max(1), kind="stable")[: job.options.links.matches]]


def strongest_links(job: Job, links: Iterable[Pair], count: int | None = None) -> list[Pair]:
    """Each photo's best, and the best of those that keep the group in one piece."""
    used, sets, chosen = defaultdict[int, int](int), DisjointSet(range(len(job.entries))), []
    for a, b in sorted(links, key=lambda pair: (-job.graph.counts[pair], pair)):
        if sets.merge(a, b) or min(used[a], used[b]) < (count or job.options.links.strongest):
            chosen.append((a, b))
        used[a], used[b] = used[a] + 1, used[b] + 1
    return sorted(chosen)


def only_turned(job: Job, links: Sequence[Pair], cameras: Cameras) -> bool:
    """Whether rotations explain the matches, with some focal length and distortion."""
    options, samples = job.options.links, []
    for pair in links[:: -(-len(links) // options.judged)]:
        matches = thinned(job, pair)[:_JUDGED_MATCHES]
        samples.append([(photo, job.keypoints(photo)[matches[:, side]]) for side, photo in enumerate(pair)])
    photos = {photo for sample in samples for photo, _ in sample}
    hints = {photo: hinted_focal(job, photo) for photo in photos}
    is_hinted = all(hints.values())

    def left_over(lenses: Cameras) -> float:
        misses = [
            np.median(
                parallax(*(np.nan_to_num(lenses[photo].cam_ray_from_img(xy), nan=1) for photo, xy in sample))
            )
            * pixels_per_radian(lenses[sample[1][0]])
            / job.pixel[sample[1][0]]
            for sample in samples
        ]
        return float(np.quantile(misses, options.most))

    def with_lens(values: np.ndarray) -> float:
        lenses = {}
        for photo in photos:
            size = stored_size(job.entries[photo])
            lenses[photo] = new_camera(
                DEFAULT_CAMERA_MODEL, values[0] * (hints[photo] if is_hinted else max(size)), size
            )
            lenses[photo].params[3] = values[1]
        return left_over(lenses)

    if left_over(cameras) < options.no_parallax:
        return True
    if job.options.intrinsics:
        return False
    focals = _HINTED_FOCALS if is_hinted else _FOCALS
    error, focal = min((with_lens(np.array([focal, 0])), focal) for focal in focals)
    if error > 10 * options.no_parallax:
        return False
    simplex = [[focal, 0], [0.9 * focal, 0], [focal, -0.05]]
    best = minimize(
        with_lens,
        simplex[0],
        method="Nelder-Mead",
        bounds=[focals[[0, -1]], (-0.3, 0.3)],
        options={"maxfev": 50, "initial_simplex": simplex},
    )
    return best.fun < options.no_parallax
