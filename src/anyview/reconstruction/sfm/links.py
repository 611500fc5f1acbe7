"""False links: finding the links that contradict a model, and mending a model that rests on false ones.

Repeated marks or windows give verified links between images that do not overlap in that way. A model that is
built on one fits its own points well, so only the links that it contradicts show the fault.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import pycolmap
from scipy.cluster.hierarchy import DisjointSet

from anyview.reconstruction.job import Job
from anyview.reconstruction.sfm.pairs import (
    matched_points,
    moving_matches,
    registered_pairs,
    strongest_pairs,
)
from anyview.reconstruction.sparse import SparseModel, group_rows, pixels_per_radian
from anyview.viewgraph.graph import Pair

# For each link between registered images, the share of its matches that agree with the poses.
Agreement = Mapping[Pair, float]
_MIN_NUM_FIXES = 4  # to tell where GPS puts a model
_NAMED_LINKS = 5  # in one message


def epipolar_inliers(job: Job, model: SparseModel, pair: Pair) -> np.ndarray:
    """Test each match by its Sampson error, which is taken on rays so that any camera model will do."""
    image0, image1, points0, points1 = matched_points(job, pair, moving_matches(job, pair))
    rays0, rays1 = model.rays(image0, points0), model.rays(image1, points1)
    baseline = model.centre(image1) - model.centre(image0)
    normals0, normals1 = np.cross(rays0, baseline), np.cross(rays1, baseline)  # of the epipolar planes
    angles = np.abs((normals0 * rays1).sum(1)) / np.sqrt((normals0**2 + normals1**2).sum(1) + 1e-30)
    focal_length = min(pixels_per_radian(model.cameras[image]) / job.pixel[image] for image in pair)
    return angles * focal_length < job.options.links.max_epipolar_error_px


def measure_agreement(job: Job, model: SparseModel, pairs: Sequence[Pair]) -> Agreement:
    """Test every link between the model's images against their poses."""
    return {pair: float(epipolar_inliers(job, model, pair).mean()) for pair in registered_pairs(model, pairs)}


def contradicted_links(job: Job, agreement: Agreement) -> list[Pair]:
    """List the links of which most matches disagree with the model, the strongest first."""
    threshold = job.options.links.min_epipolar_inlier_ratio
    contradicted = (pair for pair, share in agreement.items() if share < threshold)
    return sorted(contradicted, key=lambda pair: (-job.graph.counts[pair], pair))


def contradicted_strong_share(job: Job, agreement: Agreement) -> float:
    """Return the share of the images' strongest links that the model contradicts."""
    strongest = strongest_pairs(job, agreement, job.options.links.num_checked_pairs_per_image)
    return len(set(strongest).intersection(contradicted_links(job, agreement))) / max(1, len(strongest))


def contested_images(job: Job, agreement: Agreement) -> list[int]:
    """List the images for which the matches against their poses are nearly as many as those in favour."""
    against, in_favour = Counter[int](), Counter[int]()
    contradicted = set(contradicted_links(job, agreement))
    for pair in agreement:
        for image in pair:
            (against if pair in contradicted else in_favour)[image] += job.graph.counts[pair]
    ratio = job.options.links.max_contradicting_match_ratio
    return sorted(image for image, count in against.items() if count > ratio * in_favour[image])


def name_links(job: Job, pairs: Sequence[Pair]) -> str:
    """Name the first few of these links, for a message."""
    named = ", ".join(f"{job.images[a].name} with {job.images[b].name}" for a, b in pairs[:_NAMED_LINKS])
    return named if len(pairs) <= _NAMED_LINKS else f"{named} and {len(pairs) - _NAMED_LINKS} more"


def _geocentric_fixes(job: Job, images: Collection[int]) -> dict[int, np.ndarray]:
    exifs = {image: job.images[image].exif for image in images}
    fixes = {image: (exif.latitude, exif.longitude, exif.altitude) for image, exif in exifs.items()}
    fixes = {image: fix for image, fix in fixes.items() if np.isfinite(fix).all()}
    return dict(
        zip(
            fixes,
            pycolmap.GPSTransform().ellipsoid_to_ecef(np.reshape([*fixes.values()], (-1, 3))),
            strict=True,
        )
    )


def gps_residuals(job: Job, model: SparseModel, unfitted: Collection[int] = ()) -> dict[int, float]:
    """Return each camera's metres from its fix under a robust similarity, or nothing if there is none.

    The `unfitted` images take no part in that similarity.
    """
    fixes = _geocentric_fixes(job, model.poses)
    is_fitted = np.array([image not in unfitted for image in fixes], bool)
    if is_fitted.sum() < _MIN_NUM_FIXES:
        return {}
    centres, geocentric = model.centres(np.array(list(fixes))), np.array(list(fixes.values()))
    ransac = pycolmap.RANSACOptions(max_error=job.options.georeference.wild_fix_m, random_seed=0)
    fit = pycolmap.estimate_sim3d_robust(centres[is_fitted], geocentric[is_fitted], ransac)
    if fit is None:
        return {}
    residuals = np.linalg.norm(fit["tgt_from_src"] * centres - geocentric, axis=1)
    return dict(zip(fixes, residuals.tolist(), strict=True))


def nearest_links(job: Job, pairs: Sequence[Pair]) -> list[Pair]:
    """Select the links between near neighbours by GPS, and all those of images without a fix."""
    fixes = _geocentric_fixes(job, {image for pair in pairs for image in pair})
    lengths = {
        (a, b): float(np.linalg.norm(fixes[a] - fixes[b])) for a, b in pairs if a in fixes and b in fixes
    }
    options, parts = job.options.links, DisjointSet(fixes)
    steps, strip_spacing, tree = [], 0.0, set()
    for pair in sorted(lengths, key=lengths.__getitem__):  # This is Kruskal's minimum spanning tree.
        joins_strips = min(parts.subset_size(image) for image in pair) >= job.options.mapper.min_model_size
        if parts.merge(*pair):
            tree.add(pair)
            steps.append(lengths[pair])
            strip_spacing = lengths[pair] if joins_strips else strip_spacing
    step = np.median(steps) if steps else 0
    limit = max(options.short_link_steps * step, options.short_link_strip_spacings * strip_spacing)
    return [pair for pair in pairs if lengths.get(pair, 0) <= limit or pair in tree]


def links_without_points(model: SparseModel, pairs: Sequence[Pair]) -> list[Pair]:
    """Select the links between a model's images that see none of the same points in it."""
    points = model.observations["point"]
    seen = {image: set(points[rows].tolist()) for image, rows in group_rows(model.observations["image"])}
    return [(a, b) for a, b in pairs if a in seen and b in seen and seen[a].isdisjoint(seen[b])]


def mend_folds(
    job: Job,
    model: SparseModel,
    pairs: Sequence[Pair],
    extend: Callable[[Sequence[Pair], SparseModel], list[SparseModel]],
) -> SparseModel:
    """Register again the images that weak links hold against stronger ones, and keep the better model.

    The maximum spanning tree of the links is cut where the model contradicts it. Either those links are
    false, or the weaker ones that join its parts in this model are. So the smaller parts are registered again
    without the weaker ones, and the model with which more matches agree wins.

    Args:
        job: The view graph and the options.
        model: The mapper's model.
        pairs: The verified pairs of its group.
        extend: Registers further images in a model, by the pairs that it is given.
    """
    options = job.options.links
    agreement = measure_agreement(job, model, pairs)
    for _ in range(options.max_num_mendings):
        tree, contradicted = strongest_pairs(job, agreement, 0), set(contradicted_links(job, agreement))
        num_cuts = len(contradicted.intersection(tree))
        # Where much of the tree is contradicted, the lens is wrong and not the links.
        if not num_cuts or num_cuts > max(1, options.max_cut_ratio * len(tree)):
            break
        parts = DisjointSet(model.poses)
        for pair in set(tree) - contradicted:
            parts.merge(*pair)
        suspects = {pair for pair in agreement if pair not in contradicted and not parts.connected(*pair)}
        largest = max(parts.subsets(), key=len)
        start = model.without_images(model.poses.keys() - largest)
        if len(largest) < job.options.mapper.min_model_size:
            break
        trials = extend([pair for pair in pairs if pair not in suspects], start)
        if not trials:
            break
        trial_agreement = measure_agreement(job, trials[0], pairs)
        if _num_agreeing_matches(job, trial_agreement) <= _num_agreeing_matches(job, agreement):
            break
        model, agreement = trials[0], trial_agreement
    return model


def _num_agreeing_matches(job: Job, agreement: Agreement) -> float:
    return sum(share * job.graph.counts[pair] for pair, share in agreement.items())
