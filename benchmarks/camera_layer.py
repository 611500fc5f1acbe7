"""Try the published camera layer under its paper's conditions, on real motion drawn as figures.

    python benchmarks/camera_layer.py DATA --out FOLDER

DATA holds nucla_skeletons.npz and ixmas/. It trains on seven people from three cameras, and tests on the
other three people from those cameras and from three unseen ones. IXMAS's real video serves as a check. Each
row is trained with three seeds. Run it again to resume; after a change to the code, use a new folder.
"""

import argparse
from dataclasses import astuple
from functools import partial
from pathlib import Path
from statistics import mean

import torch
from action_runs import Job, run_job
from cameras.clips import UNSEEN, Sets, load_sets
from cameras.geometer import Geometer
from cameras.network import Variant
from cameras.scoring import readout_errors, score
from cameras.training import teach, train
from repeats import SEEDS, Figures, kept, print_table

from anyview.action.options import Options

STEPS = 1300  # 20 passes over the training clips
TEACHING_STEPS = 5000
ACCURACIES = ["seen", "unseen", *UNSEEN]
ERRORS = [f"{quantity} {cameras}" for quantity in ("camera", "depth") for cameras in ("seen", "unseen")]
TABLES = {
    "Layer": {
        "None": Variant("none"),
        "Published": Variant(),
        "Published, true points": Variant(geometry="true points"),
        "Published, true points and camera": Variant(geometry="true"),
        "Splatting": Variant("splat"),
        "Splatting, true points and camera": Variant("splat", geometry="true"),
    },
    "Taught": {
        "Splatting, tilt alone": Variant("splat", geometry="taught tilt"),
        "Splatting": Variant("splat", geometry="taught"),
        "Published layer": Variant(geometry="taught"),
    },
    "Cameras": {str(count): Variant(cameras=count) for count in (1, 2, 4, 8)},
    "After block": {str(block): Variant(after_block=block) for block in range(1, 6)},
}


def taught_geometer(sets: Sets, path: Path) -> Geometer:
    if not path.exists():
        torch.save(teach(sets.generated, TEACHING_STEPS).state_dict(), path)
    geometer = Geometer()
    geometer.load_state_dict(torch.load(path))
    return geometer.eval()


def measure(variant: Variant, seed: int, sets: Sets, out: Path) -> Figures:
    geometer = taught_geometer(sets, out / "geometer.pt") if "taught" in variant.geometry else None
    return score(train(variant, sets.training, STEPS, seed, geometer), sets.test, geometer)


def repeated(variant: Variant, sets: Sets, out: Path) -> list[Figures]:
    folder = out / "-".join(map(str, astuple(variant)))
    return [kept(folder / f"{seed}.json", partial(measure, variant, seed, sets, out)) for seed in SEEDS]


def measure_ixmas(layer: str, seed: int, folder: Path, out: Path) -> Figures:
    """The mean over four folds, each trained as `anyview action train --input motion --whole-frames` does."""
    options = Options(input="motion", whole_frames=True, view_layer=layer, cameras=Variant.cameras, seed=seed)
    jobs = [Job(folder / f"fold{n}-train.csv", [folder / f"fold{n}-test.csv"], options) for n in range(4)]
    tests = [run_job(job, out / "cache")["tests"][0] for job in jobs]
    return {name: 100 * mean(test[name] for test in tests) for name in ("seen", "unseen")}


def print_ixmas(folder: Path, out: Path) -> None:
    rows = {
        label: [
            kept(out / f"ixmas-{layer}/{seed}.json", partial(measure_ixmas, layer, seed, folder, out))
            for seed in SEEDS
        ]
        for label, layer in {"No layer": "none", "Published layer": "paper"}.items()
    }
    print_table("IXMAS", ["seen", "unseen"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", choices=[*TABLES, "IXMAS"], default=[*TABLES, "IXMAS"])
    args = parser.parse_args()
    sets = load_sets(args.data / "nucla_skeletons.npz", args.out / "clips")
    runs = partial(repeated, sets=sets, out=args.out)
    for title, rows in TABLES.items():
        if title in args.tables:
            print_table(title, ACCURACIES, {label: runs(variant) for label, variant in rows.items()})
    if {"Layer", "Taught"} <= set(args.tables):
        published = runs(Variant())
        guess = {name: published[0][f"{name} guess"] for name in ERRORS}
        taught = runs(Variant("splat", geometry="taught"))
        print_table("Error", ERRORS, {"A constant guess": [guess], "Published": published, "Taught": taught})
        print_table("Readout", ERRORS[:2], {"The true rotations": [readout_errors(sets.test)]})
    if "IXMAS" in args.tables:
        print_ixmas(args.data / "ixmas", args.out)


if __name__ == "__main__":
    main()
