"""Close lookalikes, such as two faces or two buildings, and things that bend, which are no lookalikes."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from anyview.action.people.networks import PeopleNetworks
from anyview.action.people.regions import FramePyramid, Region
from anyview.training.data.pairs import cached_photo
from simulation.imaging import blotches, grey, taken, view
from simulation.pairs import REPEATING, Pair, Simulator

_NOSE, _LEFT_EYE, _RIGHT_EYE = 0, 2, 5  # among BlazePose's landmarks
_MIN_EYE_DISTANCE = 32  # pixels
_BENT_PAIRS = 60
_TWIN_PAIRS = 50


def portraits(photos: Sequence[Path]) -> list[np.ndarray]:
    """Head and shoulders from each photo that has a large face, as the pose network finds it."""
    networks, found = PeopleNetworks(1), []
    for path in photos:
        if path.name.startswith(REPEATING):
            continue
        image = FramePyramid(np.ascontiguousarray(cached_photo(path)))
        for region in networks.detect_bodies(image, Region.around_box(image.box), 0.7)[:1]:
            pose = networks.pose(image, region)
            eyes = np.linalg.norm(pose.pixels[_LEFT_EYE] - pose.pixels[_RIGHT_EYE])
            if pose.presence > 0.8 and eyes > _MIN_EYE_DISTANCE:
                size = int(5.5 * eyes), int(6.5 * eyes)
                found.append(cv2.getRectSubPix(image.pixels, size, pose.pixels[_NOSE].tolist()))
    return found


def _framed(portrait: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    width = int(rng.uniform(280, 480))
    return taken(grey(portrait, (width, width * 13 // 11)), rng, 0.05)


def _bent(simulator: Simulator, rng: np.random.Generator) -> Pair:
    """Cloth, paper or tissue, in another light."""
    scene = grey(simulator.draw(rng, 1)[0])
    first, places = view(scene, rng)
    cells, reach = int(rng.integers(4, 9)), rng.uniform(3, 14)
    moved = view(scene, rng, angle=rng.uniform(0, 7), zoom=rng.uniform(1, 1.6), shift=0.1)[1]
    moved += reach * np.dstack([blotches(rng, cells), blotches(rng, cells)])
    second = cv2.remap(scene, moved, None, cv2.INTER_LINEAR)
    return Pair(taken(first, rng, 0.3), taken(second, rng, 0.8), (places, moved))


def lookalike_pairs(photos: Sequence[Path], seed: int) -> Iterator[tuple[str, Pair]]:
    """An even seed and an odd one have no face in common."""
    rng, simulator = np.random.default_rng(seed), Simulator(list(photos))
    for faces in combinations(portraits(photos)[seed % 2 :: 2], 2):
        yield "other_face", Pair(*(_framed(face, rng) for face in faces))
    for _ in range(_BENT_PAIRS):
        yield "bent", _bent(simulator, rng)
    for number in range(_TWIN_PAIRS):
        yield "other_facade", simulator.other_facade(np.random.default_rng([seed, number, 1]))
