"""Searching simulated pairs without the verdict's model, and keeping every candidate with its true worth."""

import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.progress import track

from anyview.matching.extraction import open_features
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.network.describer import get_describer
from anyview.matching.options import DEFAULT_KEYPOINTS, EFFORTS
from anyview.matching.search import search
from anyview.matching.verdict.candidates import Candidate
from simulation.lookalikes import lookalike_pairs
from simulation.pairs import KINDS, Pair, Simulator
from simulation.unrelated import unrelated_group

_ROUNDS_A_GROUP = 2  # of simulated pairs, for each group of unrelated photos
_PLAIN_MATCHES = 60  # the descriptor's own, with which a right fit ends a search
_PLAIN_SHARE = 0.7  # of all its matches


class Searched(NamedTuple):
    kind: str
    candidates: list[Candidate]
    shares_right: list[float]  # of each candidate's inliers
    stops: list[int]  # the numbers of candidates at which a search could have ended


def _searched(
    kind: str, features: Sequence[LazyFeatures], share_right: Callable[[np.ndarray, np.ndarray], float]
) -> Searched:
    stops = set()

    def worth(candidate: Candidate) -> float:
        inliers = candidate.found.fit.inliers
        points1 = features[1].image.flipped(inliers.points1) if candidate.mirrored else inliers.points1
        return share_right(inliers.points0, points1)

    def is_plainly_solved(candidates: Sequence[Candidate]) -> bool:
        stops.add(len(candidates))
        return any(
            one.found.is_support.sum() > max(_PLAIN_MATCHES, _PLAIN_SHARE * len(one.unguided))
            and worth(one) > 0.9
            for one in candidates
        )

    outcome = search(*features, (DEFAULT_KEYPOINTS,) * 2, EFFORTS["auto"], 0, is_plainly_solved)
    candidates = outcome.candidates
    stops = {stop for stop in (*stops, len(candidates)) if 0 < stop <= len(candidates)}
    return Searched(kind, candidates, [*map(worth, candidates)], sorted(stops))


def _search_pair(kind: str, pair: Pair, model: str) -> Searched:
    return _searched(
        kind, [open_features(one, get_describer(model, None)) for one in pair[:2]], pair.share_right
    )


def search_lookalikes(photos: list[Path], folder: Path, seed: int, model: str) -> list[Searched]:
    path = folder / f"{model}-{seed}-lookalikes.pickle"
    if not path.exists():
        searched = [_search_pair(kind, pair, model) for kind, pair in lookalike_pairs(photos, seed)]
        path.write_bytes(pickle.dumps(searched))
    return pickle.loads(path.read_bytes())


def _search_round(photos: list[Path], folder: Path, seed: int, model: str, number: int) -> Path:
    """One pair of each of `KINDS`, and now and then a group of unrelated photos. A finished round is kept."""
    path, searched = folder / f"{model}-{seed}-{number:03}.pickle", []
    if path.exists():
        return path
    for index in range(number * len(KINDS), (number + 1) * len(KINDS)):
        searched.append(_search_pair(*Simulator(photos).pair(seed, index), model))
    if number % _ROUNDS_A_GROUP == 0:
        for pair in unrelated_group(photos, seed, number // _ROUNDS_A_GROUP, model):
            kind = "unrelated" if pair.overlay is None else "shared_overlay"
            searched.append(_searched(kind, pair.features, lambda *points: 0.0))
    path.with_suffix(".part").write_bytes(pickle.dumps(searched))
    return path.with_suffix(".part").replace(path)


def search_rounds(photos: list[Path], folder: Path, seed: int, rounds: int, model: str) -> list[Searched]:
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        done = pool.map(partial(_search_round, photos, folder, seed, model), range(rounds))
        return [one for path in track(done, "Searching", rounds) for one in pickle.loads(path.read_bytes())]
