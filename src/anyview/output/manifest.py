"""The list of the files that anyview wrote in one place, with each one's hash."""

from dataclasses import asdict, dataclass, field
from pathlib import Path, PureWindowsPath

from anyview.errors import AnyviewError, NewerFormatError
from anyview.output.fingerprints import digest, file_hash
from anyview.output.records import read_record, write_record

HIDDEN_FOLDER = ".anyview"  # holds manifests and, during a run, locks and staged files
_FORMAT = "anyview-manifest"
_VERSION = 1


@dataclass(frozen=True)
class Entry:
    """One file of a result."""

    sha256: str
    job: str  # the kind of run that wrote it, such as "stack"
    basis: str | None = None  # a digest of the inputs and settings that it was made from
    is_illustration: bool = False  # a plot or overlay for people to look at, which is never a job's input
    from_failed_run: bool = False  # it only explains why that run found no answer

    def describes(self, path: Path) -> bool:
        """Whether the file is there, and unchanged since it was written."""
        return path.is_file() and file_hash(path) == self.sha256


@dataclass
class Manifest:
    """Names are POSIX paths, relative to the folder that holds `HIDDEN_FOLDER`."""

    files: dict[str, Entry] = field(default_factory=dict)
    sources: dict[str, list[str]] = field(default_factory=dict)  # for each job, some of the images it read

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        """A missing or damaged manifest is empty, so that nothing counts as ours."""
        try:
            record = read_record(path, _FORMAT, _VERSION)
            return cls(
                {name: Entry(**entry) for name, entry in record["files"].items() if stays_inside(name)},
                {job: [str(name) for name in names] for job, names in record["sources"].items()},
            )
        except NewerFormatError:
            raise
        except (AnyviewError, KeyError, TypeError, AttributeError):
            return cls()

    def write(self, path: Path) -> None:
        write_record(path, _FORMAT, _VERSION, **asdict(self))


def manifest_name(file_name: str | None) -> str:
    """The manifest of a folder of results or, given a file's name, of that one file.

    Single files have a manifest each, so that parallel runs can write them into one folder.
    """
    return f"{HIDDEN_FOLDER}/{'folder' if file_name is None else digest(file_name)[:16]}.json"


def stays_inside(name: object) -> bool:
    """Whether a name from a stored list leads to a place inside the list's folder, on any system."""
    if not isinstance(name, str) or not name or "\0" in name:
        return False
    path = PureWindowsPath(name)  # which knows both kinds of slash
    return not path.root and ".." not in path.parts and not Path(name).drive
