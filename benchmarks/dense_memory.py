"""Time and peak memory of `anyview dense`, next to the largest size that is accepted. Linux only.

    python benchmarks/dense_memory.py PHOTO0 PHOTO1

The two overlapping photos are enlarged to 294 megapixels. It needs about 10 GB of free disk.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
from costs import ANYVIEW, run_measured

SIZE = 21_000, 14_000
FORMATS = {"JPEG": ".jpg", "16-bit colour TIFF": ".tif"}


def write_enlarged(photo: Path, path: Path) -> None:
    pixels = cv2.imread(str(photo))
    cv2.imwrite(str(path), cv2.resize(pixels * np.uint16(257) if path.suffix == ".tif" else pixels, SIZE))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path, nargs=2)
    photos = parser.parse_args().photos
    for name, suffix in FORMATS.items():
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{index}{suffix}") for index in range(2)]
            for photo, path in zip(photos, paths, strict=True):
                write_enlarged(photo, path)
            _, cost = run_measured([*ANYVIEW, "dense", *paths, "--out", Path(folder, "flow")])
        print(f"{name}: {cost}", flush=True)


if __name__ == "__main__":
    main()
