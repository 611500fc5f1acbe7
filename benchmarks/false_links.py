"""How often photos of different things are taken to overlap.

    python benchmarks/false_links.py PHOTOS [--effort auto] [--pairs 3000] [--seed 21]

One pair in five shares an overlay. The search is that of `anyview.match`.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

from simulation.unrelated import PAIRS_A_GROUP, unrelated_group

from anyview.matching.options import DEFAULT_KEYPOINTS, EFFORTS
from anyview.matching.search import search
from anyview.weights import SHIPPED


def links_in_group(args: argparse.Namespace, number: int) -> list[bool]:
    links = []
    for pair in unrelated_group(sorted(args.photos.glob("*.jpg")), args.seed, number, SHIPPED):
        outcome = search(*pair.features, (DEFAULT_KEYPOINTS,) * 2, EFFORTS[args.effort], 0)
        links.append(outcome.fit is not None)
        if outcome.confidence > 0.5:
            print(*pair.names, f"overlay {pair.overlay}: confidence {outcome.confidence:.3f}", flush=True)
    return links


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--pairs", type=int, default=3000)
    parser.add_argument("--effort", default="auto", choices=EFFORTS)
    parser.add_argument("--seed", type=int, default=21)
    args = parser.parse_args()
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        links = list(
            chain.from_iterable(pool.map(partial(links_in_group, args), range(args.pairs // PAIRS_A_GROUP)))
        )
    print(f"{sum(links)} false links in {len(links)} pairs")


if __name__ == "__main__":
    main()
