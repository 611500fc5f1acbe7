"""Telling a folder's listing which of its files are earlier results, and so no input."""

import logging
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from anyview.output.manifest import HIDDEN_FOLDER, Manifest, manifest_name
from anyview.output.migration import results_of_earlier_releases

_logger = logging.getLogger(__name__)


def without_results(paths: Sequence[Path], folder: Path, place: Path | None = None) -> list[Path]:
    """The files of a listing, less the results that would enter a job a second time.

    Those are anyview's illustrations, the results that were made from images in this same folder, and the
    earlier result at `place`. Results from elsewhere stay, so that one job can read what another wrote.
    A file that has changed since it was written is the user's, and stays too.

    Args:
        paths: Files in `folder` or below it.
        folder: The folder that was listed.
        place: The file or folder that the job will write, if it writes.
    """
    root = Path(os.path.realpath(folder))
    own = None if place is None else Path(os.path.realpath(place))
    if own is not None and root.is_relative_to(own):  # a part of the earlier result is the input
        own = None
    has_no_manifest = own is not None and not (own / manifest_name(None)).exists()
    unlisted_results = results_of_earlier_releases(own) if own and has_no_manifest else set()
    has_manifests = cache(lambda home: (home / HIDDEN_FOLDER).is_dir())
    read_manifest = cache(lambda home, name: Manifest.read(home / manifest_name(name)))

    @cache
    def was_made_from_here(home: Path, file_name: str | None, job: str) -> bool:
        sources = (home / name for name in read_manifest(home, file_name).sources.get(job, []))
        return any(source.exists() and source.resolve().is_relative_to(root) for source in sources)

    def is_result(path: Path) -> bool:
        if path in unlisted_results:
            return True
        for home, file_name in ((path.parent, path.name), *((parent, None) for parent in path.parents)):
            if not has_manifests(home):
                continue
            entry = read_manifest(home, file_name).files.get(path.relative_to(home).as_posix())
            if entry is None:
                continue
            is_own = own is not None and path.is_relative_to(own)
            is_unwanted = is_own or entry.is_illustration or was_made_from_here(home, file_name, entry.job)
            if is_unwanted and entry.describes(path):
                return True
        return False

    results = [path for path in paths if is_result(Path(os.path.realpath(path)))]
    if results:
        _logger.info("Passing over %d of anyview's own results, such as %s", len(results), results[0])
    passed_over = set(results)
    return [path for path in paths if path not in passed_over]
