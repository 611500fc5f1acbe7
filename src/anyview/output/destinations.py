"""What a run may replace, keep and remove: the rules for a folder of results, and for a single file."""

import logging
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from anyview.errors import WriteError
from anyview.output.manifest import Entry, Manifest, manifest_name
from anyview.output.migration import files_of_earlier_releases
from anyview.output.place import Place

_logger = logging.getLogger(__name__)
# A GIS leaves these beside a raster, and shows them in its place. GDAL too deletes them with the raster.
_GIS_SIDECARS = (".ovr", ".aux.xml", ".msk", ".msk.ovr")


def identity(path: Path) -> object:
    """Equal for two paths to one file, by whatever links and `..` it is reached."""
    real = Path(os.path.realpath(path))  # which, unlike the system, sees through "missing/.."
    try:
        status = real.stat()
    except OSError:
        return real
    return status.st_dev, status.st_ino


def _matches(name: str, patterns: Collection[str]) -> bool:
    return name in patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


@dataclass
class Destination:
    """A locked place, with what the manifest says was there and what this run means to do there."""

    place: Place
    job: str
    inputs: set[object]  # their identities
    replaces_any_file: bool = False  # the user named this very file as the result
    claimed: set[str] = field(default_factory=set)
    illustrations: set[str] = field(default_factory=set)
    kept: list[str] = field(default_factory=list)  # shell patterns, from `Output.keep`
    superseded: list[str] = field(default_factory=list)  # shell patterns, from `Output.supersede`
    series: list[str] = field(default_factory=list)  # numbered files, written in place of the named one

    def __post_init__(self) -> None:
        folder = self.place.folder
        self.manifest = Manifest.read(folder / self.place.manifest_name)
        self._committed: set[str] = set()
        if self.place.file_name is None and self.job not in self.manifest.sources:
            self.manifest.files = files_of_earlier_releases(folder, self.job) | self.manifest.files

    def add_series(self, names: Iterable[str]) -> None:
        """Write these single files under the place's lock. Each keeps a manifest of its own."""
        for name in names:
            self.series.append(name)
            self.manifest.files |= Manifest.read(self.place.folder / manifest_name(name)).files

    def manifests_to_store(self, manifest: Manifest) -> dict[str, Manifest]:
        """The new manifest by the name of its file, or its part for each file of a series."""
        if not self.series:
            return {self.place.manifest_name: manifest}
        return {
            manifest_name(name): Manifest({name: entry}, manifest.sources)
            for name, entry in manifest.files.items()
        }

    def earlier_files(self) -> dict[str, Entry]:
        """The files of this job that are still there, changed or not."""
        files = self.manifest.files.items()
        return {
            name: entry
            for name, entry in files
            if entry.job == self.job and (self.place.folder / name).exists()
        }

    def objection(self, name: str) -> str | None:
        """The reason why the file of this name may not be replaced or removed, or None if it may."""
        path, entry = self.place.folder / name, self.manifest.files.get(name)
        other_place = "choose another folder" if self.place.file_name is None else "choose another name"
        if identity(path) in self.inputs:
            return f"is one of the inputs; {other_place}"
        if not os.path.lexists(path):
            return None
        if path.is_dir():
            return f"is a folder; {other_place}"
        if not path.is_file():
            return f"is not a plain file; {other_place}"
        if (self.replaces_any_file and name == self.place.file_name) or not path.stat().st_size:
            return None
        if entry is None:
            return f"was not made by anyview, and would be overwritten; move it away, or {other_place}"
        if entry.job != self.job:
            return f"belongs to another job ({entry.job}), and would be overwritten; {other_place}"
        if not entry.describes(path):
            return f"has changed since anyview wrote it; move it away, or {other_place}"
        return None

    def check(self, name: str) -> None:
        """Refuse the run if the file of this name may not be replaced or removed."""
        if objection := self.objection(name):
            raise WriteError(f"{self.place.show(name)}: {objection}")

    def obsolete(self, made: Iterable[str], basis: str | None, advice: str) -> list[str]:
        """The earlier files that go when these are made. One that would be left stale refuses the run."""
        made, obsolete, stale = {*made, *self._committed}, [], []
        for name, entry in self.earlier_files().items():
            if name in made or _matches(name, self.kept):
                continue
            if entry.from_failed_run or _matches(name, self.superseded):
                obsolete.append(name)
            elif basis is None or entry.basis != basis:
                stale.append(name)
        if stale:
            others = f", as would {len(stale) - 1} more files" if len(stale) > 1 else ""
            raise WriteError(
                f"{self.place.show(min(stale))}: is from an earlier run with other input or settings, and "
                f"would be left stale{others}; {advice}{'delete them' if others else 'delete it'}, "
                "or choose another folder"
            )
        return obsolete

    def sidecars(self, new_hashes: Mapping[str, str]) -> list[str]:
        """The files that a GIS left beside the rasters which are about to change, and that go with them.

        A world file may be the user's own work, so it stays, with a warning.
        """
        found: list[str] = []
        for name, new_hash in new_hashes.items():
            path = self.place.folder / name
            beside = [name + ending for ending in _GIS_SIDECARS if Path(f"{path}{ending}").is_file()]
            world_file = path.with_suffix(f"{path.suffix[:2]}{path.suffix[-1:]}w") if path.suffix else path
            has_world_file = world_file != path and world_file.is_file()
            if not (beside or has_world_file) or Entry(new_hash, self.job).describes(path):
                continue
            found += (one for one in beside if identity(self.place.folder / one) not in self.inputs)
            if (
                has_world_file
                and (world := world_file.relative_to(self.place.folder).as_posix()) not in new_hashes
            ):
                _logger.warning(
                    "%s: was left as it is, and may not fit the new image", self.place.show(world)
                )
        return found

    def note_commit(self, manifest: Manifest, names: Iterable[str]) -> None:
        """Remember a commit, so that a later one of the same run does not take its files for stale."""
        self.manifest = manifest
        self._committed.update(names)
