"""From a folder of photos to hloc's files, COLMAP's models and the report: the public calls."""

import os
from numbers import Integral
from pathlib import Path
from typing import TypedDict, Unpack

from anyview.collection.progress import Listener
from anyview.collection.result import Collection
from anyview.errors import AnyviewError, require
from anyview.matching.describer import ModelSource, get_describer
from anyview.matching.matcher import checked_effort, checked_seed
from anyview.matching.search import DEFAULT_KEYPOINTS, Effort
from anyview.media import list_images
from anyview.weights import SHIPPED, model_file

Folder = str | os.PathLike[str]
REPORT = "report.html"


class Options(TypedDict, total=False):
    pairs: str | os.PathLike[str]
    neighbours: int
    effort: Effort
    max_keypoints: int
    model: ModelSource | None
    device: str | None
    seed: int
    workers: int | None
    scheduler: str | None
    progress: Listener | None


def collect(photos: Folder, out: Folder, **options: Unpack[Options]) -> Collection:
    """Describe and match a folder's photos; write features.h5, matches.h5, pairs.txt and report.html.

    Work already in `out` is reused, so after a kill or new photos, call it again.

    `pairs`: "auto", "all", "retrieval", "sequential", or a file with two names a line.
    `neighbours`: partners for each photo, in retrieval and in sequence.
    `workers`: local processes. `scheduler`: a Dask scheduler's address, in their place.
    `progress`: called with a `Progress` as work finishes; `print` will do.
    `effort`, `max_keypoints`, `model`, `device` and `seed` are those of `match` and `extract`.
    """
    return _run(Path(photos), Path(out), False, **options)


def reconstruct(photos: Folder, out: Folder, **options: Unpack[Options]) -> Collection:
    """`collect`, with the same options, and then database.db, sparse/0 and points.ply."""
    return _run(Path(photos), Path(out), True, **options)


def _run(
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
) -> Collection:
    require("collections", "faiss", "filelock", "h5py", "jinja2", "loky", "pycolmap")
    from anyview.collection import gather, hloc, mapping
    from anyview.collection.graph import Graph
    from anyview.collection.overview import overview
    from anyview.collection.pairs import METHODS, natural_order, read_pair_list
    from anyview.collection.settings import Settings
    from anyview.collection.store import CACHE, open_store
    from anyview.collection.workers import start_workers
    from anyview.report.pages import write_page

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
    model = model or SHIPPED
    settings = Settings(
        photos.resolve(),
        out.resolve() / CACHE,
        str(model if model_file(model) != Path(model) else Path(model).resolve()),
        get_describer(model, "cpu" if scheduler else device).fingerprint,
        None if device is None else str(device),
        int(max_keypoints),
        checked_effort(effort),
        checked_seed(seed),
    )
    if with_models:
        mapping.refuse_foreign_models(out, settings.cache)
    own_list = [] if isinstance(choice, str) else [Path(pairs).resolve()]
    if out.resolve() / "pairs.txt" in own_list:
        raise AnyviewError(f"{pairs}: would be overwritten by the run's own list; give it another name")

    with open_store(out, (*hloc.FILES, REPORT)) as store:
        with start_workers(workers, scheduler) as pool:
            graph = Graph(settings, store, *gather.describe_all(settings, names, pool, progress), {})
            gather.match_all(graph, choice, int(neighbours), pool, progress)
        warnings = hloc.write_hloc(graph, out)
        models = mapping.build_models(graph, out, progress) if with_models else []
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
        write_page("collection.html", out / REPORT, data=overview(graph, result, models))
    return result
