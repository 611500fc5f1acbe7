"""Where the default effort spends its time, and how near the network runs to the matrix-multiply rate.

    python benchmarks/stages.py PAIRS

PAIRS is the scorer's data folder. All runs on one thread, so that the stages add up.
"""

import argparse
import cProfile
import json
import pstats
import timeit
from collections.abc import Callable
from pathlib import Path

import cv2
import torch
from anyview.nn.descriptors.onednn import QuantisedLayers

import anyview
from anyview.matching.features import detect, tilts
from anyview.matching.geometry.fit import fit_geometry
from anyview.matching.network.describer import Describer
from anyview.matching.refine.subpixel import refine
from anyview.matching.tentative import consistency, nearest
from anyview.media.images import read_grey
from anyview.nn.descriptors.gift import GIFT
from anyview.nn.sampling.logpolar import ANGLES, RINGS, log_polar_patches

SUITES, PAIRS_A_SUITE = ("planar", "turned", "tilt"), 9
STAGES = {
    "Read": [read_grey],
    "Detect": [detect.detect_coarse, detect.add_finest],
    "Pyramid and patches": [Describer.pyramid, log_polar_patches],
    "Network": [GIFT.encode],
    "Match descriptors": [nearest.match_nearest],
    "Filter": [consistency.locally_consistent, consistency.globally_consistent],
    "Refine": [refine],
    "Fit": [fit_geometry],
}
BATCH, MATRIX = 512, 2048


def split(folder: Path, suite: str) -> dict[str, float]:
    """Mean milliseconds a pair."""
    lines = (folder / f"{suite}.jsonl").read_text().splitlines()
    pairs = [json.loads(line) for line in lines[:: len(lines) // PAIRS_A_SUITE]]
    with cProfile.Profile() as profile:
        for pair in pairs:
            anyview.match(folder / pair["image0"], folder / pair["image1"])
    stats = pstats.Stats(profile)

    def timing(function: Callable) -> tuple:
        code = function.__code__
        return stats.stats.get((code.co_filename, code.co_firstlineno, code.co_name), (0, 0, 0, 0))

    seconds = {name: sum(timing(function)[3] for function in parts) for name, parts in STAGES.items()}
    warping = timing(tilts.tilted_keypoints)[2]
    warping += sum(row[2] for key, row in stats.stats.items() if "warpAffine" in key[2])
    seconds["Tilt"] = warping
    seconds["Grow, hypotheses and the rest"] = stats.total_tt - sum(seconds.values())
    seconds["All"] = stats.total_tt
    return {name: 1000 * value / len(pairs) for name, value in seconds.items()}


@torch.inference_mode()
def print_rates() -> None:
    network, multiply_adds = anyview.load_model(), []
    patches = torch.randn(BATCH, 2, RINGS, ANGLES).contiguous(memory_format=torch.channels_last)
    for block in (*network.trunk, network.heads):
        block[0].register_forward_hook(
            lambda layer, _, output: multiply_adds.append(output.numel() * layer.weight[0].numel())
        )
    network.layers(patches)
    layers = QuantisedLayers([*network.trunk, network.heads])
    floats, ones = torch.randn(MATRIX, MATRIX), torch.ones(MATRIX)
    whole, packed = floats.to(torch.uint8), torch.ops.onednn.qlinear_prepack(floats.to(torch.int8), None)
    works = {
        "The convolutions, 8 bits": (sum(multiply_adds), lambda: layers(patches.clone())),
        "Matrix multiply, 8 bits": (
            MATRIX**3,
            lambda: torch.ops.onednn.qlinear_pointwise(
                *(whole, 1.0, 0, packed, ones, 0 * ones.long(), None, 1.0, 0, None, "none", [], "")
            ),
        ),
        "Matrix multiply, float32": (
            MATRIX**3,
            lambda: torch.ops.mkldnn._linear_pointwise(floats, floats, None, "none", [], ""),
        ),
    }
    print(f"{sum(multiply_adds) / BATCH / 1e6:.2f} million multiply-adds a keypoint")
    for name, (count, work) in works.items():
        print(f"{name}: {count / min(timeit.repeat(work, number=1, repeat=30)) / 1e9:.0f} billion a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", type=Path)
    folder = parser.parse_args().pairs
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    split(folder, SUITES[0])  # loads the weights, and warms the caches
    columns = [split(folder, suite) for suite in SUITES]
    print("| Milliseconds a pair |", " | ".join(SUITES), "|\n|" + "---|" * (len(SUITES) + 1))
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{column[name]:.0f}" for column in columns), "|")
    print_rates()


if __name__ == "__main__":
    main()
