"""Time, memory and disk of `anyview collect`, as a simulated survey grows.

    python benchmarks/scale.py PHOTOS

The ground is a mosaic of PHOTOS. Each 640x480 view of it is rotated at random and zoomed by up to 1.25
either way. Memory is the peak sum of the proportional set sizes of the command and its workers. Needs
psutil, and Linux.
"""

import argparse
import math
import tempfile
from pathlib import Path

import cv2
import numpy as np
from costs import ANYVIEW, all_processes, run_measured

VIEW, STRIDE, TILE, MARGIN = (640, 480), 280, 512, 500


def write_survey(photos: Path, count: int, out: Path) -> None:
    rng, side = np.random.default_rng(0), math.ceil(count**0.5)
    tiles = math.ceil((side * STRIDE + 2 * MARGIN) / TILE)
    paths = rng.choice(sorted(photos.glob("*.jpg")), (tiles, tiles), replace=False)
    ground = np.vstack([np.hstack([cv2.resize(cv2.imread(str(p)), (TILE, TILE)) for p in r]) for r in paths])
    out.mkdir()
    for index in range(count):
        centre = MARGIN + STRIDE * (np.array(divmod(index, side)) + rng.uniform(0, 0.4, 2))
        warp = cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(0, 360), 1.25 ** rng.uniform(-1, 1))
        warp[:, 2] += np.array(VIEW) / 2 - centre
        cv2.imwrite(str(out / f"{index}.jpg"), cv2.warpAffine(ground, warp, VIEW, flags=cv2.INTER_CUBIC))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[100, 1000])
    args = parser.parse_args()
    print("| Photos | Pairs tried | Time | Peak memory | Disk |\n|---|---|---|---|---|")
    for count in args.counts:
        with tempfile.TemporaryDirectory() as folder:
            survey, out = Path(folder, "survey"), Path(folder, "out")
            write_survey(args.photos, count, survey)
            _, cost = run_measured([*ANYVIEW, "collect", survey, "--out", out], memory=all_processes)
            pairs = len((out / "pairs.txt").read_text().splitlines())
            disk = sum(path.stat().st_size for path in out.rglob("*"))
        print(
            f"| {count} | {pairs} | {cost.seconds:.0f} s | {cost.gigabytes:.2f} GB | {disk / 1e9:.2f} GB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
