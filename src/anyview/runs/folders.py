"""The folder of a training run. Each round is committed, so that a run which is killed can resume.

A run on new content under the old names grows in a hidden subfolder, and replaces the earlier model only when
it has finished.
"""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from anyview.errors import AnyviewError
from anyview.output import Output, digest, output
from anyview.runs.checkpoints import RunIdentity, StoredRun, read_stored_run
from anyview.runs.hardware import Hardware

MODEL_FILE = "model.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"
HISTORY_FILE = "validation.json"
RUN_FILES = (MODEL_FILE, CHECKPOINT_FILE, HISTORY_FILE)
_REPLACEMENTS_FOLDER = ".anyview/unfinished"

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunFolder:
    """Where a run reads its checkpoint and commits its rounds."""

    root: Path
    job: str
    transaction: Output | None  # None in every process but the leader
    subfolder: str = ""  # for the second model of a run; it ends with a slash

    @property
    def path(self) -> Path:
        return self.root / self.subfolder

    def inside(self, name: str) -> "RunFolder":
        return replace(self, subfolder=f"{name}/")

    def stage(self, name: str) -> Path:
        """The path at which the leader writes a file of the next commit."""
        assert self.transaction is not None
        return self.transaction.stage(self.subfolder + name)

    def commit(self) -> None:
        """Put the staged files of a round in place. Only the leader calls this."""
        assert self.transaction is not None
        self.transaction.keep("*")  # a round writes only what has changed
        self.transaction.commit()

    def stored_run(self) -> StoredRun | None:
        """The run that was begun here, if there is one."""
        if (self.path / CHECKPOINT_FILE).exists():
            return read_stored_run(self.path / CHECKPOINT_FILE)
        if (self.path / MODEL_FILE).exists():
            raise AnyviewError(f"{self.path}: holds a model that would be overwritten; choose another folder")
        return None

    def refuse_other_settings(self, stored: StoredRun, identity: RunIdentity) -> None:
        earlier = stored.identity.settings
        if changed := [name for name, value in identity.settings.items() if earlier.get(name) != value]:
            raise AnyviewError(
                f"{self.path}: holds a run with other {', '.join(changed)}; choose another folder"
            )

    def needs_new_model(self, stored: StoredRun, identity: RunIdentity, data_name: str) -> bool:
        """Whether the files have changed since the stored run. Another list, or other settings, are refused.

        `data_name` is what the user calls the files, such as "clips".
        """
        self.refuse_other_settings(stored, identity)
        if stored.identity.content == identity.content:
            return False
        if stored.identity.listing != identity.listing:
            raise AnyviewError(f"{self.path}: holds a run with other {data_name}; choose another folder")
        if stored.identity.content is not None:
            reason = f"the {data_name} or the starting weights have changed"
        elif stored.is_finished:
            reason = f"its checkpoint does not record the content of the {data_name}"
        else:
            return False
        _logger.info("%s: %s, so a new model is trained, and replaces this one when done", self.path, reason)
        return True

    @contextmanager
    def replacement(self, *keys: object) -> Iterator["RunFolder"]:
        """Give the folder for a new run, whose files replace those here if the block ends well.

        A run that was killed resumes if it has the same `keys`.
        """
        name = f"{_REPLACEMENTS_FOLDER}/{digest(*keys)[:16]}"
        if self.transaction is None:
            yield RunFolder(self.root / name, self.job, None)
            _wait_for_other_processes()
            return
        folder = self.transaction.cache(name)
        with output(folder, [], job=self.job) as unfinished:
            yield RunFolder(folder, self.job, unfinished)
            _wait_for_other_processes()  # which may still be reading the folder
            for file in unfinished.earlier_files():
                shutil.copyfile(folder / file, self.transaction.stage(file))
        self.transaction.supersede("*")
        self.transaction.commit()
        shutil.rmtree(folder.parent, ignore_errors=True)


def _wait_for_other_processes() -> None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.barrier()


@contextmanager
def run_folder(
    out: Path, inputs: Iterable[object], names: Iterable[str], hardware: Hardware, *, job: str
) -> Iterator[RunFolder]:
    """Lock the folder for a run that may write the files `names`."""
    if not hardware.is_leader:
        yield RunFolder(out, job, None)
        return
    with output(out, inputs, job=job) as transaction:
        transaction.claim(*names)
        yield RunFolder(out, job, transaction)
