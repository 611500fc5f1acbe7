"""How often pictures of different things are taken to overlap.

    python benchmarks/false_links.py PHOTOS

Photos are named SOURCE-NUMBER.jpg. Only photos from different sources are paired, since one source may
show a subject twice.
"""

import argparse
import itertools
import random
from pathlib import Path

import anyview


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--pairs", type=int, default=1000)
    parser.add_argument("--sample", type=int, default=200, help="photos to draw the pairs from")
    parser.add_argument("--effort", default="auto")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    photos = rng.sample(sorted(args.photos.glob("*.jpg")), args.sample)
    features = {path: anyview.extract(path) for path in photos}
    pairs = [
        (a, b) for a, b in itertools.combinations(photos, 2) if a.name.split("-")[0] != b.name.split("-")[0]
    ]
    links = 0
    for a, b in rng.sample(pairs, args.pairs):
        result = anyview.match(features[a], features[b], effort=args.effort)
        if result.verified:
            links += 1
            print(f"{a.name} and {b.name}: {len(result.points0)} matches", flush=True)
    print(f"{links} false links in {args.pairs} pairs")


if __name__ == "__main__":
    main()
