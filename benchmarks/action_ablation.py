"""Each view layer, by number of cameras, place in the network and loss, on a short schedule.

python benchmarks/action_ablation.py DATA/hdm05
"""

import argparse
from pathlib import Path

from action_runs import Job, run_groups, spread

from anyview.action.options import Options
from anyview.nn import CameraProjection, CameraRing
from anyview.nn.action.video_resnet import VideoResNet


def variants() -> dict[str, dict]:
    rows: dict[str, dict] = {"No layer": {"view_layer": "none"}}
    for layer in ("paper", "ring"):
        base = {"view_layer": layer, "cameras": 4}
        rows |= {
            f"{layer}, {count} camera{'s' * (count > 1)}": base | {"cameras": count} for count in (1, 2, 4, 8)
        }
        rows |= {f"{layer}, after block {block}": base | {"after_block": block} for block in (1, 2, 4, 5)}
        if layer == "paper":
            rows["paper, no 3-D loss"] = base | {"consistency_weight": 0}
            rows["paper, no spread loss"] = base | {"spread_weight": 0}
            rows["paper, neither loss"] = base | {"consistency_weight": 0, "spread_weight": 0}
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds train.csv and test.csv")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--cores", type=int, default=2)
    args = parser.parse_args()
    for name, layer in {"no layer": None, "paper": CameraProjection, "ring": CameraRing}.items():
        count = sum(weight.numel() for weight in VideoResNet(classes=11, view_layer=layer).parameters())
        print(f"(2+1)D ResNet-50, {name}: {count:,} parameters")
    groups = {
        name: [
            Job(
                args.data / "train.csv",
                [args.data / "test.csv"],
                Options(input="motion", whole_frames=True, steps=args.steps, seed=seed, **options),
            )
            for seed in range(args.seeds)
        ]
        for name, options in variants().items()
    }
    print("\n| Variant | Parameters | Seen | Unseen |\n|---|---|---|---|")
    for name, runs in run_groups(groups, args.cores):
        seen, unseen = (spread([run["tests"][0][key] for run in runs]) for key in ("seen", "unseen"))
        print(f"| {name} | {runs[0]['parameters']:,} | {seen} | {unseen} |", flush=True)


if __name__ == "__main__":
    main()
