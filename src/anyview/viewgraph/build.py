"""Describing every image and matching the chosen pairs, doing only what the store lacks."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from anyview.errors import AnyviewError
from anyview.matching.matcher import checked_seed
from anyview.matching.network.describer import Describer, ModelSource, get_describer
from anyview.matching.network.model_files import model_file
from anyview.matching.options import DEFAULT_KEYPOINTS, WORKING_PIXELS, FeatureOptions
from anyview.output import digest
from anyview.progress import Listener, Meter
from anyview.viewgraph.executors import Dask, Executor, Serial
from anyview.viewgraph.graph import Pair, ViewGraph
from anyview.viewgraph.images import ImageFile, Images, InputImage, input_images
from anyview.viewgraph.pairs.selection import pairs_worth_retrying
from anyview.viewgraph.pairs.selectors import PairSelector, Retrieval
from anyview.viewgraph.retrieval import retrieval_fingerprint
from anyview.viewgraph.settings import Settings
from anyview.viewgraph.store.features import ImageRecord, StoredFeatures
from anyview.viewgraph.store.memory import MemoryStore
from anyview.viewgraph.store.protocol import Store
from anyview.viewgraph.tasks import describe_image, runs_quantised, screen_pairs, verify_pairs
from anyview.viewgraph.verification import PairVerifier, TwoViewVerifier, recent_features
from anyview.weights import SHIPPED, SHIPPED_NAMES

# Raise this when the code, and not its options, changes what reading or extraction gives.
_FEATURES_REVISION = 5
_TILE_SIDE = 4  # images along each side of the block of pairs that one task takes
_DEFAULT_PAIRS = Retrieval(10)


def build_view_graph(
    images: Images,
    pairs: PairSelector = _DEFAULT_PAIRS,
    store: Store | None = None,
    executor: Executor | None = None,
    *,
    verifier: PairVerifier | None = None,
    max_keypoints: int = DEFAULT_KEYPOINTS,
    max_size: int | None = None,
    model: ModelSource | Describer | None = None,
    device: str | None = None,
    seed: int = 0,
    progress: Listener | None = None,
) -> ViewGraph:
    """Describe a set of images, and find which of them overlap by matching and verifying chosen pairs.

    An image that cannot be read is left out, and named in the graph's `skipped`.

    Args:
        images: A folder; or files, arrays and PIL images, in a list or in a mapping from their names.
        pairs: Which pairs to try: `Retrieval`, `AllPairs`, `Sequential`, `Screening` or `Listed`.
        store: Where features and links are kept and reused. The default is a new `MemoryStore`.
        executor: Where the work runs: `Serial`, which is the default, `Processes` or `Dask`.
        verifier: How a pair is judged. The default is `TwoViewVerifier()`.
        max_keypoints: The most that are described in each image.
        max_size: The longer side at which images are read. The default is 2 megapixels.
        model: As for `match`. Other processes can load only a name or a file.
        device: As for `match`.
        seed: As for `match`.
        progress: Called with a `Progress` as work finishes.

    Returns:
        The usable images, and the links between them.

    Raises:
        AnyviewError: The model cannot be loaded, the store cannot be written, or the workers were lost.

    Examples:
        >>> graph = build_view_graph("photos", pairs=Retrieval(10), store=MemoryStore(), executor=Serial())
        >>> print([[graph.images[index].name for index in group] for group in graph.groups()])
    """
    store, executor = store or MemoryStore(), executor or Serial()
    verifier = verifier or TwoViewVerifier()
    # A cluster's GPUs are not the caller's.
    own_device = "cpu" if isinstance(executor, Dask) else device
    describer = model if isinstance(model, Describer) else get_describer(model, own_device)
    settings = Settings(
        portable_model(model) if isinstance(model, str | os.PathLike | None) else describer,
        describer.fingerprint,
        device,
        max_keypoints,
        max_size,
        checked_seed(seed),
    )
    graph = ViewGraph(settings, store, [], {})
    _describe_images(graph, input_images(images), executor, verifier.min_keypoints, progress)
    if len(graph.images) < 2:
        return graph
    matcher = _Matcher(graph, verifier, executor, progress)
    try:
        pairs.select(matcher)
        if verifier.retries_failed_pairs:
            matcher.match(pairs_worth_retrying(graph), "hard matches", full_effort=True)
    finally:
        recent_features.cache_clear()
    return graph


def portable_model(model: object) -> str:
    """The model's name or file, in a form that holds in any working folder."""
    model = model or SHIPPED
    return str(model if model in SHIPPED_NAMES else model_file(model).resolve())


def _why_unreadable(image: InputImage, error: AnyviewError) -> str:
    path: Path | None = image.path if isinstance(image, ImageFile) else None
    return str(error).removeprefix(f"{path}: ")


def _describe_images(
    graph: ViewGraph,
    images: Sequence[InputImage],
    executor: Executor,
    min_keypoints: int,
    listener: Listener | None,
) -> None:
    """Fill the graph's `images` and `skipped`."""
    settings, store = graph.settings, graph.store
    meter = Meter(listener, "features", len(images))
    ((_, is_quantised),) = executor.run(runs_quantised, [(settings,)])
    network = settings.weights, is_quantised, retrieval_fingerprint()
    options = FeatureOptions(), settings.max_keypoints, settings.max_size or WORKING_PIXELS
    found: dict[str, StoredFeatures] = {}
    missing = []
    for image in images:
        if image.name.encode(errors="replace").decode() != image.name:
            graph.skipped[ascii(image.name)[1:-1]] = "its name is not valid UTF-8"
        else:
            try:
                key = digest(_FEATURES_REVISION, image.fingerprint(), network, options)
            except AnyviewError as error:
                graph.skipped[image.name] = _why_unreadable(image, error)
            else:
                if (stored := store.find_features(key, settings.weights)) is None:
                    missing.append((settings, store.feature_packer(), key, image))
                    continue
                found[image.name] = stored
        meter.advance(1, was_work=False)

    for (*_, image), result in executor.run(describe_image, missing):
        if isinstance(result, AnyviewError):
            graph.skipped[image.name] = _why_unreadable(image, result)
        else:
            store.add_features(result)
            found[image.name] = result
        meter.advance(1)

    for record in (found[image.name].record(image.name) for image in images if image.name in found):
        if record.keypoints < min_keypoints:
            graph.skipped[record.name] = f"has too little detail ({record.keypoints} keypoints)"
        else:
            graph.images.append(record)


def _tile(pair: Pair) -> Pair:
    """The block of the matrix of all pairs in which this pair lies."""
    return pair[0] // _TILE_SIDE, pair[1] // _TILE_SIDE


@dataclass(frozen=True)
class _Matcher:
    """The `PairMatcher` that a selector is given."""

    graph: ViewGraph
    verifier: PairVerifier
    executor: Executor
    listener: Listener | None

    def _batches(self, pairs: Collection[Pair]) -> Iterator[list[tuple[ImageRecord, ImageRecord]]]:
        """A task's pairs share few images, which cost more to load than a pair does to match."""
        images = self.graph.images
        for _, batch in groupby(sorted(sorted(pairs), key=_tile), _tile):
            yield [(images[a], images[b]) for a, b in batch]

    def _meter(self, stage: str | None, total: int) -> Meter:
        return Meter(self.listener if stage else None, stage or "", total)

    def screen(self, pairs: Collection[Pair], stage: str | None) -> dict[Pair, int]:
        index = {image.name: index for index, image in enumerate(self.graph.images)}
        scores, meter = {}, self._meter(stage, len(pairs))
        jobs = ((self.graph.settings, self.verifier, batch) for batch in self._batches(pairs))
        for (_, _, batch), batch_scores in self.executor.run(screen_pairs, jobs):
            for (image0, image1), score in zip(batch, batch_scores, strict=True):
                scores[index[image0.name], index[image1.name]] = score
            meter.advance(len(batch))
        return scores

    def match(self, pairs: Collection[Pair], stage: str | None, *, full_effort: bool = False) -> None:
        graph, method = self.graph, self.verifier.fingerprint(full_effort)

        def link_key(image0: ImageRecord, image1: ImageRecord) -> str:
            return digest(method, graph.settings.seed, image0.stored.key, image1.stored.key)

        keys = {(a, b): link_key(graph.images[a], graph.images[b]) for a, b in sorted(pairs)}
        missing = [pair for pair, key in keys.items() if graph.store.match_count(key) is None]
        meter = self._meter(stage, len(missing))
        jobs = ((graph.settings, self.verifier, batch, full_effort) for batch in self._batches(missing))
        for (_, _, batch, _), links in self.executor.run(verify_pairs, jobs):
            graph.store.add_links({link_key(*pair): link for pair, link in zip(batch, links, strict=True)})
            meter.advance(len(batch))
        graph.link_keys.update(keys)
        graph.counts.update({pair: graph.store.match_count(key) or 0 for pair, key in keys.items()})
