"""Seen and unseen accuracy with default settings.

    python benchmarks/action_accuracy.py DATA

DATA holds ixmas/, hdm05/ and nucla_skeletons.npz.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import mean

import numpy as np
from action_runs import Job, run_groups, spread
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--only", default="", help="run the rows whose name holds this")
    args = parser.parse_args()
    ixmas, hdm05 = args.data / "ixmas", args.data / "hdm05"
    with tempfile.TemporaryDirectory() as folder:
        training, *tests = unpack_skeletons(args.data / "nucla_skeletons.npz", Path(folder))
        groups = {}
        for layer in ("ring", "none"):
            groups[f"N-UCLA, {layer}"] = [Job(training, tests, Options(view_layer=layer))]
            groups[f"IXMAS, {layer}"] = [
                Job(
                    ixmas / f"fold{fold}-train.csv",
                    [ixmas / f"fold{fold}-test.csv"],
                    Options(view_layer=layer),
                )
                for fold in range(4)
            ]
            groups[f"HDM05, {layer}"] = [
                Job(hdm05 / "train.csv", [hdm05 / "test.csv"], Options(view_layer=layer, seed=seed))
                for seed in range(3)
            ]
        print("| Data, view layer | Seen | Unseen | Notes | Longest run |\n|---|---|---|---|---|")
        for name, runs in run_groups(
            {name: jobs for name, jobs in groups.items() if args.only in name}, args.cores
        ):
            scores = [run["tests"][0] for run in runs]
            notes = ""
            if name.startswith("N-UCLA"):
                notes = f"{spread([runs[0]['tests'][1]['unseen']])} at any bearing"
            elif name.startswith("HDM05"):
                cameras = scores[0]["unseen_cameras"]
                notes = ", ".join(
                    f"{c} {100 * mean(s['per_camera'][c] for s in scores):.1f}" for c in cameras
                )
            seen, unseen = (spread([score[key] for score in scores]) for key in ("seen", "unseen"))
            cost = f"{max(r['minutes'] for r in runs):.1f} min, {max(r['gigabytes'] for r in runs):.1f} GB"
            print(f"| {name} | {seen} | {unseen} | {notes} | {cost} |", flush=True)


if __name__ == "__main__":
    main()
