"""Train the nine published architectures on an equal budget, and give their PCK on the planar pairs.

    python benchmarks/family.py PHOTOS PAIRS --out MODELS

Each gets 1,200 steps on the extractor and 400 on the head, of 512 points, on the published 5x5 grid. The
eight that have a group share one extractor; vcnn trains its own trunk for all 1,600. Run again to resume.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import torch
from pck import Scorer
from planar import planar_pairs

import anyview
from anyview.devices import choose_device
from anyview.nn.descriptors.heads import HEADS
from anyview.runs.folders import MODEL_FILE
from anyview.runs.hardware import Hardware
from anyview.runs.rounds import fit
from anyview.training.data.photos import usable_photos
from anyview.training.dense_run import DenseRun
from anyview.training.loop import opened_run, train
from anyview.training.recipe import Recipe

EXTRACTOR_STEPS, HEAD_STEPS, POINTS, VALIDATE_EVERY = 1200, 400, 512, 100
HEADLESS = "accumulated-stability"  # its head has no weights, so its run is the extractor's


def share_features(run: DenseRun, remembered: dict[float, torch.Tensor]) -> None:
    """The heads see the same batches through the same extractor, so each batch goes through it once."""
    compute = run.frozen_features

    def frozen_features(batch):
        if batch.rotation not in remembered:  # a random float, which tells the batches apart
            remembered[batch.rotation] = compute(batch)
        return remembered[batch.rotation]

    run.frozen_features = frozen_features


def train_all(folder: Path, out: Path) -> None:
    photos, hardware = usable_photos(folder), Hardware(choose_device(None))
    recipe = Recipe(EXTRACTOR_STEPS, POINTS, VALIDATE_EVERY, 0, HEADLESS)
    extractor = str(train(photos, out / HEADLESS, recipe, hardware))
    remembered: dict[float, torch.Tensor] = {}
    for name in sorted(HEADS.keys() - {HEADLESS, "vcnn"}):
        recipe = Recipe(HEAD_STEPS, POINTS, VALIDATE_EVERY, 2, name, extractor, extractor_steps=0)
        with opened_run(photos, out / name, recipe, hardware) as run:
            share_features(run, remembered)
            fit(run, run.batches, hardware)
    recipe = Recipe(EXTRACTOR_STEPS + HEAD_STEPS, POINTS, VALIDATE_EVERY, 0, "vcnn")
    train(photos, out / "vcnn", recipe, hardware)


def print_table(pairs: Path, models: Path) -> None:
    networks = {name: anyview.load_model(models / name / MODEL_FILE) for name in HEADS}
    plain, polar = networks.pop("vcnn"), anyview.load_model()

    def describe(images, points, scales):
        groups = networks[HEADLESS].group_features(images, points)[0]  # the extractor that all share
        return {
            **{name: network.head(groups)[None] for name, network in networks.items()},
            "vcnn": plain(images, points),
            "gift-polar": polar(images, points, scales),
        }

    score, rng = Scorer(describe), np.random.default_rng(0)
    changes = {
        "As they are": lambda: (0, 1),
        "Rotated, -90° to 90°": lambda: (rng.uniform(-90, 90), 1),
        "Zoomed, 2.83 to 4": lambda: (0, rng.uniform(2.83, 4)),
    }
    columns = [[score(pair, *draw()) for pair in planar_pairs(pairs)] for draw in changes.values()]
    print("| PCK at 5 px |", " | ".join(changes), "|\n|" + "---|" * (len(changes) + 1))
    for name in columns[0][0]:
        print(
            f"| {name} |",
            " | ".join(f"{100 * np.mean([row[name] for row in rows]):.1f}" for rows in columns),
            "|",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    train_all(args.photos, args.out)
    print_table(args.pairs, args.out)


if __name__ == "__main__":
    main()
