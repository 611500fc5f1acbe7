"""Real photos of different things, in groups that keep their features, so that each is described once.

Photos are named SOURCE-NUMBER.jpg. Only photos from different sources are paired, since one source may show
a subject twice. One pair in five shares an overlay.
"""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from anyview.matching.extraction import open_features
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.network.describer import get_describer
from anyview.training.data.pairs import cached_photo
from simulation.imaging import grey, taken
from simulation.overlays import overlaid

PAIRS_A_GROUP = 100
_PLAIN_PHOTOS = 16
_OVERLAYS_A_GROUP = 2
_PAIRS_AN_OVERLAY = 10
_OVERLAID_PHOTOS = 6


class UnrelatedPair(NamedTuple):
    names: tuple[str, str]
    overlay: int | None  # the seed of the one that they share
    features: tuple[LazyFeatures, LazyFeatures]


def _pairs_among(
    paths: list[Path], rng: np.random.Generator, photos: int, count: int, overlay: int | None, model: str
) -> Iterator[UnrelatedPair]:
    pairs = []
    while len(pairs) < count:
        texture, *chosen = rng.choice(paths, photos + 1, replace=False)
        pairs = [(a, b) for a, b in combinations(chosen, 2) if a.name.split("-")[0] != b.name.split("-")[0]]
    features = {}
    for path in chosen:
        image = cv2.cvtColor(cached_photo(path), cv2.COLOR_RGB2GRAY)
        if overlay is not None:
            image = taken(overlaid(grey(cached_photo(path)), overlay, grey(cached_photo(texture))), rng, 0.05)
        features[path] = open_features(image, get_describer(model, None))
    for index in sorted(rng.permutation(len(pairs))[:count]):
        a, b = pairs[index]
        yield UnrelatedPair((a.name, b.name), overlay, (features[a], features[b]))


def unrelated_group(paths: list[Path], seed: int, number: int, model: str) -> Iterator[UnrelatedPair]:
    rng = np.random.default_rng([seed, number, 1])
    for index in range(_OVERLAYS_A_GROUP):
        overlay = 10_000 * seed + _OVERLAYS_A_GROUP * number + index
        yield from _pairs_among(paths, rng, _OVERLAID_PHOTOS, _PAIRS_AN_OVERLAY, overlay, model)
    plain = PAIRS_A_GROUP - _OVERLAYS_A_GROUP * _PAIRS_AN_OVERLAY
    yield from _pairs_among(paths, rng, _PLAIN_PHOTOS, plain, None, model)
