"""Where the default effort spends its time.

    python benchmarks/stages.py PAIRS

PAIRS is the scorer's data folder. All runs on one thread, so that the stages add up.
"""

import argparse
import cProfile
import json
import pstats
from collections.abc import Callable
from pathlib import Path

import cv2

import anyview
from anyview.matching.features import detect
from anyview.matching.geometry.fit import fit_geometry
from anyview.matching.network.on_onnx import OnnxNetwork
from anyview.matching.refine.subpixel import refine
from anyview.matching.sampling.logpolar import log_polar_patches
from anyview.matching.sampling.pyramid import Pyramid
from anyview.matching.tentative import consistency, nearest
from anyview.media.images import read_grey

SUITES, PAIRS_A_SUITE = ("planar", "turned", "unrelated"), 9
STAGES = {
    "Read": [read_grey],
    "Detect": [detect.detect_coarse, detect.add_finest],
    "Pyramid and patches": [Pyramid.__init__, log_polar_patches],
    "Network": [OnnxNetwork.encode],
    "Match descriptors": [nearest.match_nearest],
    "Filter": [consistency.locally_consistent, consistency.globally_consistent],
    "Refine": [refine],
    "Fit": [fit_geometry],
}


def split(folder: Path, suite: str) -> dict[str, float]:
    """Mean milliseconds a pair."""
    lines = (folder / f"{suite}.jsonl").read_text().splitlines()
    pairs = [json.loads(line) for line in lines[:: len(lines) // PAIRS_A_SUITE]]
    with cProfile.Profile() as profile:
        for pair in pairs:
            anyview.match(folder / pair["image0"], folder / pair["image1"])
    stats = pstats.Stats(profile)

    def total_seconds(function: Callable) -> float:
        code = function.__code__
        return stats.stats.get((code.co_filename, code.co_firstlineno, code.co_name), (0, 0, 0, 0))[3]

    seconds = {name: sum(map(total_seconds, parts)) for name, parts in STAGES.items()}
    seconds["Tilt, grow, verify and the rest"] = stats.total_tt - sum(seconds.values())
    seconds["All"] = stats.total_tt
    return {name: 1000 * value / len(pairs) for name, value in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", type=Path)
    folder = parser.parse_args().pairs
    cv2.setNumThreads(1)
    split(folder, SUITES[0])  # loads the weights, and warms the caches
    columns = [split(folder, suite) for suite in SUITES]
    print("| Milliseconds a pair |", " | ".join(SUITES), "|\n|" + "---|" * (len(SUITES) + 1))
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{column[name]:.0f}" for column in columns), "|")


if __name__ == "__main__":
    main()
