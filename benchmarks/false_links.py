"""How often pictures of different things are taken to overlap.

    python benchmarks/false_links.py PHOTOS [--efforts fast auto thorough] [--pairs N]

Photos are named SOURCE-NUMBER.jpg. Only photos from different sources are paired, since one source may
show a subject twice. One pair in five shares an overlay. Pairs come in groups that keep their photos'
features, so that each photo is described once; the search is that of `anyview.match`.
"""

import argparse
import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from overlays import overlaid
from simulated import grey, taken

from anyview.matching.extraction import open_features
from anyview.matching.network.describer import get_describer
from anyview.matching.options import DEFAULT_KEYPOINTS, EFFORTS
from anyview.matching.search import search
from anyview.training.data.pairs import cached_photo

PLAIN, OVERLAID = (34, 400), (12, 50)  # photos and pairs in a group


def group(paths: list[Path], rng: np.random.Generator, overlay: int | None) -> Iterator[tuple]:
    count, wanted = PLAIN if overlay is None else OVERLAID
    pairs = []
    while len(pairs) < wanted:
        texture, *chosen = rng.choice(paths, count + 1, replace=False)
        pairs = [
            (a, b)
            for a, b in itertools.combinations(chosen, 2)
            if a.name.split("-")[0] != b.name.split("-")[0]
        ]
    photos = {}
    for path in chosen:
        picture = cv2.cvtColor(cached_photo(path), cv2.COLOR_RGB2GRAY)
        if overlay is not None:
            picture = taken(
                overlaid(grey(cached_photo(path)), overlay, grey(cached_photo(texture))), rng, 0.05
            )
        photos[path] = open_features(picture, get_describer("gift-polar", None))
    for index in sorted(rng.permutation(len(pairs))[:wanted]):
        a, b = pairs[index]
        yield f"{a.name} and {b.name}", overlay, photos[a], photos[b]


def unrelated_pairs(paths: list[Path], seed: int) -> Iterator[tuple]:
    rng, overlays = np.random.default_rng(seed), itertools.count(1000 * seed)
    while True:
        for overlay in (next(overlays), next(overlays), None):
            yield from group(paths, rng, overlay)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--pairs", type=int, default=5000)
    parser.add_argument("--efforts", nargs="+", default=list(EFFORTS), choices=EFFORTS)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    pairs, links = (
        unrelated_pairs(sorted(args.photos.glob("*.jpg")), args.seed),
        Counter(dict.fromkeys(args.efforts, 0)),
    )
    for done, (names, overlay, *photos) in enumerate(itertools.islice(pairs, args.pairs), 1):
        for effort in args.efforts:
            outcome = search(*photos, (DEFAULT_KEYPOINTS,) * 2, EFFORTS[effort], 0)
            links[effort] += outcome.fit is not None
            if outcome.confidence > 0.5:
                print(
                    f"{names}, overlay {overlay}, {effort}: confidence {outcome.confidence:.3f}", flush=True
                )
        if done % 250 == 0 or done == args.pairs:
            print(f"False links in {done} pairs: {dict(links)}", flush=True)


if __name__ == "__main__":
    main()
