"""The share of overlapping pixels that dense matching puts within 3 px, beside OpenCV's DIS flow.

    python benchmarks/dense.py PAIRS [--model NAME_OR_FILE]

PAIRS is the scorer's data folder. The non-planar pair is Middlebury's motorcycle, from scikit-image, with
its measured disparity; its hidden pixels count too. The non-rigid pair is scikit-image's astronaut, rippled.
The streets are rendered: their hidden pixels count as overlap, and their sky as unseen.
Each pair is matched with three seeds.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from planar import planar_pairs
from repeats import SEEDS, Figures, print_table
from skimage import data, io

import anyview
from anyview.matching.dense.flow import pixel_grid

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from streets import SKY, street

WITHIN = 3  # pixels
STREET_STEPS = 2, 4, 6  # metres


class Case(NamedTuple):
    name: str
    image0: np.ndarray
    image1: np.ndarray
    truth: np.ndarray  # each pixel's place in image 1: far outside it if it has none, infinite if unknown


def cases(folder: Path) -> Iterator[Case]:
    for pair in planar_pairs(folder):
        sequence, number = pair.image1.stem.split("-")
        if sequence in ("graf", "wall", "boat", "bark") and number in "234":
            image0 = io.imread(pair.image0)
            truth = cv2.perspectiveTransform(pixel_grid(image0.shape), pair.homography)
            yield Case(f"{sequence} 1 to {number}", image0, io.imread(pair.image1), truth)

    left, right, disparity = data.stereo_motorcycle()
    astronaut = data.astronaut()
    grid = pixel_grid(astronaut.shape)
    rippled = grid + 14 * np.sin(grid[..., ::-1] / 45)
    for name, image0, image1, truth in [
        (
            "motorcycle",
            left,
            right,
            pixel_grid(left.shape) - np.dstack([disparity, np.zeros_like(disparity)]),
        ),
        ("rippled", cv2.remap(astronaut, rippled, None, cv2.INTER_CUBIC), astronaut, rippled),
    ]:
        yield Case(name, image0, image1, truth)
        rotated = np.dstack([truth[..., 1], image1.shape[1] - 1 - truth[..., 0]])
        yield Case(f"{name}, rotated 90°", image0, np.rot90(image1), rotated)

    for step in STREET_STEPS:
        scene = street(step, width=900)
        truth = np.where((scene.surfaces == SKY)[..., None], -1000, scene.truth)
        yield Case(f"street, {step} m apart", *scene.images, truth)


def dis_flow(image0: np.ndarray, image1: np.ndarray) -> np.ndarray:
    height, width = np.maximum(image0.shape[:2], image1.shape[:2])  # DIS needs pictures of one size
    greys = (np.atleast_3d(image).mean(2).astype(np.uint8) for image in (image0, image1))
    padded = (np.pad(grey, [(0, height - len(grey)), (0, width - grey.shape[1])]) for grey in greys)
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(*padded, None)
    return flow[: image0.shape[0], : image0.shape[1]]


def measure(case: Case, model: str | None, seed: int) -> Figures:
    _, image0, image1, truth = case
    start = time.perf_counter()
    result = anyview.dense(image0, image1, model=model, seed=seed)
    seconds = time.perf_counter() - start
    overlap = np.all((truth >= 0) & (truth <= np.array(image1.shape[1::-1]) - 1), axis=2)
    unseen, is_sure = np.isfinite(truth).all(2) & ~overlap, result.confidence >= 0.5
    ours, theirs = (
        np.linalg.norm(pixel_grid(image0.shape) + flow - truth, axis=2) <= WITHIN
        for flow in (result.flow, dis_flow(image0, image1))
    )
    shares = {
        "right": ours[overlap],
        "right by DIS": theirs[overlap],
        "confident": is_sure[overlap],
        "right, of those": ours[overlap & is_sure],
        "unseen but confident": is_sure[unseen],
    }
    return {name: 100 * share.sum() / max(share.size, 1) for name, share in shares.items()} | {
        "seconds": seconds
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the names of the pairs to run")
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    args = parser.parse_args()
    anyview.dense(
        *[data.camera()[:64, :64]] * 2, model=args.model
    )  # so that no pair's time includes the imports
    rows = {
        case.name: [measure(case, args.model, seed) for seed in args.seeds]
        for case in cases(args.pairs)
        if any(part in case.name for part in args.only)
    }
    columns = next(iter(rows.values()))[0].keys()
    rows["mean"] = [
        {name: np.mean([run[name] for run in runs]) for name in columns}
        for runs in zip(*rows.values(), strict=True)
    ]
    print_table("Pair", columns, rows)


if __name__ == "__main__":
    main()
