"""Which images overlap, and at which points."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from anyview.matching.attempts import Attempts
from anyview.matching.options import MatchOptions
from anyview.progress import Listener, Meter
from anyview.registration.direct.refinement import refine_transform
from anyview.registration.geometry.model_selection import select_transform
from anyview.registration.geometry.transforms import fit_transform, transfer_errors, transform_points
from anyview.registration.sampling.working_image import WorkingImage
from anyview.registration.sparse.correspondences import NotAlignedError, find_correspondences
from anyview.registration.sparse.star_matching import match_stars


@dataclass(frozen=True)
class LinkOptions:
    """Which pairs are matched, and which of their points enter the layout."""

    screening_keypoints: int = 1536  # of each image, by which all pairs are ranked
    partners: int = 6  # the best so many of each image are matched in full
    min_screening_matches: int = 7  # consistent ones, for a pair to be matched
    rescue_partners: int = 3  # more are tried for an image that is still outside the largest group
    max_points: int = 80  # of a link, in the layout
    # A match is kept when its residual is within the sum of these.
    inlier_error_ratio: float = 3.0  # times the held-out median error
    inlier_error_pixels: float = 0.5
    planar_max_error_samples: float = 0.6  # pixels of the overview; such a link is refined on the pixels
    # The refinement is dropped when it takes the matches' residual past the sum of these.
    refined_max_error_ratio: float = 1.5  # times the held-out median error
    refined_max_error_pixels: float = 0.1


_OPTIONS = LinkOptions()


class Link(NamedTuple):
    """Two images that overlap."""

    ends: tuple[int, int]  # their indices
    points: tuple[np.ndarray, np.ndarray]  # (N, 2) in each
    matrix: np.ndarray  # from the first to the second
    match_count: int


def _screening_score(image0: WorkingImage, image1: WorkingImage, options: MatchOptions, seed: int) -> int:
    if stars := match_stars(image0.stars, image1.stars):
        return _OPTIONS.min_screening_matches + len(stars.points0)
    attempts = Attempts((image0.features, image1.features), options, seed)
    strongest = attempts.strongest((_OPTIONS.screening_keypoints, _OPTIONS.screening_keypoints))
    return len(attempts.consistent(attempts.match(strongest)))


def _link(images: Sequence[WorkingImage], a: int, b: int, options: MatchOptions, seed: int) -> Link:
    try:
        matches = find_correspondences(images[a], images[b], options, seed)
    finally:
        images[a].release_pyramids()
        images[b].release_pyramids()
    if matches.mirrored:
        raise NotAlignedError("one is the other's mirror image")
    source, target = matches.source, matches.target
    selection = select_transform(source, target)
    error = selection.median_errors[selection.kind]
    matrix = fit_transform(selection.kind, source, target)
    threshold = _OPTIONS.inlier_error_ratio * error + _OPTIONS.inlier_error_pixels
    inliers = np.flatnonzero(transfer_errors(matrix, source, target) <= threshold)
    kept = np.random.default_rng(seed).permutation(inliers)[: _OPTIONS.max_points]
    source, target = source[kept], target[kept]
    if error < _OPTIONS.planar_max_error_samples * images[b].step and not matches.are_stars:
        refined = refine_transform(images[a], images[b], matrix, "homography", target)
        threshold = _OPTIONS.refined_max_error_ratio * error + _OPTIONS.refined_max_error_pixels
        if np.median(transfer_errors(refined, source, target)) < threshold:
            target = transform_points(refined, source)
    return Link((a, b), (source, target), matrix, len(matches.source))


def find_links(
    images: Sequence[WorkingImage], options: MatchOptions, seed: int, listener: Listener | None
) -> list[Link]:
    """Rank all pairs by a quick match, and verify each image's best partners."""
    count = len(images)
    scores = np.full((count, count), -1)
    meter = Meter(listener, "comparing", count * (count - 1) // 2)
    for a, b in combinations(range(count), 2):
        scores[a, b] = scores[b, a] = _screening_score(images[a], images[b], options, seed)
        meter.advance(1)
    ranked = np.argsort(-scores, kind="stable")[:, :-1].tolist()
    pairs = {
        (min(a, b), max(a, b))
        for a in range(count)
        for b in ranked[a][: _OPTIONS.partners]
        if scores[a, b] >= _OPTIONS.min_screening_matches
    }
    links, groups = [], DisjointSet(range(count))
    meter = Meter(listener, "matches", len(pairs))

    def attempt(a: int, b: int) -> None:
        with suppress(NotAlignedError):
            links.append(_link(images, a, b, options, seed))
            groups.merge(a, b)

    for pair in sorted(pairs):
        attempt(*pair)
        meter.advance(1)
    for a in range(count):
        untried = [b for b in ranked[a] if (min(a, b), max(a, b)) not in pairs and not groups.connected(a, b)]
        for b in untried[: _OPTIONS.rescue_partners]:
            if not groups.connected(a, b) and 2 * groups.subset_size(a) <= count:
                pairs.add((min(a, b), max(a, b)))
                attempt(a, b)
    return links
