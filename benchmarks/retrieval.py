"""How many of the strong pairs that matching all pairs finds are kept by retrieval.

    python benchmarks/retrieval.py SCENES PHOTOS

The 100 photos are the two scenes, the two drone surveys in PHOTOS, and unrelated ones.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import anyview

COUNT = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--out", type=Path, help="keep the results here")
    args = parser.parse_args()
    sources = args.scenes.glob("*.jpg"), args.photos.glob("drone*.jpg"), args.photos.glob("coco*.jpg")
    with tempfile.TemporaryDirectory() as folder:
        (photos := Path(folder, "photos")).mkdir()
        for path in [path for paths in sources for path in sorted(paths)][:COUNT]:
            shutil.copy(path, photos)
        out = args.out or Path(folder, "out")
        chosen, every = (anyview.collect(photos, out, pairs=way).pairs for way in ("retrieval", "all"))
    print(f"Retrieval tries {len(chosen)} of {len(every)} pairs")
    for least in (200, 100, 50, 15):
        strong = {pair for pair, count in every.items() if count >= least}
        print(f"At least {least} matches: keeps {len(strong & chosen.keys())} of {len(strong)}")


if __name__ == "__main__":
    main()
