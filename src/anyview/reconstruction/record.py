"""A run folder's models: reconstruction.json, which says what they were made from, and reading them back."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pycolmap

from anyview.errors import AnyviewError, WriteError
from anyview.output import read_record, write_record
from anyview.reconstruction.result import Accuracy, ControlPoint

RECORD = "reconstruction.json"
CACHE = "cache"
_FORMAT = "anyview-reconstruction"
_VERSION = 2
_CAMERA_HEADER_BYTES = 24  # in cameras.bin: its id, model, width and height
# pycolmap gives these the same types as a failure of the solver.
_SQLITE_DISK_ERRORS = ("disk is full", "disk I/O error", "unable to open database", "readonly database")


@dataclass(frozen=True)
class Basis:
    """What a model was made from: hashes of the input's content, and of the user's choices."""

    images: dict[str, str]  # each readable image with its mask, by name
    features: str  # the weights, and the choices that decide the keypoints
    matching: str  # the choices that decide the links
    cameras: str | None  # the choices about lenses; None if the user made none
    control_points: str | None
    is_reproducible: bool
    accuracies: str | None = None  # of the GPS and the control points; None if the user stated neither


@dataclass(frozen=True)
class ModelSummary:
    """The figures of one folder in sparse/."""

    photos: list[str]  # the names of its images
    points: int
    reprojection_error: float  # the mean, in full-size pixels
    up: list[float]
    crs: str | None
    origin: tuple[float, float, float] | None  # longitude, latitude and height
    gps_rms: float | None  # metres
    control_points: list[ControlPoint]
    accuracy: Accuracy | None = None  # which version 1 did not store


@dataclass(frozen=True)
class Record:
    """The fields of reconstruction.json. It outlives the cache."""

    models: list[ModelSummary] = field(default_factory=list)  # largest first
    left_out: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    photos: dict[str, str] = field(default_factory=dict)  # each image's key in the cache, in COLMAP's order
    model: str = ""  # the descriptor's name or file
    basis: Basis | None = None  # which the first releases did not store
    false_links: list[tuple[str, str]] = field(default_factory=list)
    # Where the images and their masks lay: relative to the run's folder, and then absolute.
    image_folders: list[str] = field(default_factory=list)
    mask_folders: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> "Record":
        stored = read_record(folder / RECORD, _FORMAT, _VERSION)
        try:
            basis = stored.get("basis")
            return cls(
                [_parse_summary(**summary) for summary in stored.get("models", [])],
                _text_mapping(stored.get("left_out", {})),
                [str(warning) for warning in stored.get("warnings", [])],
                [str(name) for name in stored["files"]],
                _text_mapping(stored.get("photos", {})),
                str(stored.get("model", "")),
                None if basis is None else Basis(**basis | {"images": _text_mapping(basis["images"])}),
                [(str(first), str(second)) for first, second in stored.get("false_links", [])],
                [str(path) for path in stored.get("image_folders", [])],
                [str(path) for path in stored.get("mask_folders", [])],
            )
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise AnyviewError(f"{folder / RECORD}: is damaged ({error!r})") from error

    def write(self, path: Path) -> None:
        write_record(path, _FORMAT, _VERSION, **asdict(self))


def _text_mapping(stored: Any) -> dict[str, str]:
    return {name: str(value) for name, value in stored.items()}


def _tuple(stored: Any) -> Any:
    return None if stored is None else tuple(stored)


def _parse_summary(
    control_points: list[dict[str, Any]], accuracy: dict[str, Any] | None = None, **figures: Any
) -> ModelSummary:
    points = [ControlPoint(**point | {"position": _tuple(point.get("position"))}) for point in control_points]
    return ModelSummary(**figures, control_points=points, accuracy=Accuracy(**accuracy) if accuracy else None)


def read_run(run: Path) -> Record:
    """Read the record of a folder that holds a model, or raise `AnyviewError`."""
    record = Record.read(run) if (run / RECORD).is_file() else Record()
    if not record.models:
        raise AnyviewError(f"{run}: holds no model of this version; run `anyview reconstruct` into it")
    return record


def places_of(folder: Path, run: Path) -> list[str]:
    """Say where a folder lies, so that it is found again when the run moves with it or without it."""
    folder, run = folder.resolve(), run.resolve()
    relative = [Path(os.path.relpath(folder, run)).as_posix()] if folder.anchor == run.anchor else []
    return [*relative, folder.as_posix()]


@contextmanager
def _without_colmap_log() -> Iterator[None]:
    level = pycolmap.logging.minloglevel
    pycolmap.logging.minloglevel = pycolmap.logging.FATAL
    try:
        yield
    finally:
        pycolmap.logging.minloglevel = level


@contextmanager
def reporting_solver_errors(subject: object) -> Iterator[None]:
    """Tell a failure of pycolmap or Ceres from one of the disk. An `OSError` is left to `output`."""
    try:
        with _without_colmap_log():
            yield
    except (RuntimeError, ValueError, IndexError) as error:
        cause = " ".join(str(error).split())
        if any(words in cause for words in _SQLITE_DISK_ERRORS):
            raise WriteError(f"{subject}: COLMAP's database cannot be written ({cause})") from error
        raise AnyviewError(f"{subject}: the solver failed ({cause})") from error


def _check_counts(folder: Path) -> None:
    """Each binary file starts with its number of records. COLMAP would fill the memory for an absurd one."""
    for path in folder.glob("*.bin"):
        with path.open("rb") as file:
            if int.from_bytes(file.read(8), "little") > path.stat().st_size:
                raise ValueError(f"{path.name} is too short for what it claims to hold")


def read_sparse_model(folder: Path) -> pycolmap.Reconstruction:
    try:
        _check_counts(folder)
        with _without_colmap_log():
            model = pycolmap.Reconstruction(folder)
    except (RuntimeError, ValueError, IndexError, MemoryError, OSError) as error:
        raise AnyviewError(f"{folder}: COLMAP's model there is missing or damaged ({error})") from error
    # COLMAP reads on past the end of this file, and nothing else in the model contradicts what it gets.
    cameras = folder / "cameras.bin"
    size = 8 + sum(_CAMERA_HEADER_BYTES + camera.params.nbytes for camera in model.cameras.values())
    if cameras.is_file() and cameras.stat().st_size < size:
        raise AnyviewError(f"{cameras}: is cut short")
    return model
