"""PCK against an added rotation and an added zoom, on the first pair of each planar sequence.

python benchmarks/invariance.py PAIRS --plot FILE
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from pck import Scorer
from planar import planar_pairs

import anyview

ROTATIONS = np.arange(0, 360, 20)  # out of step with the grid's 45 degrees
ZOOMS = 2 ** np.arange(0, 3.1, 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--plot", type=Path, required=True)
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

    figure = Figure(figsize=(10, 3.6), layout="constrained")
    rotation_axes, zoom_axes = figure.subplots(1, 2, sharey=True)
    for axes, values, changes in [
        (rotation_axes, ROTATIONS, [(rotation, 1) for rotation in ROTATIONS]),
        (zoom_axes, ZOOMS, [(0, zoom) for zoom in ZOOMS]),
    ]:
        rows = [[score(pair, *change) for pair in pairs] for change in changes]
        for name in (*networks, "RootSIFT"):
            curve = [100 * np.mean([scores[name] for scores in row]) for row in rows]
            print(name, " ".join(f"{value:.1f}" for value in curve), flush=True)
            axes.plot(values, curve, marker="o", markersize=3, label=name)
        axes.grid(alpha=0.3)
    rotation_axes.set(
        xlabel="Added rotation (degrees)", ylabel="PCK at 5 px (%)", xticks=range(0, 361, 45), ylim=0
    )
    zoom_axes.set(xlabel="Added zoom", xscale="log")
    zoom_axes.minorticks_off()
    zoom_axes.set_xticks([1, 2, 4, 8], ["1", "2", "4", "8"])
    zoom_axes.legend()
    figure.savefig(args.plot, dpi=110)


if __name__ == "__main__":
    main()
