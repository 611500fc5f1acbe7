"""Seen and unseen accuracy, beside a linear classifier on the same landmarks.

    python benchmarks/action_accuracy.py DATA WORK

DATA holds ixmas/, hdm05/ and nucla_skeletons.npz.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from statistics import mean

import numpy as np
from action_runs import Job, run_groups, spread
from moved_clips import KINDS, moved_list
from scipy.spatial.transform import Rotation

from anyview.action.options import Options


def unpack_skeletons(archive: Path, folder: Path) -> list[Path]:
    """Lists of views 1 and 2, of view 3, and of view 3 with each sequence rotated to a random bearing."""
    rows = {name: ["path,label,camera,subject"] for name in ("train", "test", "turned")}
    rng = np.random.default_rng(0)
    for key, joints in np.load(archive).items():
        action, subject, _, view = key.split("_")
        rotated = joints @ Rotation.from_euler("y", rng.uniform(0, 360), degrees=True).as_matrix()
        for name, points in (
            {"test": joints, "turned": rotated} if view == "v03" else {"train": joints}
        ).items():
            np.save(folder / f"{name}-{key}.npy", points)
            rows[name].append(f"{name}-{key}.npy,{action},{view},{subject}")
    for name, lines in rows.items():
        (folder / f"{name}.csv").write_text("\n".join(lines))
    return [folder / f"{name}.csv" for name in rows]


def jobs(data: Path, work: Path) -> dict[str, list[Job]]:
    folds = [(data / f"ixmas/fold{n}-train.csv", data / f"ixmas/fold{n}-test.csv") for n in range(4)]
    hdm05 = data / "hdm05/train.csv", [data / "hdm05/test.csv"]
    training, *tests = unpack_skeletons(data / "nucla_skeletons.npz", work)
    groups = {
        "IXMAS, default": [
            Job(a, [b, *(moved_list(b, kind, work) for kind in KINDS)], Options()) for a, b in folds
        ],
        "HDM05, default": [Job(*hdm05, Options())],
    }
    for layer in ("ring", "none"):
        whole = Options(input="motion", whole_frames=True, view_layer=layer)
        groups[f"IXMAS, whole frames, {layer}"] = [Job(a, [b], whole) for a, b in folds]
        groups[f"HDM05, whole frames, {layer}"] = [
            Job(*hdm05, replace(whole, seed=seed)) for seed in range(3)
        ]
        groups[f"N-UCLA, {layer}"] = [
            Job(training, tests, Options(view_layer=layer, seed=seed)) for seed in range(3)
        ]
    return groups


def report(name: str, runs: list[dict]) -> None:
    tests = ["", *(KINDS if name.startswith("IXMAS") else ["any bearing"])]
    for source in ("tests", "linear"):
        for test, scores in zip(tests, zip(*(run[source] for run in runs), strict=True), strict=False):
            title = ", ".join(filter(None, [name, test, "linear" * (source == "linear")]))
            seen, unseen = (spread([score[key] for score in scores]) for key in ("seen", "unseen"))
            cameras = scores[0]["unseen_cameras"] if name.startswith("HDM05") else []
            notes = [f"{c} {100 * mean(s['per_camera'][c] for s in scores):.1f}" for c in cameras]
            if source == "tests":
                notes += [runs[0]["input"], f"unknown {mean(score['unknown'] for score in scores):.1%}"]
                notes += [f"{max(run[key] for run in runs):.1f} {key}" for key in ("minutes", "gigabytes")]
            print(f"| {title} | {seen} | {unseen} | {', '.join(notes)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path, help="keeps the moved clips and the tracks between runs")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--only", default="", help="run the rows whose name holds this")
    args = parser.parse_args()
    args.work.mkdir(exist_ok=True)
    groups = {name: group for name, group in jobs(args.data, args.work).items() if args.only in name}
    print("| Data | Seen | Unseen | Notes |\n|---|---|---|---|")
    for name, runs in run_groups(groups, args.cores, args.work / "cache"):
        report(name, runs)


if __name__ == "__main__":
    main()
