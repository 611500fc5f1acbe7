"""Image retrieval: VLAD over the shipped descriptor, and an exact search for nearest neighbours."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.network.describer import Describer, get_describer
from anyview.media.tensors import read_arrays
from anyview.output import content_hash, digest
from anyview.weights import FOLDER, SHIPPED

VOCABULARY_FILE = FOLDER / "vocabulary.safetensors"
VOCABULARY_FORMAT = ("anyview-vocabulary", 1)
_BLOCK_IMAGES = 1024  # compared at a time, so that memory grows with their number and not with its square


@cache
def vocabulary() -> np.ndarray:
    """(words, D), of the shipped descriptor. It is fixed, so that adding an image changes no other's VLAD."""
    return read_arrays(VOCABULARY_FILE, *VOCABULARY_FORMAT)[0]["words"]


def retrieval_weights() -> str:
    """The fingerprint of the weights whose descriptors the vocabulary quantises."""
    return read_arrays(VOCABULARY_FILE, *VOCABULARY_FORMAT)[1]["weights"]


def retrieval_fingerprint() -> str:
    return digest(retrieval_weights(), content_hash(vocabulary()))


def _retrieval_describer(describer: Describer) -> Describer:
    shipped = get_describer(SHIPPED, describer.device)
    return describer if describer.fingerprint == shipped.fingerprint else shipped


def compute_vlad(features: LazyFeatures, max_keypoints: int) -> np.ndarray:
    """An image's VLAD, as float16. It is always of the shipped weights, whichever ones do the matching.

    Each word's residuals are normalised apart (intra-normalisation), so that a repeated texture counts once.
    """
    describer = _retrieval_describer(features.describer)
    if describer is not features.describer:
        features = LazyFeatures(features.image, describer)
    descriptors, words = features.strongest(max_keypoints).descriptors, vocabulary()
    nearest = (descriptors @ words.T - (words**2).sum(1) / 2).argmax(1)
    sums = np.eye(len(words), dtype=np.float32)[nearest].T @ (descriptors - words[nearest])
    sums = np.sign(sums) * np.abs(sums) ** 0.5
    sums /= np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9
    return (sums.ravel() / (np.linalg.norm(sums) + 1e-9)).astype(np.float16)


def most_similar(queries: Sequence[np.ndarray], database: Sequence[np.ndarray], count: int) -> np.ndarray:
    """(Q, count) indices into `database`: each query's nearest VLADs by cosine, the nearest first."""
    rows = []
    for first_query in range(0, len(queries), _BLOCK_IMAGES):
        block = np.array(queries[first_query : first_query + _BLOCK_IMAGES], np.float32)
        cosines = np.hstack(
            [
                block @ np.array(database[first : first + _BLOCK_IMAGES], np.float32).T
                for first in range(0, len(database), _BLOCK_IMAGES)
            ]
        )
        rows.append(np.argsort(-cosines, kind="stable")[:, :count].copy())
    return np.vstack(rows)
