"""Links by stars or keypoints, for images that correlation cannot join: turned, zoomed or slanted."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from anyview.matching.options import MatchOptions
from anyview.output import digest
from anyview.progress import Listener, Progress, metered
from anyview.registration.geometry.model_selection import TWO_FOLDS, select_transform
from anyview.registration.geometry.transforms import fit_transform, transfer_errors
from anyview.registration.mosaicking.link import Link, Pair, groups_of
from anyview.registration.mosaicking.linking.by_correlation import Correlator
from anyview.registration.mosaicking.sources import Sources
from anyview.registration.sampling.working_image import WorkingImage
from anyview.registration.settings import RegistrationSettings
from anyview.registration.sparse.correspondences import NotAlignedError, find_correspondences
from anyview.registration.sparse.star_matching import match_stars
from anyview.viewgraph.build import build_view_graph
from anyview.viewgraph.images import OpenedImage
from anyview.viewgraph.pairs.selection import similar_pairs
from anyview.viewgraph.pairs.selectors import PairMatcher
from anyview.viewgraph.settings import Settings
from anyview.viewgraph.store.features import ImageRecord
from anyview.viewgraph.store.links import PairGeometry
from anyview.viewgraph.verification import count_consistent_matches

MAX_IMAGES = 300  # whose keypoints are held at once
_SCREENING_KEYPOINTS = 1536  # of each image, by which pairs are ranked
_PREPARED_KEYPOINTS = 2048  # which are described while the image's pyramid is at hand
_MIN_SCREENING_MATCHES = 7
_SCREENED_PARTNERS = 24  # of each image; past so many, they are chosen by retrieval and by their order
_VERIFIED_PARTNERS = 6  # of each image, the best by screening
_RESCUE_PARTNERS = 3  # more, however they screened, for an image that is still apart
_INLIER_ERROR_RATIO = 3.0  # times the held-out median error
_INLIER_ERROR_PIXELS = 0.5  # on top of that
_MIN_BLOCKS = 12  # with so many, the more precise block matches stand for the link
_MIN_BLOCK_AGREEMENT = 0.5
_STAR_AGREEMENT = 1.0  # triangles leave no doubt, and a sky has few textured blocks


@dataclass(frozen=True)
class _PlanarVerifier:
    """Verifies a pair by its stars or its keypoints, and keeps the matches that lie on one plane."""

    images: Sequence[WorkingImage]  # the view graph names each by its index
    options: MatchOptions
    min_keypoints = 0  # a field of stars may have none
    retries_failed_pairs = False

    def fingerprint(self, full_effort: bool) -> str:
        return digest(self.options)

    def screen(self, settings: Settings, image0: ImageRecord, image1: ImageRecord) -> int:
        first, second = self.images[int(image0.name)], self.images[int(image1.name)]
        if stars := match_stars(first.stars, second.stars):
            return _MIN_SCREENING_MATCHES + len(stars.points0)
        keypoints = _SCREENING_KEYPOINTS, _SCREENING_KEYPOINTS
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
        selection = select_transform(source, target, options=TWO_FOLDS)
        matrix = fit_transform(selection.kind, source, target)
        threshold = _INLIER_ERROR_RATIO * selection.median_errors[selection.kind] + _INLIER_ERROR_PIXELS
        points = np.stack([source, target], 1)[transfer_errors(matrix, source, target) <= threshold]
        return PairGeometry(
            len(points), model="stars" if matches.are_stars else selection.kind, matrix=matrix, points=points
        )


@dataclass(frozen=True)
class _AcrossGroups:
    """Screens the pairs that the known links do not join, and verifies each image's best partners."""

    links: Collection[Link]
    blank: Collection[int]

    def select(self, matcher: PairMatcher) -> None:
        count = len(matcher.graph.images)
        groups = groups_of(self.links, range(count))
        apart = {pair for pair in combinations(range(count), 2) if not groups.connected(*pair)}
        apart = {(a, b) for a, b in apart if a not in self.blank and b not in self.blank}
        if len(apart) > _SCREENED_PARTNERS * count:
            following = {(a, a + step) for a in range(count) for step in (1, 2)}
            apart &= similar_pairs(matcher.graph, _SCREENED_PARTNERS) | following
        scores = matcher.screen(apart, "comparing")
        partners: dict[int, list[Pair]] = {index: [] for index in range(count)}
        for pair in sorted(scores, key=lambda pair: (-scores[pair], pair)):
            for end in pair:
                partners[end].append(pair)
        best = {pair for pairs in partners.values() for pair in pairs[:_VERIFIED_PARTNERS]}
        matcher.match({pair for pair in best if scores[pair] >= _MIN_SCREENING_MATCHES}, "matches")

        for pair in matcher.graph.links():
            groups.merge(*pair)
        for index, pairs in partners.items():
            untried = [pair for pair in pairs if pair not in matcher.graph.counts]
            for pair in untried[:_RESCUE_PARTNERS]:
                if not groups.connected(*pair) and 2 * groups.subset_size(index) <= count:
                    matcher.match([pair], None)
                    if matcher.graph.counts[pair]:
                        groups.merge(*pair)


def link_by_keypoints(
    sources: Sources,
    correlator: Correlator,
    known: Collection[Link],
    blank: Collection[int],
    settings: RegistrationSettings,
    listener: Listener | None,
) -> Mapping[Pair, Link]:
    """Find links between the groups that the known links make."""
    options = settings.match_options
    if not options.exhaustive:  # neighbours in a mosaic are seen from much the same side
        options = replace(options, tilts=())
    images = []
    for index in metered(range(len(sources)), listener, "features"):
        images.append(sources.working(index).described(_PREPARED_KEYPOINTS))

    def report(progress: Progress) -> None:
        if listener is not None and progress.stage != "features":
            listener(progress)

    graph = build_view_graph(
        [OpenedImage(str(index), image.features) for index, image in enumerate(images)],
        _AcrossGroups(known, blank),
        verifier=_PlanarVerifier(images, options),
        max_keypoints=_SCREENING_KEYPOINTS,
        model=settings.describer,
        seed=settings.seed,
        progress=report,
    )
    links = {}
    for pair in graph.links():
        found = graph.link(pair)
        points, agreement = (found.points[:, 0], found.points[:, 1]), _STAR_AGREEMENT
        if found.model != "stars":
            blocks = correlator.blocks(pair, found.matrix)
            agreement = blocks.share
            if len(blocks.source) >= _MIN_BLOCKS and agreement >= _MIN_BLOCK_AGREEMENT:
                points = blocks.source, blocks.target
        links[pair] = Link(pair, points, found.matrix, agreement)
    return links
