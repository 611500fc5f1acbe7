"""features.h5, matches.h5, pairs.txt and the list of images, as hloc reads them."""

from pathlib import Path

import h5py
import numpy as np

from anyview.reconstruction.pixel_frames import stored_size, to_stored
from anyview.storage import replacing
from anyview.viewgraph.graph import ViewGraph

FILES = ("features.h5", "matches.h5", "pairs.txt", "images.txt")
_COLMAP_READS = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".ppm", ".pgm")
_VERSION = 1


def is_ours(out: Path) -> bool:
    """Whether anyview wrote the folder's features.h5."""
    try:
        with h5py.File(out / FILES[0], locking=False) as file:
            return "anyview_version" in file.attrs
    except OSError:
        return False


def write_hloc(graph: ViewGraph, out: Path) -> list[str]:
    """Returns a warning for each name that these formats cannot hold."""
    names, warnings = [entry.name for entry in graph.entries], []
    owners: dict[str, int] = {}
    flat, unlisted = {}, set()
    for index, name in enumerate(names):
        if (owner := owners.setdefault(name.replace("/", "-"), index)) != index:
            warnings.append(
                f"{name}: hloc cannot tell it from {names[owner]}, so matches.h5 and pairs.txt lack it"
            )
            continue
        flat[index] = name.replace("/", "-")
        if name.split() != [name]:
            unlisted.add(index)
            warnings.append(
                f"{name}: hloc's pairs file cannot hold a name with spaces, so pairs.txt lacks it"
            )
        elif not name.lower().endswith(_COLMAP_READS):
            unlisted.add(index)
            warnings.append(f"{name}: hloc cannot read this format, so pairs.txt and images.txt lack it")
    pairs = [pair for pair in sorted(graph.counts) if pair[0] in flat and pair[1] in flat]

    # All are written before any is replaced: a full disk leaves the old set, which agrees.
    with (
        replacing(out / FILES[0]) as features,
        replacing(out / FILES[1]) as matches,
        replacing(out / FILES[2]) as listing,
        replacing(out / FILES[3]) as images,
    ):
        with h5py.File(features, "w") as file:
            file.attrs.update(anyview_version=_VERSION, weights=graph.settings.weights)
            for entry in graph.entries:
                descriptors = entry.read("descriptors").astype(np.float32)
                group = file.create_group(entry.name)
                group["keypoints"] = to_stored(entry.read("keypoints"), entry)
                group["scores"] = entry.read("scores")
                group["descriptors"] = descriptors.T / np.maximum(np.linalg.norm(descriptors, axis=1), 1e-9)
                group["image_size"] = stored_size(entry)
                group["keypoints"].attrs["uncertainty"] = 1.0  # hloc's triangulation reads it
        with h5py.File(matches, "w") as file:
            file.attrs.update(anyview_version=_VERSION, weights=graph.settings.weights)
            for a, b in pairs:
                rows, count = graph.link((a, b)).rows, graph.entries[a].keypoints
                partners, scores = np.full(count, -1, np.int32), np.zeros(count, np.float16)
                partners[rows["index0"]], scores[rows["index0"]] = rows["index1"], rows["score"]
                group = file.create_group(f"{flat[a]}/{flat[b]}")
                group.create_dataset("matches0", data=partners, compression=1)
                group.create_dataset("matching_scores0", data=scores, compression=1)
        listing.writelines(f"{names[a]} {names[b]}\n".encode() for a, b in pairs if not {a, b} & unlisted)
        images.writelines(f"{names[index]}\n".encode() for index in flat if index not in unlisted)
        for stream in (features, matches, listing, images):
            stream.flush()
    return warnings
