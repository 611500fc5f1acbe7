"""Manifests for the folders of releases that wrote none, so that a new run can carry on there."""

from contextlib import suppress
from pathlib import Path

from anyview.errors import AnyviewError
from anyview.output.fingerprints import file_hash
from anyview.output.manifest import Entry, stays_inside
from anyview.output.records import read_record

_HLOC_FILES = ["features.h5", "matches.h5", "pairs.txt", "images.txt", "report.html"]
_FIRST_MODEL_FILES = ["database.db", "points.ply", "points-[0-9]*.ply", "sparse/[0-9]*/*.bin"]
_TRAINING_FILES = ["checkpoint.safetensors", "validation.json", "model.safetensors"]
_ACTION_FILES = [*_TRAINING_FILES, "model.json", "backbone/config.json", "backbone/model.safetensors"]
_ACTION_DEMO_FILES = ["train.csv", "test.csv", "report.html", "clips/*-*-[0-9]*.mp4"]
_DENSE_FILES = ["flow.npz", "flow.flo", "warped.png", "flow.png", "confidence.png"]
_HEADER_BYTES = 1 << 22

# For each job: a file that is ours if its start holds these bytes, and the files that were written with it.
_MARKED = {
    "collection": [
        ("features.h5", b"anyview_version", _HLOC_FILES),
        ("cache/matches.sqlite", b"CREATE TABLE matches", _HLOC_FILES),
        ("cache/mapping.json", b'"files"', _FIRST_MODEL_FILES),
    ],
    "dense": [("flow.npz", b"version.npy", _DENSE_FILES)],
    "track": [("tracks.json", b'"anyview-tracks"', ["tracks.json", "tracks.csv", "tracks.mp4"])],
    "action demo": [("train.csv", b"clips/wave-front-0.mp4,wave,front,actor0", _ACTION_DEMO_FILES)],
    "descriptor training": [("checkpoint.safetensors", b'"anyview-checkpoint"', _TRAINING_FILES)],
    "action training": [
        ("checkpoint.safetensors", b'"anyview-checkpoint"', _ACTION_FILES),
        (
            "pixels/checkpoint.safetensors",
            b'"anyview-checkpoint"',
            [f"pixels/{name}" for name in _ACTION_FILES],
        ),
    ],
}
# For each job: a record, its format, and the field in which it lists its files.
_LISTED = {
    "collection": [
        ("reconstruction.json", "anyview-reconstruction", "files"),
        ("frames/frames.json", "anyview-frames", "names"),
    ],
    "stack": [("stack.json", "anyview-stack", "files")],
}


def files_of_earlier_releases(folder: Path, job: str) -> dict[str, Entry]:
    """What a release without manifests wrote into this folder for this job, as its own records tell."""
    return {
        path.relative_to(folder).as_posix(): Entry(file_hash(path), job) for path in _written(folder, job)
    }


def results_of_earlier_releases(folder: Path) -> set[Path]:
    """The same for every job, as paths."""
    return {path for job in {*_MARKED, *_LISTED} for path in _written(folder, job)}


def _written(folder: Path, job: str) -> list[Path]:
    paths: list[Path] = []
    for marker, mark, patterns in _MARKED.get(job, []):
        with suppress(OSError), (folder / marker).open("rb") as file:
            if mark in file.read(_HEADER_BYTES):
                paths += (path for pattern in patterns for path in folder.glob(pattern))
    for name, format_name, field in _LISTED.get(job, []):
        with suppress(AnyviewError, TypeError):
            record = folder / name
            listed = read_record(record, format_name, 1).get(field, [])
            paths += [record, *(record.parent / one for one in listed if stays_inside(one))]
    return [path for path in paths if path.is_file() and path.resolve().is_relative_to(folder.resolve())]
