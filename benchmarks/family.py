"""Train the nine published architectures and give their PCK on the planar pairs.

    python benchmarks/family.py PHOTOS PAIRS --out FOLDER

All are on the published 5x5 grid. The eight that have a group share one extractor and its group features, on
which each head is trained with three seeds. vcnn trains its own trunk, with one.
The numbers of steps are those at which validation levels off. Run it again to resume; after a change to the
code, use a new folder.
"""

import argparse
import hashlib
import logging
from collections import UserDict, defaultdict
from pathlib import Path

import numpy as np
import torch
from pck import Scorer
from planar import planar_pairs
from repeats import SEEDS, print_table

import anyview
from anyview.devices import choose_device
from anyview.nn.descriptors.heads import HEADS
from anyview.runs.folders import MODEL_FILE
from anyview.runs.hardware import Hardware
from anyview.runs.rounds import fit
from anyview.training.data.photos import usable_photos
from anyview.training.loop import opened_run, train
from anyview.training.recipe import Recipe

EXTRACTOR_STEPS, HEAD_STEPS, VCNN_STEPS, POINTS, VALIDATE_EVERY = 9000, 2000, 4000, 512, 500
DEEP_HEAD_STEPS, DEEP_HEAD_POINTS = 5000, 256
HEADLESS = "accumulated-stability"  # its head has no weights, so its run is the extractor's
CONTROL = "gift-1-longer"  # gift-1 with gift-6's further steps, which tells depth from length of training
TRAINED_HEADS = [*(name for name in HEADS if name not in (HEADLESS, "vcnn")), CONTROL]
CHANGES = {
    "as they are": lambda rng: (0, 1),
    "rotated, -90° to 90°": lambda rng: (rng.uniform(-90, 90), 1),
    "zoomed, 2.83 to 4": lambda rng: (0, rng.uniform(2.83, 4)),
}


class OnDisk(UserDict):
    """Group features that all the runs share."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.data = {
            path.stem: torch.load(path, mmap=True, weights_only=False) for path in folder.glob("*.pt")
        }

    def __contains__(self, key: object) -> bool:
        return str(key) in self.data

    def __getitem__(self, key: object) -> object:
        return self.data[str(key)]

    def __setitem__(self, key: object, features: object) -> None:
        torch.save(features, self.folder / "unfinished")
        (self.folder / "unfinished").replace(self.folder / f"{key}.pt")
        self.data[str(key)] = features


def train_head(name: str, seed: int, photos: list[Path], out: Path, hardware: Hardware) -> None:
    start, steps, points = out / HEADLESS, HEAD_STEPS, POINTS
    if name in ("gift-6", CONTROL):  # each goes on from where gift-1 stopped improving
        start, steps, points = out / "gift-1" / str(seed), DEEP_HEAD_STEPS, DEEP_HEAD_POINTS
    head = "gift-1" if name == CONTROL else name
    recipe = Recipe(steps, points, VALIDATE_EVERY, seed, head, str(start / MODEL_FILE), extractor_steps=0)
    with opened_run(photos, out / name / str(seed), recipe, hardware) as run:
        for bank, folder in ((run.bank, "training"), (run.validation_bank, "validation")):
            bank.sets.seed, bank.kept = SEEDS[0], OnDisk(out / "features" / folder)
        fit(run, run.batches, hardware)


def train_all(folder: Path, out: Path) -> None:
    photos, hardware = usable_photos(folder), Hardware(choose_device(None))
    train(photos, out / HEADLESS, Recipe(EXTRACTOR_STEPS, POINTS, VALIDATE_EVERY, 0, HEADLESS), hardware)
    for seed in SEEDS:
        for name in TRAINED_HEADS:
            train_head(name, seed, photos, out, hardware)
    recipe = Recipe(VCNN_STEPS, POINTS, VALIDATE_EVERY, SEEDS[0], "vcnn")
    train(photos, out / "vcnn" / str(SEEDS[0]), recipe, hardware)


def score_all(pairs: Path, out: Path) -> None:
    networks = {
        f"{name}/{seed}": anyview.load_model(path)
        for name in [*TRAINED_HEADS, "vcnn"]
        for seed in SEEDS
        if (path := out / name / str(seed) / MODEL_FILE).exists()  # so that a part can be scored early
    }
    networks |= {
        HEADLESS: anyview.load_model(out / HEADLESS / MODEL_FILE),
        "gift-polar": anyview.load_model(),
    }
    kept = OnDisk(out / "features" / "planar")

    def describe(images, points, scales):
        if (
            key := hashlib.sha256(images.numpy().tobytes() + points.numpy().tobytes()).hexdigest()
        ) not in kept:
            kept[key] = networks[HEADLESS].group_features(images, points)[0]
        return {
            run: network(images, points, scales)
            if run.startswith(("vcnn", "gift-polar"))
            else network.head(kept[key])[None]
            for run, network in networks.items()
        }

    score, rng, runs = Scorer(describe), np.random.default_rng(0), defaultdict(dict)
    for change, draw in CHANGES.items():
        scores = [score(pair, *draw(rng)) for pair in planar_pairs(pairs)]
        for run in scores[0]:
            runs[run][change] = 100 * np.mean([row[run] for row in scores])
    rows = defaultdict(list)
    for run, figures in runs.items():
        rows[run.split("/")[0]].append(figures)
    print_table("PCK at 5 px", CHANGES, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    train_all(args.photos, args.out)
    score_all(args.pairs, args.out)


if __name__ == "__main__":
    main()
