"""Which photos look alike: VLAD over our own descriptors, searched with faiss."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from anyview.media.tensors import read_tensors
from anyview.weights import FOLDER

VOCABULARY_FILE, VOCABULARY_FORMAT = FOLDER / "vocabulary.safetensors", ("anyview-vocabulary", 1)
_LINKS, _SEARCH_WIDTH = 24, 96


@cache
def vocabulary() -> np.ndarray:
    """(words, D), of the shipped descriptor. It is fixed, so that adding a photo changes no other's VLAD."""
    return read_tensors(VOCABULARY_FILE, *VOCABULARY_FORMAT)[0]["words"].numpy()


def vlad(descriptors: np.ndarray) -> np.ndarray:
    """Each word's residuals are summed and normalised apart, so that a repeated texture counts once."""
    words = vocabulary()
    nearest = (descriptors @ words.T - (words**2).sum(1) / 2).argmax(1)
    sums = np.eye(len(words), dtype=np.float32)[nearest].T @ (descriptors - words[nearest])
    sums = np.sign(sums) * np.abs(sums) ** 0.5
    sums /= np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9
    return sums.ravel() / (np.linalg.norm(sums) + 1e-9)


def similar_pairs(vlads: Iterable[np.ndarray], neighbours: int) -> set[tuple[int, int]]:
    """Each photo with the `neighbours` most like it. A graph index keeps the search near N log N."""
    import faiss  # late, so that workers do not load it

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)  # several would build a different graph each time
    try:
        index: Any = faiss.index_factory(vocabulary().size, f"HNSW{_LINKS},SQfp16")
        index.hnsw.efConstruction = index.hnsw.efSearch = max(_SEARCH_WIDTH, 2 * neighbours)
        for one in vlads:
            index.add(one.astype(np.float32)[None])
        count = min(neighbours + 1, index.ntotal)
        found = (
            index.search(index.reconstruct(one)[None], count)[1][0].tolist() for one in range(index.ntotal)
        )
        return {(min(a, b), max(a, b)) for a, row in enumerate(found) for b in row if b not in (a, -1)}
    finally:
        faiss.omp_set_num_threads(threads)
