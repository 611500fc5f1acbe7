"""From a folder of photos to hloc's files and COLMAP's models: the stages in order."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from anyview.collection.cache.matches import CACHE, open_store
from anyview.collection.execute import gather
from anyview.collection.execute.workers import start_workers
from anyview.collection.export import hloc
from anyview.collection.graph import Graph
from anyview.collection.mapping import mapper
from anyview.collection.pairs.choice import METHODS
from anyview.collection.pairs.lists import read_pair_list
from anyview.collection.progress import Listener
from anyview.collection.result import Collection
from anyview.collection.settings import Settings
from anyview.errors import AnyviewError
from anyview.matching.features.describer import ModelSource, get_describer
from anyview.matching.features.model_files import model_file
from anyview.matching.matcher import checked_effort, checked_seed
from anyview.matching.options import DEFAULT_KEYPOINTS, Effort
from anyview.media.decode import list_images, natural_order
from anyview.weights import SHIPPED

REPORT = "report.html"


@contextmanager
def run_collection(
    photos: Path,
    out: Path,
    with_models: bool,
    /,
    *,
    pairs: str | os.PathLike[str] = "auto",
    neighbours: int = 10,
    effort: Effort = "auto",
    max_keypoints: int = DEFAULT_KEYPOINTS,
    model: ModelSource | None = None,
    device: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Listener | None = None,
) -> Iterator[tuple[Collection, Graph, list[Any]]]:
    """The result, its graph and its COLMAP models. The folder stays locked meanwhile, for the report."""
    counts = {
        "neighbours": neighbours,
        "max_keypoints": max_keypoints,
        "workers": 1 if workers is None else workers,
    }
    for name, value in counts.items():
        if not isinstance(value, Integral) or value < 1:
            raise AnyviewError(f"{name} must be a whole number of at least 1, not {value!r}")
    names = sorted((path.relative_to(photos).as_posix() for path in list_images(photos)), key=natural_order)
    if len(names) < 2:
        raise AnyviewError(f"{photos}: needs at least 2 photos, and holds {len(names)}")
    choice = str(pairs) if pairs in METHODS else read_pair_list(Path(pairs), names)
    model, options = model or SHIPPED, checked_effort(effort)
    settings = Settings(
        photos.resolve(),
        out.resolve() / CACHE,
        str(model if model_file(model) != Path(model) else Path(model).resolve()),
        get_describer(model, "cpu" if scheduler else device).fingerprint,
        None if device is None else str(device),
        int(max_keypoints),
        # Most pairs of a collection do not overlap, and its photos have nearer neighbours than a steep slant.
        replace(options, tilts=options.tilts if options.exhaustive else ()),
        checked_seed(seed),
    )
    if with_models:
        mapper.refuse_foreign_models(out, settings.cache)
    own_list = [] if isinstance(choice, str) else [Path(pairs).resolve()]
    if out.resolve() / "pairs.txt" in own_list:
        raise AnyviewError(f"{pairs}: would be overwritten by the run's own list; give it another name")

    with open_store(out, (*hloc.FILES, REPORT)) as store:
        with start_workers(workers, scheduler) as pool:
            graph = Graph(settings, store, *gather.describe_all(settings, names, pool, progress), {})
            gather.match_all(graph, choice, int(neighbours), pool, progress)
        warnings = hloc.write_hloc(graph, out)
        models = mapper.build_models(graph, out, progress) if with_models else []
        usable = [entry.name for entry in graph.entries]
        registered = [[usable[image_id - 1] for image_id in sorted(one.reg_image_ids())] for one in models]
        left_out = graph.left_out()
        if with_models:
            unplaced = set(usable).difference(left_out, *registered)
            left_out |= dict.fromkeys(
                sorted(unplaced), "matches other photos, but could not be placed in a model"
            )
        result = Collection(
            folder=out,
            pairs={(usable[a], usable[b]): count for (a, b), count in sorted(graph.counts.items())},
            groups=[[usable[index] for index in group] for group in graph.groups()],
            models=registered,
            left_out=left_out,
            warnings=warnings,
        )
        yield result, graph, models
