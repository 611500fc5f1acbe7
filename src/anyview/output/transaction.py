"""A run's output as a transaction: claim the names, stage the files, and commit all of them or none."""

import logging
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from anyview.errors import AnyviewError, WriteError
from anyview.output.caches import PARTIAL_FILES, flush_to_disk
from anyview.output.destinations import Destination, identity
from anyview.output.fingerprints import file_hash
from anyview.output.manifest import Entry, Manifest
from anyview.output.place import Place

_logger = logging.getLogger(__name__)
_MAX_RECORDED_SOURCES = 100  # enough to tell which folders a result came from


class _Plan(NamedTuple):
    destination: Destination
    manifest: Manifest
    changes: dict[str, str | None]  # each new file's hash, and None for a file that goes

    def by_path(self) -> list[tuple[Path, str | None]]:
        return [(self.destination.place.folder / name, new_hash) for name, new_hash in self.changes.items()]


def _paths(sources: Iterable[object]) -> list[Path]:
    return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


class Output:
    """What `output` gives. Names are POSIX paths inside the folder of results.

    Attributes:
        basis: A digest of the inputs and settings behind the folder's files, which the job may set. An
            earlier file that the run does not make again is kept if it had the same basis, and else is stale.
        sources: The images that the result is made from. A listing of their folder passes over the result.
    """

    def __init__(self, folder: Path | None, inputs: Iterable[object], job: str, locks: ExitStack) -> None:
        self.basis: str | None = None
        self.sources: Iterable[object] = ()
        self._job, self._locks = job, locks
        self._inputs = {identity(path) for path in _paths(inputs)}
        self._destinations: list[Destination] = []
        self._named: set[object] = set()
        self._has_failed = False
        self._last_staged = folder  # the file that a failed write is reported for
        self._results: Destination | None = None
        if folder is not None:
            if folder.exists() and not folder.is_dir():
                raise WriteError(f"{folder}: is a file; name a folder")
            self._results = self._open(Place(Path(os.path.realpath(folder)), None, folder))

    def _open(self, place: Place) -> Destination:
        self._locks.enter_context(place.locked())
        self._destinations.append(Destination(place, self._job, self._inputs))
        return self._destinations[-1]

    @property
    def _folder(self) -> Destination:
        if self._results is None:
            raise ValueError("this output has no folder of results")
        return self._results

    def claim(self, *names: str) -> None:
        """Say which files the run will make, so that it is refused now and not after its work."""
        for name in set(names) - self._folder.claimed:
            self._folder.check(name)
        self._folder.claimed.update(names)

    def stage(self, name: str, *, is_illustration: bool = False) -> Path:
        """Give the path at which to write one file of the folder, or to make a subfolder and fill it.

        An illustration is a plot or an overlay for people to look at, which no job takes for input.
        """
        if is_illustration:
            self._folder.illustrations.add(name)
        return self._staging_path(self._folder.place, name)

    def named(self, path: Path, *, replaces_any_file: bool = True, is_illustration: bool = False) -> Path:
        """Lock a single file, and give the path at which to write it. If nothing is written, nothing changes.

        A file that the user named is replaced, unless it is an input. Pass `replaces_any_file=False` for a
        name that was derived, or that a slip could have given: then only our own unchanged file is replaced.
        """
        destination = self._open_file(path)
        destination.replaces_any_file = replaces_any_file
        name = destination.place.file_name or ""
        destination.check(name)
        if is_illustration:
            destination.illustrations.add(name)
        return self._staging_path(destination.place, name)

    def numbered_illustrations(self, path: Path, length: int) -> list[Path]:
        """Give the paths at which to write NAME-1, NAME-2 and on, which replace only our own unchanged files.

        The series has one lock, that of `path`, since a lock for each would run out of open files.
        """
        self._reserve(path)
        destination = self._open(Place(Path(os.path.realpath(path.parent)), path.name, path))
        names = [f"{path.stem}-{number}{path.suffix}" for number in range(1, length + 1)]
        destination.add_series(names)
        for name in names:
            self._reserve(path.with_name(name))
            destination.check(name)
        destination.illustrations.update(names)
        return [self._staging_path(destination.place, name) for name in names]

    def _reserve(self, path: Path) -> None:
        self._last_staged = path
        if identity(path) in self._named:
            raise WriteError(f"{path}: is named for two of the results; choose another name")
        self._named.add(identity(path))

    def _open_file(self, path: Path) -> Destination:
        self._reserve(path)
        real = Path(os.path.realpath(path))
        if real.exists() and not real.is_file():
            raise WriteError(f"{path}: is {'a folder' if real.is_dir() else 'not a plain file'}; name a file")
        return self._open(Place(real.parent, real.name, path))

    def beside(self, path: Path, role: str) -> tuple[Path, Path]:
        """Give the name of the illustration NAME-role.jpg beside a result, and the path at which to write it.

        Where a user's file has that name, the illustration takes the next free one, NAME-role-2.jpg and on.
        """
        usual = path.parent / f"{path.stem}-{role}.jpg"
        for number in count(1):
            shown = usual if number == 1 else usual.with_stem(f"{usual.stem}-{number}")
            if identity(shown) in self._named or shown.is_dir() or shown.is_symlink():
                continue
            destination = self._open_file(shown)
            if destination.objection(shown.name) is None:
                break
        if shown != usual:
            _logger.warning("%s: is not anyview's to replace, so the %s goes to %s", usual, role, shown.name)
        destination.illustrations.add(shown.name)
        return shown, self._staging_path(destination.place, shown.name)

    def _staging_path(self, place: Place, name: str) -> Path:
        self._last_staged = place.show(name)
        (place.staging / name).parent.mkdir(parents=True, exist_ok=True)
        return place.staging / name

    def scratch(self) -> Path:
        """A folder on the result's disk for files that are needed only while the run lasts."""
        scratch = self._destinations[0].place.scratch
        scratch.mkdir(parents=True, exist_ok=True)
        return scratch

    def cache(self, name: str) -> Path:
        """A subfolder for work that outlasts a failed run, and can be made again. Fill it by `replacing`."""
        cache = self._folder.place.folder / name
        cache.mkdir(parents=True, exist_ok=True)
        for partial in list(cache.rglob(PARTIAL_FILES)):
            partial.unlink(missing_ok=True)
        return cache

    def earlier_files(self) -> list[str]:
        """The names of the files that this job wrote into the folder, and that are still there."""
        return sorted(self._folder.earlier_files())

    def is_intact(self, name: str) -> bool:
        """Whether this job wrote the file, and it is unchanged."""
        entry = self._folder.manifest.files.get(name)
        return (
            entry is not None and entry.job == self._job and entry.describes(self._folder.place.folder / name)
        )

    def keep(self, *patterns: str) -> None:
        """Say that the earlier files which match these shell patterns still hold, whatever their basis."""
        self._folder.kept.extend(patterns)

    def supersede(self, *patterns: str) -> None:
        """Say that the run makes a numbered set again, such as `sparse/*`, perhaps with fewer members."""
        self._folder.superseded.extend(patterns)

    def refuse_stale(self, advice: str = "") -> None:
        """Refuse the run now if, with the names claimed so far, it would leave an earlier file stale.

        `advice` says how to make such files again, and ends with a comma and a space.
        """
        for name in self._folder.obsolete(self._folder.claimed, self.basis, advice):
            self._folder.check(name)

    def fail(self) -> bool:
        """Say that the run found no answer, and return whether the folder keeps an earlier one.

        If it does, nothing is committed. If not, the staged files are, since they explain the failure.
        """
        self._has_failed = True
        return self._has_earlier_answer()

    def _has_earlier_answer(self) -> bool:
        return any(not entry.from_failed_run for entry in self._folder.earlier_files().values())

    def commit(self) -> None:
        """Put all that is staged in place. `output` does so at the end; a long run may on its way too."""
        if self._has_failed and self._has_earlier_answer():
            _logger.warning("%s: the earlier result is kept as it was", self._folder.place.shown)
            return
        plans = [self._plan(one) for one in self._destinations if one.place.staged_names()]
        with _deferring_termination():
            for destination, _, changes in plans:
                self._last_staged = destination.place.shown
                others = (plan for plan in plans if plan.destination is not destination)
                destination.place.swap(changes, dict(chain.from_iterable(plan.by_path() for plan in others)))
            for destination, manifest, changes in plans:
                destination.place.confirm()
                destination.note_commit(manifest, changes)

    def _plan(self, destination: Destination) -> _Plan:
        place, hashes = destination.place, {}
        for name in place.staged_names():
            self._last_staged = place.show(name)
            flush_to_disk(place.staging / name)
            hashes[name] = file_hash(place.staging / name)
        # A single file's earlier manifest lists only that file and its sidecars.
        obsolete = [] if place.file_name else destination.obsolete(hashes, self.basis, "")
        sidecars = destination.sidecars(hashes)
        for name in {*hashes, *obsolete} - set(sidecars):
            destination.check(name)

        removed = {*obsolete, *sidecars} - hashes.keys()
        earlier = {} if place.file_name else destination.manifest.files
        files = {name: entry for name, entry in earlier.items() if name not in removed}
        for name, sha256 in hashes.items():
            files[name] = Entry(
                sha256, self._job, self.basis, name in destination.illustrations, self._has_failed
            )
        sources = self._recorded_sources(place.folder)
        manifest = Manifest(files, destination.manifest.sources | {self._job: sources})
        changes: dict[str, str | None] = {**dict.fromkeys(sorted(removed)), **hashes}
        # Where no later run would ask whose the file is, no hidden folder is left beside it.
        if (
            destination.replaces_any_file
            and not sources
            and not destination.illustrations
            and len(hashes) == 1
        ):
            changes[place.manifest_name] = None
        else:
            for name, part in destination.manifests_to_store(manifest).items():
                staged = place.staging / name
                staged.parent.mkdir(exist_ok=True)
                part.write(staged)
                flush_to_disk(staged)
                changes[name] = file_hash(staged)
        return _Plan(destination, manifest, changes)

    def _recorded_sources(self, folder: Path) -> list[str]:
        paths = [path.resolve() for path in _paths(self.sources)]
        some = paths[:: len(paths) // _MAX_RECORDED_SOURCES + 1]
        return [
            Path(os.path.relpath(path, folder)).as_posix() for path in some if path.anchor == folder.anchor
        ]

    def _in_users_terms(self, text: str) -> str:
        """Writers name the staged path that they were given, which the user has never heard of."""
        for destination in self._destinations:
            place = destination.place
            if place.file_name is None:
                text = text.replace(str(place.staging), str(place.shown))
            else:
                for name in destination.series or [place.file_name]:
                    text = text.replace(str(place.staging / name), str(place.show(name)))
        return text


@contextmanager
def _deferring_termination() -> Iterator[None]:
    """A service manager's SIGTERM waits for the few renames of a commit."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) is None:
        yield
        return
    received: list[int] = []
    handler = signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
        if received:
            signal.raise_signal(signal.SIGTERM)


@contextmanager
def output(place: Path | None, inputs: Iterable[object], *, job: str) -> Iterator[Output]:
    """Write a result, so that a run which fails, is killed or fills the disk leaves the earlier one whole.

    Files are written at the paths that `Output.stage` and `Output.named` give, and are committed when the
    block ends without an error. Readers turn their own `OSError`s into `AnyviewError`s, so one that leaves
    the block is reported as a failed write.

    Args:
        place: The folder of results, which is locked. None if the run writes only single files.
        inputs: What the run reads, which it never replaces. Anything that is not a path is passed over.
        job: The kind of run. A job replaces only its own files.

    Examples:
        >>> with output(Path("stacked"), frames, job="stack") as out:
        ...     out.claim("mean.tif")
        ...     write_pixels(out.stage("mean.tif"), mean)
    """
    out: Output | None = None
    try:
        with ExitStack() as locks:
            out = Output(place, inputs, job, locks)
            yield out
            out.commit()
    except BrokenPipeError:  # of standard output
        raise
    except OSError as error:
        raise WriteError.from_os_error(out._last_staged if out else place, error) from error
    except AnyviewError as error:
        if out is not None:
            error.args = (out._in_users_terms(str(error)),)
        raise
