"""Which images overlap, and at which points."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anyview.matching.options import MatchOptions
from anyview.output import digest
from anyview.progress import Listener, Progress
from anyview.registration.direct.refinement import refine_transform
from anyview.registration.geometry.model_selection import select_transform
from anyview.registration.geometry.transforms import fit_transform, transfer_errors, transform_points
from anyview.registration.sampling.working_image import WorkingImage
from anyview.registration.sparse.correspondences import NotAlignedError, find_correspondences
from anyview.registration.sparse.star_matching import match_stars
from anyview.viewgraph.build import build_view_graph
from anyview.viewgraph.images import OpenedImage
from anyview.viewgraph.pairs.selectors import Screening
from anyview.viewgraph.settings import Settings
from anyview.viewgraph.store.features import ImageRecord
from anyview.viewgraph.store.links import PairGeometry
from anyview.viewgraph.verification import count_consistent_matches


@dataclass(frozen=True)
class LinkOptions:
    """How pairs are ranked, and which of their points enter the layout."""

    screening_keypoints: int = 1536  # of each image, by which all pairs are ranked
    max_points: int = 80  # of a link, in the layout
    # A match is kept when its residual is within the sum of these.
    inlier_error_ratio: float = 3.0  # times the held-out median error
    inlier_error_pixels: float = 0.5
    planar_max_error_samples: float = 0.6  # pixels of the overview; such a link is refined on the pixels
    # The refinement is dropped when it takes the matches' residual past the sum of these.
    refined_max_error_ratio: float = 1.5  # times the held-out median error
    refined_max_error_pixels: float = 0.1


_OPTIONS = LinkOptions()
_PAIRS = Screening()


class Link(NamedTuple):
    """Two images that overlap."""

    ends: tuple[int, int]  # their indices
    points: tuple[np.ndarray, np.ndarray]  # (N, 2) in each
    matrix: np.ndarray  # from the first to the second
    match_count: int


@dataclass(frozen=True)
class _PlanarVerifier:
    """Verifies a pair by its stars or its keypoints, and refines a planar fit on the pixels."""

    images: Sequence[WorkingImage]  # the view graph names each by its index
    options: MatchOptions
    min_keypoints = 0  # a field of stars may have none
    retries_failed_pairs = False

    def fingerprint(self, full_effort: bool) -> str:
        return digest(_OPTIONS, self.options)

    def screen(self, settings: Settings, image0: ImageRecord, image1: ImageRecord) -> int:
        first, second = self.images[int(image0.name)], self.images[int(image1.name)]
        if stars := match_stars(first.stars, second.stars):
            return _PAIRS.min_score + len(stars.points0)
        keypoints = _OPTIONS.screening_keypoints, _OPTIONS.screening_keypoints
        return count_consistent_matches((first.features, second.features), keypoints)

    def verify(
        self, settings: Settings, image0: ImageRecord, image1: ImageRecord, full_effort: bool
    ) -> PairGeometry:
        first, second = self.images[int(image0.name)], self.images[int(image1.name)]
        try:
            matches = find_correspondences(first, second, self.options, settings.seed)
        except NotAlignedError:
            return PairGeometry()
        finally:
            first.release_pyramids()
            second.release_pyramids()
        if matches.mirrored:
            return PairGeometry()
        source, target = matches.source, matches.target
        selection = select_transform(source, target)
        error = selection.median_errors[selection.kind]
        matrix = fit_transform(selection.kind, source, target)
        threshold = _OPTIONS.inlier_error_ratio * error + _OPTIONS.inlier_error_pixels
        inliers = np.flatnonzero(transfer_errors(matrix, source, target) <= threshold)
        kept = np.random.default_rng(settings.seed).permutation(inliers)[: _OPTIONS.max_points]
        source, target = source[kept], target[kept]
        if error < _OPTIONS.planar_max_error_samples * second.step and not matches.are_stars:
            refined = refine_transform(first, second, matrix, "homography", target)
            threshold = _OPTIONS.refined_max_error_ratio * error + _OPTIONS.refined_max_error_pixels
            if np.median(transfer_errors(refined, source, target)) < threshold:
                target = transform_points(refined, source)
        points = np.stack([source, target], 1)
        return PairGeometry(len(matches.source), model=selection.kind, matrix=matrix, points=points)


def find_links(
    images: Sequence[WorkingImage], options: MatchOptions, seed: int, listener: Listener | None
) -> list[Link]:
    """Build the images' view graph: rank all pairs by a quick match, and verify each one's best partners."""

    def report(progress: Progress) -> None:
        if listener is not None and progress.stage != "features":  # which were reported as they were opened
            listener(progress)

    graph = build_view_graph(
        [OpenedImage(str(index), image.features) for index, image in enumerate(images)],
        _PAIRS,
        verifier=_PlanarVerifier(images, options),
        max_keypoints=_OPTIONS.screening_keypoints,
        model=images[0].features.describer,
        seed=seed,
        progress=report,
    )
    found = {pair: graph.link(pair) for pair in graph.links()}
    return [
        Link(pair, (link.points[:, 0], link.points[:, 1]), link.matrix, link.match_count)
        for pair, link in found.items()
    ]
