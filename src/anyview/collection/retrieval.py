"""Which photos look alike: VLAD over our own descriptors, searched with faiss."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans2
from skimage import data

from anyview.collection.photo_files import Entry
from anyview.collection.settings import Settings
from anyview.matching.photo import WORKING_PIXELS, Photo
from anyview.media import read_grey
from anyview.storage import replacing

_WORDS = 64
_SAMPLE_PHOTOS = ("astronaut", "brick", "camera", "chelsea", "coffee", "grass", "gravel", "rocket")
_LINKS, _SEARCH_WIDTH = 24, 96


def vocabulary_file(settings: Settings) -> Path:
    return settings.cache / f"vocabulary-{settings.features_key('vocabulary')}.npy"


def learn_vocabulary(settings: Settings) -> None:
    """From scikit-image's photos and not the user's, so that adding a photo changes no other's VLAD."""
    describer = settings.describer()
    photos = (Photo(read_grey(getattr(data, name)(), WORKING_PIXELS), describer) for name in _SAMPLE_PHOTOS)
    descriptors = np.concatenate([photo.strongest(800).descriptors.cpu().numpy() for photo in photos])
    with replacing(vocabulary_file(settings)) as file:
        np.save(file, kmeans2(descriptors, _WORDS, minit="points", seed=0)[0])


def vlad(descriptors: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Each word's residuals are summed and normalised apart, so that a repeated texture counts once."""
    nearest = (descriptors @ words.T - (words**2).sum(1) / 2).argmax(1)
    sums = np.eye(len(words), dtype=np.float32)[nearest].T @ (descriptors - words[nearest])
    sums = np.sign(sums) * np.abs(sums) ** 0.5
    sums /= np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9
    return sums.ravel() / (np.linalg.norm(sums) + 1e-9)


def similar_pairs(entries: Sequence[Entry], neighbours: int) -> set[tuple[int, int]]:
    """Each photo with the `neighbours` most like it. A graph index keeps the search near N log N."""
    import faiss  # late, so that workers do not load it

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)  # several would build a different graph each time
    try:
        index: Any = faiss.index_factory(len(entries[0].read("vlad")), f"HNSW{_LINKS},SQfp16")
        index.hnsw.efConstruction = index.hnsw.efSearch = max(_SEARCH_WIDTH, 2 * neighbours)
        for entry in entries:
            index.add(entry.read("vlad").astype(np.float32)[None])
        count = min(neighbours + 1, len(entries))
        found = (
            index.search(index.reconstruct(one)[None], count)[1][0].tolist() for one in range(len(entries))
        )
        return {(min(a, b), max(a, b)) for a, row in enumerate(found) for b in row if b not in (a, -1)}
    finally:
        faiss.omp_set_num_threads(threads)
