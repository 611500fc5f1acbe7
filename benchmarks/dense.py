"""The share of overlapping pixels that dense matching puts within 3 px, beside OpenCV's DIS flow.

    python benchmarks/dense.py PAIRS [--model NAME_OR_FILE]

PAIRS is the scorer's data folder. The non-planar pair is Middlebury's motorcycle, from scikit-image, with
its measured disparity; its hidden pixels count too. The non-rigid pair is scikit-image's astronaut, rippled.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from planar import planar_pairs
from skimage import data

import anyview
from anyview.matching.dense.flow import pixel_grid
from anyview.media.images import read_pixels

WITHIN = 3
Case = tuple[str, np.ndarray, np.ndarray, np.ndarray]  # a name, two pictures, each pixel's true place


def cases(folder: Path) -> Iterator[Case]:
    for pair in planar_pairs(folder):
        sequence, number = pair.image1.stem.split("-")
        if sequence in ("graf", "wall", "boat", "bark") and number in "234":
            image0 = read_pixels(pair.image0)
            truth = cv2.perspectiveTransform(pixel_grid(image0.shape), pair.homography)
            yield f"{sequence} 1 to {number}", image0, read_pixels(pair.image1), truth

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
        yield name, image0, image1, truth
        rotated = np.dstack([truth[..., 1], image1.shape[1] - 1 - truth[..., 0]])
        yield f"{name}, rotated 90°", image0, np.rot90(image1), rotated


def dis_flow(image0: np.ndarray, image1: np.ndarray) -> np.ndarray:
    height, width = np.maximum(image0.shape[:2], image1.shape[:2])  # DIS needs pictures of one size
    greys = (image.mean(2).astype(np.uint8) for image in (image0, image1))
    padded = (np.pad(grey, [(0, height - len(grey)), (0, width - grey.shape[1])]) for grey in greys)
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(*padded, None)
    return flow[: image0.shape[0], : image0.shape[1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--only", nargs="+", help="parts of the names of the pairs to run")
    args = parser.parse_args()
    print("| Pair | anyview | DIS | Confident | Right, of those | Unseen but confident | Time |")
    print("|" + "---|" * 7)
    for name, image0, image1, truth in cases(args.pairs):
        if args.only and not any(part in name for part in args.only):
            continue
        start = time.perf_counter()
        result = anyview.dense(image0, image1, model=args.model)
        seconds = time.perf_counter() - start
        overlap = np.all((truth >= 0) & (truth <= np.array(image1.shape[1::-1]) - 1), axis=2)
        unseen, is_sure = np.isfinite(truth).all(2) & ~overlap, result.confidence >= 0.5
        ours, theirs = (
            np.linalg.norm(pixel_grid(image0.shape) + flow - truth, axis=2) <= WITHIN
            for flow in (result.flow, dis_flow(image0, image1))
        )
        shares = ours[overlap], theirs[overlap], is_sure[overlap], ours[overlap & is_sure], is_sure[unseen]
        cells = (f"{share.mean():.1%}" if share.size else "" for share in shares)
        print(f"| {name} |", " | ".join(cells), f"| {seconds:.0f} s |", flush=True)


if __name__ == "__main__":
    main()
