"""PCK against an added rotation and an added zoom, on the first pair of each planar sequence.

python benchmarks/invariance.py PAIRS
"""

import argparse
from pathlib import Path

import numpy as np
from pck import Scorer
from planar import planar_pairs
from repeats import print_table

import anyview

ROTATIONS = np.arange(0, 360, 20)  # out of step with the grid's 45 degrees
ZOOMS = 2 ** np.arange(0, 3.1, 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--models", nargs="+", default=["gift-polar"])
    args = parser.parse_args()
    networks = {name: anyview.load_model(name) for name in args.models}
    score = Scorer(
        lambda *inputs: {
            name: network(*inputs[: 3 if network.architecture == "gift-polar" else 2])
            for name, network in networks.items()
        }
    )
    pairs = [pair for pair in planar_pairs(args.pairs) if pair.image1.stem.endswith("-2")]

    changes = {f"Rotated by {rotation}°": (rotation, 1) for rotation in ROTATIONS}
    changes |= {f"Zoom of {zoom:.1f}": (0, zoom) for zoom in ZOOMS}
    names = [*networks, "RootSIFT"]
    rows = {}
    for label, change in changes.items():
        scores = [score(pair, *change) for pair in pairs]
        rows[label] = [{name: 100 * np.mean([one[name] for one in scores]) for name in names}]
    print_table("PCK at 5 px", names, rows)


if __name__ == "__main__":
    main()
