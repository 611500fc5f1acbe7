"""features.h5, matches.h5, pairs.txt and the list of images, as hloc reads them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from anyview.output import Output
from anyview.reconstruction.pixel_frames import stored_size, to_stored
from anyview.viewgraph.graph import Pair, ViewGraph

FILES = ("features.h5", "matches.h5", "pairs.txt", "images.txt")
_COLMAP_READS = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".ppm", ".pgm")
_VERSION = 1


def stage_hloc_files(graph: ViewGraph, out: Output, false_links: Iterable[tuple[str, str]]) -> list[str]:
    """Stage the four files, and return a warning for each name that their formats cannot hold.

    The pairs named in `false_links` are left out, so that no other mapper is misled by them.
    """
    names, warnings = [image.name for image in graph.images], []
    owners: dict[str, int] = {}
    unlisted = set()
    for index, name in enumerate(names):
        if (owner := owners.setdefault(name.replace("/", "-"), index)) != index:
            warnings.append(
                f"{name}: hloc cannot tell it from {names[owner]}, so matches.h5 and pairs.txt lack it"
            )
        elif name.split() != [name]:
            unlisted.add(index)
            warnings.append(
                f"{name}: hloc's pairs file cannot hold a name with spaces, so pairs.txt lacks it"
            )
        elif not name.lower().endswith(_COLMAP_READS):
            unlisted.add(index)
            warnings.append(f"{name}: hloc cannot read this format, so pairs.txt and images.txt lack it")
    group_names = {index: name for name, index in owners.items()}
    contradicted = {frozenset(link) for link in false_links}
    pairs = [
        (a, b)
        for a, b in sorted(graph.counts)
        if a in group_names and b in group_names and frozenset((names[a], names[b])) not in contradicted
    ]

    _write_features(out.stage("features.h5"), graph)
    _write_matches(out.stage("matches.h5"), graph, pairs, group_names)
    listed_pairs = (f"{names[a]} {names[b]}\n" for a, b in pairs if not {a, b} & unlisted)
    out.stage("pairs.txt").write_bytes("".join(listed_pairs).encode())
    listed_images = (f"{names[index]}\n" for index in group_names if index not in unlisted)
    out.stage("images.txt").write_bytes("".join(listed_images).encode())
    return warnings


@contextmanager
def _new_hdf5(path: Path, graph: ViewGraph) -> Iterator[h5py.File]:
    """Through a Python file, so that a full disk is an `OSError`."""
    with path.open("w+b") as stream, h5py.File(stream, "w") as file:
        file.attrs.update(anyview_version=_VERSION, weights=graph.settings.weights)
        yield file


def _write_features(path: Path, graph: ViewGraph) -> None:
    with _new_hdf5(path, graph) as file:
        for image in graph.images:
            descriptors = image.read("descriptors").astype(np.float32)
            group = file.create_group(image.name)
            group["keypoints"] = to_stored(image.read("keypoints"), image)
            group["scores"] = image.read("scores")
            group["descriptors"] = descriptors.T / np.maximum(np.linalg.norm(descriptors, axis=1), 1e-9)
            group["image_size"] = stored_size(image)
            group["keypoints"].attrs["uncertainty"] = 1.0  # hloc's triangulation reads it


def _write_matches(path: Path, graph: ViewGraph, pairs: Sequence[Pair], names: Mapping[int, str]) -> None:
    with _new_hdf5(path, graph) as file:
        for a, b in pairs:
            rows, count = graph.link((a, b)).rows, graph.images[a].keypoints
            partners, scores = np.full(count, -1, np.int32), np.zeros(count, np.float16)
            partners[rows["index0"]], scores[rows["index0"]] = rows["index1"], rows["score"]
            group = file.create_group(f"{names[a]}/{names[b]}")
            group.create_dataset("matches0", data=partners, compression=1)
            group.create_dataset("matching_scores0", data=scores, compression=1)
