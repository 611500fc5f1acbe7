"""One destination of a run, a folder or a single file: its lock, its staged files, and the swap of the two.

No file system renames several files at once. So the swap first writes a journal and keeps each old file, and
whoever next holds the lock undoes a swap that its journal shows to be unfinished.
"""

import errno
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from anyview.errors import AnyviewError, WriteError
from anyview.output.caches import replacing
from anyview.output.fingerprints import file_hash
from anyview.output.manifest import manifest_name, stays_inside
from anyview.output.records import read_record, write_record

_JOURNAL_FORMAT = "anyview-journal"
_JOURNAL_VERSION = 1
_LOCK_WAIT_SECONDS = 2  # a killed run's processes take a moment to go
_LOCK_ATTEMPTS = 5


class Place:
    """`folder` is a real, absolute path. `shown` is the folder or file as the user named it, for messages."""

    def __init__(self, folder: Path, file_name: str | None, shown: Path) -> None:
        self.folder, self.file_name, self.shown = folder, file_name, shown
        self.manifest_name = manifest_name(file_name)
        self._work = (folder / self.manifest_name).with_suffix(".work")
        self.staging = self._work / "new"
        self.scratch = self._work / "scratch"
        self._backups = self._work / "old"
        self.journal = self._work / "journal.json"

    def show(self, name: str) -> Path:
        """One of its files, as the user would name it."""
        if self.file_name is None:
            return self.shown / name
        return self.shown if name == self.file_name else self.shown.with_name(name)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the place, and leave nothing behind but what was committed.

        The system releases the lock when its holder dies, however it dies.
        """
        lock = FileLock(self._work.with_suffix(".lock"), timeout=_LOCK_WAIT_SECONDS, thread_local=False)
        new_folders = [folder for folder in (self.folder, *self.folder.parents) if not folder.exists()]
        try:
            self._acquire(lock)
            try:
                self._clear()
                yield
            finally:
                with suppress(OSError, AnyviewError):  # the journal then stays, and the next run tries again
                    self._clear()
                with suppress(OSError):
                    Path(lock.lock_file).unlink()
                lock.release()
        finally:
            for folder in (self._work.parent, *new_folders):
                with suppress(OSError):
                    folder.rmdir()

    def _acquire(self, lock: FileLock) -> None:
        for attempts_left in reversed(range(_LOCK_ATTEMPTS)):
            try:
                lock.acquire()
                return
            except Timeout as error:
                kind = "folder" if self.file_name is None else "file"
                raise WriteError(f"{self.shown}: another run is using this {kind}") from error
            except OSError as error:
                # A run on a neighbouring file removes the hidden folder as it ends, if that is empty.
                if not attempts_left or error.errno not in (errno.ENOENT, errno.EEXIST):
                    raise WriteError.from_os_error(self.shown, error) from error

    def _clear(self) -> None:
        """Undo a swap that the journal shows to be unfinished, and remove the working files."""
        if self.journal.exists():
            journal = read_record(self.journal, _JOURNAL_FORMAT, _JOURNAL_VERSION)
            changes, elsewhere = dict(journal.get("changes", {})), dict(journal.get("elsewhere", {}))
            if not all(_holds(self.folder / name, new) for name, new in (changes | elsewhere).items()):
                self._undo(changes)
            self.journal.unlink()
        shutil.rmtree(self._work, ignore_errors=True)

    def staged_names(self) -> list[str]:
        files = (path for path in self.staging.rglob("*") if path.is_file())
        return sorted(path.relative_to(self.staging).as_posix() for path in files)

    def swap(self, changes: Mapping[str, str | None], elsewhere: Mapping[Path, str | None]) -> None:
        """Move the staged files in. Leaving the lock undoes it, unless all of the run's changes were made.

        Args:
            changes: Each new file's hash, and None for a file to remove.
            elsewhere: The same for the run's other places.
        """
        others = {self._relative(path): new_hash for path, new_hash in elsewhere.items()}
        with replacing(self.journal) as partial:
            write_record(partial, _JOURNAL_FORMAT, _JOURNAL_VERSION, changes=changes, elsewhere=others)
        for name, new_hash in changes.items():
            target, backup = self.folder / name, self._backups / name
            if target.is_file():
                backup.parent.mkdir(parents=True, exist_ok=True)
                try:
                    backup.hardlink_to(target)  # so that the name is never without a file
                except OSError:  # memory cards have no links
                    _move(target, backup)
            if new_hash is None:
                target.unlink(missing_ok=True)
                self._remove_empty_parents(name)
            else:
                _move(self.staging / name, target)
        self._make_empty_folders(changes)

    def _make_empty_folders(self, changed_names: Collection[str]) -> None:
        """Make the folders that were staged without a file, such as those that COLMAP expects to find."""
        for folder in (path.relative_to(self.staging) for path in self.staging.rglob("*") if path.is_dir()):
            if not any(name.startswith(f"{folder.as_posix()}/") for name in changed_names):
                (self.folder / folder).mkdir(parents=True, exist_ok=True)

    def _relative(self, path: Path) -> str:
        return os.path.relpath(path, self.folder) if path.anchor == self.folder.anchor else str(path)

    def confirm(self) -> None:
        """Drop the earlier files, once every place of the run has been swapped."""
        with suppress(OSError):  # the result stands all the same
            self.journal.unlink()
            shutil.rmtree(self._backups, ignore_errors=True)
            shutil.rmtree(self.staging, ignore_errors=True)

    def _undo(self, changes: Mapping[str, str | None]) -> None:
        """Bring the earlier files back. If this is interrupted too, it can be repeated."""
        for name, new_hash in changes.items():
            target, backup = self.folder / name, self._backups / name
            if not stays_inside(name) or (target.exists() and file_hash(target) != new_hash):
                continue  # the swap had not reached it, or the user has replaced it since
            if backup.is_file():
                # An unchanged file keeps its backup, or a repeated undo would take it for new and remove it.
                if not (target.exists() and _holds(backup, new_hash)):
                    _move(backup, target)
            elif self._was_swapped(name):
                target.unlink(missing_ok=True)
                self._remove_empty_parents(name)

    def _was_swapped(self, name: str) -> bool:
        return not (self.staging / name).exists()

    def _remove_empty_parents(self, name: str) -> None:
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (self.folder / parent).rmdir()


def _holds(path: Path, wanted_hash: str | None) -> bool:
    """Whether the file has this hash or, for None, is not there."""
    return wanted_hash == (file_hash(path) if path.is_file() else None)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:  # a subfolder that links to another disk
            raise
        with replacing(target) as partial:
            shutil.copyfile(source, partial)
        source.unlink()


def undo_interrupted_commit(folder: Path) -> None:
    """For readers of a folder of results: bring back the earlier result, if a run was killed in mid-swap."""
    place = Place(folder.resolve(), None, folder)
    if place.journal.exists():
        with place.locked():
            pass
