"""Peak memory and time of one match, by picture size and keypoint count. Linux only.

    python benchmarks/memory.py PHOTO0 PHOTO1

The two overlapping photos are resized to each size. Each case runs in a process of its own, and its
memory includes the interpreter and its libraries.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

CASES = [
    ("900x600 JPEG", (900, 600), ".jpg", None),
    ("2048x1365 JPEG", (2048, 1365), ".jpg", None),
    ("6000x4000 JPEG", (6000, 4000), ".jpg", None),
    ("6000x4000 16-bit TIFF", (6000, 4000), ".tif", None),
    ("2048x1365 JPEG, 20,000 keypoints", (2048, 1365), ".jpg", 20000),
]


def measure(paths: list[Path], keypoints: int | None) -> str:
    import anyview

    anyview.match(np.zeros((9, 9)), np.zeros((9, 9)))  # loads the weights
    start = time.perf_counter()
    images = [anyview.extract(path, max_keypoints=keypoints) for path in paths] if keypoints else paths
    if keypoints and min(map(len, images)) < keypoints:
        raise ValueError(f"these photos hold fewer than {keypoints} keypoints")
    result = anyview.match(*images)
    seconds = time.perf_counter() - start
    kilobytes = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return f"{len(result.points0)} | {seconds:.2f} s | {kilobytes * 1024 / 1e9:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs=2)
    photos = [cv2.imread(str(path)) for path in parser.parse_args().photos]
    print("| Pair | Matches | Time | Peak memory |\n|---|---|---|---|")
    for name, size, suffix, keypoints in CASES:
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{index}{suffix}") for index in range(2)]
            for path, photo in zip(paths, photos, strict=True):
                resized = cv2.resize(photo, size, interpolation=cv2.INTER_CUBIC)
                cv2.imwrite(str(path), resized.astype(np.uint16) * 257 if suffix == ".tif" else resized)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(f"| {name} | {pool.apply(measure, (paths, keypoints))} |", flush=True)


if __name__ == "__main__":
    main()
