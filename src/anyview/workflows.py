"""The public calls that run a job and then report on it."""

import os
from pathlib import Path
from typing import TypedDict, Unpack

from anyview.collection.progress import Listener
from anyview.collection.result import Collection
from anyview.errors import require
from anyview.matching.features.describer import ModelSource
from anyview.matching.options import Effort

Folder = str | os.PathLike[str]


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
    return _run(Path(photos), Path(out), False, options)


def reconstruct(photos: Folder, out: Folder, **options: Unpack[Options]) -> Collection:
    """`collect`, with the same options, and then database.db, sparse/0 and points.ply."""
    return _run(Path(photos), Path(out), True, options)


def _run(photos: Path, out: Path, with_models: bool, options: Options) -> Collection:
    require("collections", "faiss", "filelock", "h5py", "jinja2", "loky", "pycolmap")
    from anyview.collection.run import REPORT, run_collection
    from anyview.report.collection import overview
    from anyview.report.pages import write_page

    with run_collection(photos, out, with_models, **options) as (result, graph, models):
        write_page("collection.html", out / REPORT, data=overview(graph, result, models))
    return result
