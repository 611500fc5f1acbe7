"""Visual localisation: retrieval, matching, alignment of the model's patches, and then absolute pose."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from anyview.errors import AnyviewError
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.matcher import checked_seed
from anyview.matching.matches import Matches
from anyview.matching.network.describer import Describer, get_describer
from anyview.matching.options import DEFAULT_KEYPOINTS, EFFORTS, WORKING_PIXELS
from anyview.matching.refine.subpixel import refine
from anyview.matching.search import search
from anyview.media.images import read_grey
from anyview.output import digest, undo_interrupted_commit
from anyview.reconstruction.locate.resection import estimate_absolute_pose
from anyview.reconstruction.pixel_frames import colmap_from_shown, from_colmap
from anyview.reconstruction.record import CACHE, Record, read_run, read_sparse_model, reporting_solver_errors
from anyview.reconstruction.result import Location
from anyview.reconstruction.sparse import SparseModel
from anyview.viewgraph.build import build_view_graph
from anyview.viewgraph.images import OpenedImage
from anyview.viewgraph.pairs.selectors import PairMatcher
from anyview.viewgraph.retrieval import compute_vlad, most_similar, retrieval_weights
from anyview.viewgraph.settings import Settings
from anyview.viewgraph.store.feature_files import FeatureFile
from anyview.viewgraph.store.features import ImageRecord
from anyview.viewgraph.store.links import PairGeometry
from anyview.viewgraph.verification import count_consistent_matches, recent_features
from anyview.weights import SHIPPED

_logger = logging.getLogger(__name__)
_QUERY = "/query"  # no image of a model has a name that starts so


@dataclass(frozen=True)
class LocalisationOptions:
    retrieved_images: int = 20  # of the model, which are screened against the query
    matched_images: int = 4  # the best of those
    full_effort_images: int = 2  # the very best, when none of them has matched
    keypoints: int = 2048  # in each image, for retrieval and the first attempt
    screened_query_keypoints: int = 1024
    # A point of the model is sought this near to a match, as a share of the image's longer side.
    max_guide_distance: float = 0.08
    max_unaligned_guide_distance: float = 0.01  # likewise, for the match's prediction to be used as it is
    min_correlation: float = 0.8  # the NCC of an aligned patch
    enough_aligned_points: int = 60  # with fewer, the matches' predictions are used too


_OPTIONS = LocalisationOptions()


class _QueryPairs:
    """Pairs the last image, which is the query, with the others that screen best against it."""

    def select(self, matcher: PairMatcher) -> None:
        query = len(matcher.graph.images) - 1
        pairs = [(index, query) for index in range(query)]
        ranked = sorted(pairs, key=matcher.screen(pairs, None).__getitem__, reverse=True)
        for pair in ranked[: _OPTIONS.matched_images]:  # one at a time, so that the graph keeps this order
            matcher.match([pair], None)
        if not any(matcher.graph.counts.values()):
            matcher.match(ranked[: _OPTIONS.full_effort_images], None, full_effort=True)


class _QueryVerifier:
    """Its links hold the inliers in working pixels, each with its local affine matrix."""

    min_keypoints = 1
    retries_failed_pairs = False

    def fingerprint(self, full_effort: bool) -> str:
        return digest(_OPTIONS, full_effort)

    def screen(self, settings: Settings, image0: ImageRecord, image1: ImageRecord) -> int:
        keypoints = _OPTIONS.keypoints, _OPTIONS.screened_query_keypoints
        features = _features(settings, image0), _features(settings, image1)
        return count_consistent_matches(features, keypoints)

    def verify(
        self, settings: Settings, image0: ImageRecord, image1: ImageRecord, full_effort: bool
    ) -> PairGeometry:
        options = replace(EFFORTS["fast"], first_keypoints=_OPTIONS.keypoints)
        if full_effort:
            options = replace(EFFORTS["auto"], tilts=())
        features = _features(settings, image0), _features(settings, image1)
        outcome = search(*features, (DEFAULT_KEYPOINTS, DEFAULT_KEYPOINTS), options, settings.seed)
        if outcome.fit is None or outcome.mirrored:
            return PairGeometry()
        inliers = outcome.fit.inliers
        return PairGeometry(
            len(inliers), points=np.stack([inliers.points0, inliers.points1], 1), affines=inliers.maps
        )


def _features(settings: Settings, image: ImageRecord) -> LazyFeatures:
    return recent_features(image.stored, settings.describer())


class _ModelImage(NamedTuple):
    model_index: int
    record: ImageRecord
    file: FeatureFile


class _Correspondences(NamedTuple):
    """Pixels of the query, each with the point of the model that it shows."""

    points: np.ndarray  # (N,) rows of the model's points
    pixels: np.ndarray  # (N, 2) in the query, at its working size
    correlations: np.ndarray  # (N,)


class Locator:
    """The largest model of a run folder, in which new images are located."""

    def __init__(self, run: Path, device: str | None, seed: int) -> None:
        self._seed = checked_seed(seed)
        undo_interrupted_commit(run)
        record = read_run(run)
        stored = read_sparse_model(run / "sparse" / "0")
        self._model = SparseModel.from_colmap(stored)
        if not self._model.poses:
            raise AnyviewError(f"{run / 'sparse' / '0'}: COLMAP's model there holds no photos")
        self._images = [
            _open_model_image(run, record, index, stored.image(index + 1).name) for index in self._model.poses
        ]
        self._describer = _choose_describer(record.model, self._images, device)
        self._vlads = [self._vlad(image) for image in self._images]

    def _vlad(self, image: _ModelImage) -> np.ndarray:
        if image.file.vlad_weights == retrieval_weights():
            return image.record.read("vlad")
        return compute_vlad(self._features(image), _OPTIONS.keypoints)

    def _features(self, image: _ModelImage) -> LazyFeatures:
        """Descriptors of other weights than the query's are never used: the image is described again."""
        if image.file.weights == self._describer.fingerprint:
            return image.file.load(self._describer)
        return LazyFeatures(image.file.grey(), self._describer)

    def locate(self, path: Path) -> Location:
        query = LazyFeatures(read_grey(path, WORKING_PIXELS), self._describer)
        links = self._links(query)
        if not links:
            return Location(str(path), False)
        found = (self._correspondences(image, link, query) for image, link in links)
        points, pixels, correlations = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(-correlations, kind="stable")
        aligned_count = (correlations > _OPTIONS.min_correlation).sum()
        if aligned_count >= _OPTIONS.enough_aligned_points:
            order = order[:aligned_count]
        best = order[np.unique(points[order], return_index=True)[1]]

        nearest, link = links[0]
        x, y = link.affines.mean(0) @ colmap_from_shown(nearest.record)[0, :2]
        with reporting_solver_errors(path):
            pose = estimate_absolute_pose(
                query.image.full_size(pixels[best]),
                self._model.xyz[points[best]],
                query.image,
                self._model.cameras[nearest.model_index],
                float(np.arctan2(y, x)),
                self._seed,
            )
        return Location(str(path), False) if pose is None else Location(str(path), True, *pose)

    def _links(self, query: LazyFeatures) -> list[tuple[_ModelImage, PairGeometry]]:
        """A few of the model's images that overlap the query, the likeliest first."""
        if not len(query.strongest(_OPTIONS.keypoints).points):
            return []
        (rows,) = most_similar(
            [compute_vlad(query, _OPTIONS.keypoints)], self._vlads, _OPTIONS.retrieved_images
        )
        retrieved = {self._images[row].record.name: self._images[row] for row in rows}
        opened = [OpenedImage(name, self._features(image)) for name, image in retrieved.items()]
        graph = build_view_graph(
            [*opened, OpenedImage(_QUERY, query)],
            _QueryPairs(),
            verifier=_QueryVerifier(),
            max_keypoints=_OPTIONS.keypoints,
            model=self._describer,
            seed=self._seed,
        )
        linked = (pair for pair, count in graph.counts.items() if count)
        return [(retrieved[graph.images[pair[0]].name], graph.link(pair)) for pair in linked]

    def _correspondences(
        self, image: _ModelImage, link: PairGeometry, query: LazyFeatures
    ) -> _Correspondences:
        """Predict each of the image's points by the nearest match, and align its patch in the query."""
        reference = LazyFeatures(image.file.grey(), self._describer)
        observations = self._model.observations[self._model.observations["image"] == image.model_index]
        points = reference.image.working_size(from_colmap(observations["xy"], image.record))
        distances, nearest = KDTree(link.points[:, 0]).query(points)
        guides, affines = link.points[nearest], link.affines[nearest]
        predicted = guides[:, 1] + np.einsum("nij,nj->ni", affines, points - guides[:, 0])
        relative_distances = distances / max(reference.image.pixels.shape)
        kept = (relative_distances < _OPTIONS.max_guide_distance) & query.image.shows(predicted)

        guesses = Matches(points, predicted, affines, np.ones(len(points), np.float32), distances)[kept]
        found = refine(guesses, reference.view, query.view)
        is_aligned = found.scores > _OPTIONS.min_correlation
        pixels = np.where(is_aligned[:, None], found.points1, guesses.points1)
        usable = is_aligned | (relative_distances[kept] < _OPTIONS.max_unaligned_guide_distance)
        return _Correspondences(observations["point"][kept][usable], pixels[usable], found.scores[usable])


def _open_model_image(run: Path, record: Record, index: int, name: str) -> _ModelImage:
    key = record.photos.get(name, "")
    try:
        file = FeatureFile.open(run / CACHE, key if key.isalnum() else "")
        return _ModelImage(index, file.record(name), file)
    except AnyviewError as error:
        raise AnyviewError(f"{run}: its cache lacks {name}; run `anyview reconstruct` again") from error


def _choose_describer(model: str, images: Sequence[_ModelImage], device: str | None) -> Describer:
    """The run's own weights or, if their file has changed or gone, the shipped ones."""
    shipped = get_describer(SHIPPED, device)
    try:
        describer = get_describer(model, device)
    except AnyviewError:
        describer = shipped
    for candidate in (describer, shipped):
        if all(image.file.weights == candidate.fingerprint for image in images):
            return candidate
    _logger.warning(
        "%s: has changed or gone since the run, so its photos are described again with %s", model, SHIPPED
    )
    return shipped
